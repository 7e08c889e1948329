"""The SDK's OAuth client for one server, and its store: Redis, with every value encrypted.

The SDK takes a lock inside the stored value before it refreshes, so one worker refreshes for all.
"""

import base64
import hashlib
import os
from collections.abc import Callable

import structlog
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from mcp.client.oauth import OAuthApp, OAuthStore, RegisteredClient, ServerSettings, StoreKey, UserAuth

from loopline.features.mcp.oauth import FLOWS, TOKENS
from loopline.features.mcp.oauth.records import PATH, redirect_base
from loopline.features.mcp.settings import McpSettings
from loopline.features.mcp.variables import reveal
from loopline.plugin import Store
from loopline.plugin.core import Settings
from loopline.plugin.storage import Script, StoredKey

log = structlog.get_logger()

SWAP = Script("swap", package="loopline.features.mcp")
NONCE_BYTES = 12


class Vault:
    def __init__(self, store: Store, server: str, tokens_of: Callable[[str], StoredKey] = TOKENS) -> None:
        secret = store.settings.of(McpSettings).mcp_token_key
        assert secret
        self._cipher = AESGCM(hashlib.sha256(reveal(secret).encode()).digest())
        self._store, self._server, self._tokens_of = store, server, tokens_of

    async def get(self, key: StoreKey, /) -> str | None:
        return self._opened(key, await self._place(key).field(self._store, self._server))

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        place = self._place(key)
        old = await place.field(self._store, self._server)
        if self._opened(key, old) != expected:
            return False
        change = {"old": old or "", "new": "" if value is None else self._sealed(key, value), "seconds": ttl}
        return bool(
            await self._store.run(
                SWAP, binary=False, attached=(), key=place.name, field=self._server, **change
            )
        )

    def _place(self, key: StoreKey) -> StoredKey:
        return (
            self._tokens_of(key.context.user_id) if key.kind == "tokens" and key.context else FLOWS(str(key))
        )

    def _sealed(self, key: StoreKey, value: str) -> str:
        """Bound to its key, so a value that is copied to another person or server does not open."""
        nonce = os.urandom(NONCE_BYTES)
        return base64.b64encode(
            nonce + self._cipher.encrypt(nonce, value.encode(), str(key).encode())
        ).decode()

    def _opened(self, key: StoreKey, sealed: str | None) -> str | None:
        if sealed is None:
            return None
        try:
            data = base64.b64decode(sealed)
            return self._cipher.decrypt(data[:NONCE_BYTES], data[NONCE_BYTES:], str(key).encode()).decode()
        except (InvalidTag, ValueError):
            cause = "LOOPLINE_MCP_TOKEN_KEY or the server's url is not what it was at the sign-in"
            log.warning("mcp_tokens_unreadable", server=self._server, cause=cause)
            return None


class OAuthClient:
    def __init__(self, settings: Settings, server: str, vault: OAuthStore) -> None:
        config = settings.of(McpSettings).mcp_servers[server]
        assert config.url and config.oauth
        oauth, client, self._url = config.oauth, None, reveal(config.url)
        if oauth.client_id and oauth.issuer:
            secret = reveal(oauth.client_secret) if oauth.client_secret else None
            client = RegisteredClient(issuer=oauth.issuer, client_id=oauth.client_id, client_secret=secret)
        chosen = ServerSettings(
            client=client,
            issuer=None if client else oauth.issuer,
            scopes=oauth.scopes,
            authorization_params=oauth.authorization_params,
        )
        self.app = OAuthApp(
            "Loopline",
            store=vault,
            redirect_uri=redirect_base(settings) + PATH,
            client_metadata_url=oauth.client_metadata_url,
            server_settings={self._url: chosen},
        )

    def auth(self, account: str) -> UserAuth:
        return self.app.auth(self._url, user_id=account)
