"""Following the primary that Sentinels name.

redis-py's own support believes the first Sentinel that answers, and asks only as it connects. That leaves a
subscription or a blocking read on a primary that has hung, or that was replaced while it still answers. So
every Sentinel is asked all the time, and connections to any other node than the primary are broken off.
"""

import asyncio
from typing import Any, NamedTuple
from weakref import WeakSet

import structlog
from redis import RedisError
from redis.asyncio import Connection, Redis, SSLConnection

from loopline_core.settings.redis_url import Address, SentinelUrl
from loopline_core.tasks import Tasks

log = structlog.get_logger()

POLL_SECONDS = 0.5
ANSWER_SECONDS = 1.5


class View(NamedTuple):
    """What one Sentinel believes."""

    epoch: int
    """Each failover raises it."""
    primary: Address
    replicas: int
    """How many are up and in step with a primary, so that one of them would be promoted."""


class Sentinels:
    def __init__(self, url: SentinelUrl, options: dict[str, Any]) -> None:
        self.url = url
        self.view: View | None = None
        """The newest among those that answer. While none does, the last one stands."""
        self._answers: dict[Address, View | str] = {}
        """Each Sentinel's view, or why it gave none."""
        self.connections: WeakSet[PrimaryConnection] = WeakSet()
        self._options: dict[str, Any] = options | url.login
        self._tasks = Tasks()
        self._heard_enough, self._heard_all = asyncio.Event(), asyncio.Event()

    async def primary(self) -> Address:
        if not self._tasks:
            for address in self.url.sentinels:
                self._tasks.start(self._follow(address))
        await self._heard_enough.wait()
        if self.view is None:
            raise RedisError(f"no Sentinel names a primary: {'; '.join(self._problems())}")
        return self.view.primary

    async def all_problems(self) -> list[str]:
        """After `primary`, which does not wait for the slowest."""
        await self._heard_all.wait()
        return self._problems()

    async def quorum_problem(self) -> str | None:
        for address, answer in list(self._answers.items()):
            if isinstance(answer, View):
                try:
                    async with self._client(address) as sentinel, asyncio.timeout(ANSWER_SECONDS):
                        await sentinel.sentinel_ckquorum(self.url.name)
                except (RedisError, OSError) as error:
                    if str(error).startswith("NOQUORUM"):
                        return str(error).partition(".")[0]
        return None

    async def close(self) -> None:
        await self._tasks.cancel()

    def _problems(self) -> list[str]:
        return [f"{spelled(at)}: {answer}" for at, answer in self._answers.items() if isinstance(answer, str)]

    def _client(self, address: Address) -> Any:
        return Redis(host=address[0], port=address[1], **self._options)

    async def _follow(self, address: Address) -> None:
        async with self._client(address) as sentinel:
            while True:
                answer: View | str
                try:
                    async with asyncio.timeout(ANSWER_SECONDS):
                        answer = await self._ask(sentinel)
                except (RedisError, OSError) as error:
                    answer = str(error).rstrip(".") or "it does not answer"
                    if isinstance(self._answers.get(address), View):
                        log.warning("sentinel_lost", sentinel=spelled(address), cause=answer)
                self._answers[address] = answer
                self._decide()
                await asyncio.sleep(POLL_SECONDS)

    async def _ask(self, sentinel: Any) -> View:
        name = self.url.name
        epoch = (await sentinel.sentinel_master(name))["config-epoch"]
        # In the last step of a failover, the reply above has the new epoch but still the old address.
        primary = await sentinel.sentinel_get_master_addr_by_name(name)
        if primary is None:
            raise RedisError("No such master with that name")
        in_step = [
            each
            for each in await sentinel.sentinel_slaves(name)
            if each["master-link-status"] == "ok" and not each["is_sdown"]
        ]
        return View(epoch, primary, sum((each["ip"], each["port"]) != primary for each in in_step))

    def _decide(self) -> None:
        views = [answer for answer in self._answers.values() if isinstance(answer, View)]
        listed = len(self.url.sentinels)
        if len(self._answers) == listed:
            self._heard_all.set()
        if len(views) > listed / 2 or self._heard_all.is_set():
            self._heard_enough.set()
        if not (views and self._heard_enough.is_set()):
            return
        named = [view.primary for view in views]
        newest = max(views, key=lambda view: (view.epoch, named.count(view.primary), view.replicas))
        if self.view and self.view.primary != newest.primary:
            log.warning("store_failed_over", old=spelled(self.view.primary), new=spelled(newest.primary))
        self.view = newest
        for connection in self.connections:
            connection.break_off_unless(newest.primary)


class PrimaryConnection(Connection):
    def __init__(self, *, sentinels: Sentinels, **options: Any) -> None:
        super().__init__(**options)
        self._sentinels = sentinels
        sentinels.connections.add(self)

    async def _connect(self) -> None:
        self.host, self.port = await self._sentinels.primary()
        await super()._connect()  # type: ignore[no-untyped-call]

    def break_off_unless(self, primary: Address) -> None:
        """Whoever uses the connection gets an error, and connects again."""
        if self._writer and (self.host, self.port) != primary:
            # Closing would wait for a hung server to take what is still unsent.
            self._writer.transport.abort()


class SecurePrimaryConnection(PrimaryConnection, SSLConnection):
    pass


def spelled(address: Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
