"""Turning the settings into connections, and a failure to connect into advice."""

import ssl
from typing import Any

from redis import RedisError
from redis.asyncio import ConnectionPool, SSLConnection
from redis.asyncio.connection import AbstractConnection, parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from loopline_core.programs import OLDEST_REDIS
from loopline_core.settings import Settings
from loopline_core.settings.fields import SettingsError
from loopline_core.settings.redis_url import SENTINEL_FORM, check_redis_url, sentinel_url
from loopline_core.store.connection.embedded import full_disk, store_url
from loopline_core.store.connection.pipe import StoreFull
from loopline_core.store.connection.replicas import ADVICE, Replicas
from loopline_core.store.connection.sentinel import PrimaryConnection, SecurePrimaryConnection, Sentinels

PLAIN = {
    "decode_responses": True,
    "protocol": 2,
    "socket_timeout": None,
    "retry": Retry(NoBackoff(), 0),
    "driver_info": None,
}


class Server:
    """Where the store is: at one address, or wherever its Sentinels say. Every connection is made here."""

    def __init__(self, settings: Settings, *, wait_for_replicas: bool = True) -> None:
        """Doctor and status do not wait, since they must work when no replica is left."""
        self.sentinels: Sentinels | None = None
        try:
            self._pool = ConnectionPool(**self._options(settings))
            # The options after "?" are not checked until a connection is made of them.
            self.connect()
        except TypeError as error:
            raise SettingsError(
                f"REDIS_URL has an unknown option, {str(error).split()[-1]}: remove it."
            ) from error
        except (ValueError, RedisError) as error:
            raise SettingsError(f"REDIS_URL is not usable: {error}") from error
        fewest = fewest_replicas(settings)
        self.replicas = Replicas(fewest, self.sentinels) if fewest and wait_for_replicas else None

    def connect(self) -> AbstractConnection:
        connection: AbstractConnection = self._pool.make_connection()  # type: ignore[no-untyped-call]
        return connection

    async def close(self) -> None:
        if self.sentinels:
            await self.sentinels.close()

    def _options(self, settings: Settings) -> dict[str, Any]:
        check_redis_url(url := store_url(settings))
        if group := sentinel_url(url):
            url = group.node_url
        options = {**PLAIN, **tls_options(settings, url), **parse_url(url)}
        if group is None:
            return options
        secure = options.get("connection_class") is SSLConnection
        tls = {name: value for name, value in options.items() if name.startswith("ssl_")}
        self.sentinels = Sentinels(group, {**PLAIN, **tls, "ssl": secure})
        kind = SecurePrimaryConnection if secure else PrimaryConnection
        return options | {"connection_class": kind, "sentinels": self.sentinels}


def fewest_replicas(settings: Settings) -> int:
    if not settings.redis_url:
        return 0
    if settings.redis_replicas is None:
        return 1 if sentinel_url(settings.redis_url.get_secret_value()) else 0
    return settings.redis_replicas


def tls_options(settings: Settings, url: str) -> dict[str, Any]:
    """The same options in the address win over these."""
    url, ca_file = url.lower(), settings.redis_ca_file
    if ca_file and url.startswith("redis://"):
        raise SettingsError(
            "LOOPLINE_REDIS_CA_FILE is set, but REDIS_URL has no TLS: "
            "start it with rediss:// or rediss+sentinel://."
        )
    if not url.startswith("rediss://"):
        return {}
    if not settings.redis_verify_tls:
        return {"ssl_cert_reqs": "none"}
    if ca_file is None:
        return {}
    try:
        ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        cause = "it holds no certificate in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
        raise SettingsError(f"LOOPLINE_REDIS_CA_FILE cannot be used ({ca_file}: {cause}).") from error
    return {"ssl_ca_certs": str(ca_file)}


def explain(settings: Settings, error: Exception) -> str:
    """One line for a store that fails as it is opened: the cause, and what to do."""
    cause = " ".join(str(error).split()).rstrip(".")
    return f"The store cannot be used ({cause}): {_fix(settings, error, cause.lower())}."


def _fix(settings: Settings, error: Exception, cause: str) -> str:
    if isinstance(error, StoreFull):
        return "raise that limit, or free some memory"
    if folder := full_disk(settings):
        return f"its disk is full, so free some space for {folder}"
    if not settings.redis_url:
        return "start `loopline up`, or set REDIS_URL"
    if "certificate_verify_failed" in cause:
        return (
            "give the certificate of the server's CA in LOOPLINE_REDIS_CA_FILE, "
            "or turn the check off with LOOPLINE_REDIS_VERIFY_TLS=false"
        )
    if "too few replicas" in cause:
        return ADVICE
    if "refuses the wait" in cause:
        return "allow WAIT and PUBLISH, or set LOOPLINE_REDIS_REPLICAS=0 to go on without the wait"
    if "read only replica" in cause:
        return "point REDIS_URL at the primary, or wait until the failover has ended"
    if "no sentinel names" in cause:
        return _fix_for_sentinels(cause)
    # The cause may quote the host's name, so these are whole phrases.
    if "script on cluster" in cause or "cluster mode" in cause:
        return "REDIS_URL names a cluster, and Loopline needs one server with cluster mode off"
    if "db index" in cause:
        return "end REDIS_URL with /0. A cluster has no other database, and Loopline cannot use a cluster"
    if "unknown command 'get'" in cause or "unknown command 'select'" in cause:
        return f"REDIS_URL names a Sentinel, which holds no data, so write it as {SENTINEL_FORM}"
    if "compiling script" in cause:
        return f"use Redis {OLDEST_REDIS}.0 or later, or Valkey"
    if store_url(settings).lower().startswith("redis://") and ("closed by" in cause or "reset by" in cause):
        return "if the server wants TLS, start REDIS_URL with rediss://"
    return "see that Redis is running, and check the address and password in REDIS_URL"


def _fix_for_sentinels(cause: str) -> str:
    if "no such master" in cause:
        return "the NAME in REDIS_URL must be the one after `sentinel monitor` in their configuration"
    if "unknown command 'sentinel'" in cause:
        return "list the Sentinels in REDIS_URL, not the data nodes"
    if "without any password" in cause:
        return "they have no password, so take sentinel_password out of REDIS_URL"
    if "authentication required" in cause or "username-password" in cause:
        return "end REDIS_URL with the Sentinels' own ?sentinel_password=, and any &sentinel_username="
    if "no permissions" in cause:
        return "allow their user SENTINEL MASTER, SLAVES and GET-MASTER-ADDR-BY-NAME"
    if "closed by" in cause or "reset by" in cause:
        return "if they want TLS, start REDIS_URL with rediss+sentinel://"
    return "see that they are running, and check their addresses in REDIS_URL"
