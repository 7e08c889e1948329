"""The Redis client: commands, scripts and retries."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeVar, cast

import structlog
from pydantic_core import to_json
from redis import exceptions

from loopline_core.records import Clock as Clock
from loopline_core.settings import Settings
from loopline_core.settings.fields import SettingsError
from loopline_core.store.connection.connecting import Server, explain
from loopline_core.store.connection.pipe import Command, Pipe, StoreFull, StoreSilent, StoreUnavailable
from loopline_core.store.connection.replicas import ADVICE
from loopline_core.store.keys import FORMAT_VERSION, Key
from loopline_core.store.scripts import FAILURES, Script, Write
from loopline_core.tasks import Tasks

T = TypeVar("T")
log = structlog.get_logger()

APPLY = Script("apply")
# Each takes the store from that format to the next in one step, and does nothing to any other format.
UPGRADES = {1: Script("upgrade_1", when_full=True)}
# Slack wants its acknowledgement within three seconds.
RETRY_SECONDS = 2.0
SLOW_SECONDS = 6
"""How much longer a silent server is tried, since it may just be busy."""
MAX_PAUSE_SECONDS = 0.25
MIN_PATIENCE_SECONDS = 2

_next_warning_at = 0.0


class Store:
    """A command that gets no reply is sent again, so each must be safe to repeat."""

    def __init__(
        self,
        settings: Settings,
        server: Server | None = None,
        retry_seconds: float = RETRY_SECONDS,
        clock: Clock | None = None,
        patience: float | None = None,
    ) -> None:
        self.settings = settings
        self.clock = clock or Clock()
        self.retry_seconds = retry_seconds
        self.server = server or Server(settings)
        self.connect = self.server.connect
        self.retention_ms = int(settings.retention_days * 86_400_000)
        self.lease_ms = int(settings.lease_seconds * 1000)
        self.may_overfill = False
        """Whether scripts run even when Redis is full."""
        self.tasks = Tasks()
        """Work that lasts until the store closes."""
        connection = self.connect()
        self.database = connection.db
        # By default, soon enough to renew a lease over a new connection, within the grace after an outage.
        patience = patience or max(settings.lease_seconds * 0.4, MIN_PATIENCE_SECONDS)
        self._pipe = Pipe(connection, patience, self.server.replicas)

    async def call(self, *command: str | bytes | int | float, binary: bool = False) -> Any:
        return await self._retrying(lambda: self._pipe.call(command, binary=binary))

    async def call_all(self, *commands: Command) -> list[Any]:
        """Send commands side by side, with no task for each."""
        return await self._retrying(lambda: asyncio.gather(*map(self._pipe.call, commands)))

    async def _retrying(self, attempt: Callable[[], Awaitable[T]]) -> T:
        give_up, pause = 0.0, 0.02
        while True:
            try:
                return await attempt()
            except StoreFull:
                # Room seldom appears in two seconds. The pause keeps callers that loop from spinning.
                await asyncio.sleep(MAX_PAUSE_SECONDS)
                raise
            except StoreUnavailable as error:
                slow = self.retry_seconds and isinstance(error, StoreSilent)
                give_up = give_up or time.monotonic() + self.retry_seconds + (SLOW_SECONDS if slow else 0)
                if time.monotonic() >= give_up:
                    raise
                await asyncio.sleep(pause)
                pause = min(pause * 2, MAX_PAUSE_SECONDS)

    async def call_once(self, *command: str | bytes | int | float) -> Any:
        """Send a command with no retry, for health checks."""
        return await self._pipe.call(command)

    async def run(
        self, script: Script, /, *, binary: bool = False, attached: Sequence[str | bytes] = (), **args: object
    ) -> Any:
        """Run a script. An argument that is None is absent there. `attached` bypasses the arguments' JSON."""
        given = to_json({name: value for name, value in args.items() if value is not None})
        tail = (0, given, self.retention_ms, self.lease_ms, secrets.token_hex(16), self.clock.ahead_ms)
        script = script.even_when_full if self.may_overfill else script
        try:
            reply = await self.call("EVALSHA", script.sha, *tail, *attached, binary=binary)
        except exceptions.NoScriptError:
            reply = await self.call("EVAL", script.source, *tail, *attached, binary=binary)
        if not (isinstance(reply, list) and reply[:1] == [FAILURES.encode() if binary else FAILURES]):
            return reply
        _, failures, *result = reply
        for write, cause in failures:
            log.error("store_write_failed", script=script.name, write=write, cause=cause)
        return result[0] if result else None

    async def run_retrying(self, script: Script, /, **args: Any) -> Any:
        """Run a script, and wait out an outage of any length."""
        return await retry_while_store_down(lambda: self.run(script, **args))

    async def apply(self, writes: Sequence[Write], *, once: str | None = None) -> None:
        """Apply writes atomically. Those that are not safe to repeat need a unique `once`."""
        await self.run(APPLY, writes=writes, once=once)

    async def text(self, *command: str | int) -> str | None:
        """`call`, typed for a command that returns a string or nil."""
        return cast(str | None, await self.call(*command))

    async def hash(self, key: str) -> dict[str, str]:
        return pairs(await self.call("HGETALL", key))

    async def now_ms(self) -> int:
        """By Redis's clock, which timers and leases follow."""
        seconds, microseconds = await self.call("TIME")
        return int(seconds) * 1000 + int(microseconds) // 1000 + self.clock.ahead_ms

    def send(self, command: Command) -> None:
        """Queue a command ahead of the next one. Its reply, or its failure, is ignored."""
        self._pipe.send(command)

    @asynccontextmanager
    async def own_connection(self) -> AsyncIterator["Store"]:
        """For work that blocks, or that must never queue behind other work."""
        other = Store(self.settings, self.server, self.retry_seconds, self.clock)
        try:
            yield other
        finally:
            # No flush: all that can be left is a blocking command that nobody waits for.
            await other._pipe.close()

    async def check(self) -> bool:
        """Refuse a server or a data format that Loopline cannot use. Returns whether a format is stored."""
        # A one-node cluster or a Redis 6 takes plain commands, and would fail at the first message.
        try:
            await self.call("EVAL", "#!lua flags=no-cluster,no-writes\nreturn 1", 0)
        except exceptions.ResponseError as error:
            if "script on cluster" in str(error) or "compiling script" in str(error):
                raise
        found = await self.call("GET", Key.FORMAT)
        if found is not None and int(found) > FORMAT_VERSION:
            raise SettingsError(
                f"The store holds data in format {found}, and this release reads up to format "
                f"{FORMAT_VERSION}: upgrade Loopline, or point REDIS_URL at another store."
            )
        return found is not None

    async def format(self) -> int:
        return int(await self.call("GET", Key.FORMAT) or FORMAT_VERSION)

    async def upgrade(self) -> None:
        """Bring the data to this release's format. Several processes may do so at once."""
        for version in range(await self.format(), FORMAT_VERSION):
            if await self.run(UPGRADES[version]):
                advice = "Stop any process of the earlier release that still runs."
                log.warning("store_upgraded", format=version + 1, advice=advice)

    async def close(self) -> None:
        await self.tasks.cancel()
        await self._pipe.flush()
        await self._pipe.close()
        await self.server.close()


@asynccontextmanager
async def open_store(
    settings: Settings,
    retry_seconds: float = RETRY_SECONDS,
    *,
    upgrade: bool = True,
    clock: Clock | None = None,
    wait_for_replicas: bool = True,
    patience: float | None = None,
) -> AsyncIterator[Store]:
    server = Server(settings, wait_for_replicas=wait_for_replicas)
    store = Store(settings, server, retry_seconds, clock, patience)
    try:
        try:
            if not await store.check():
                await store.call("SET", Key.FORMAT, FORMAT_VERSION, "NX")
            if upgrade:
                await store.upgrade()
        except (StoreUnavailable, exceptions.ResponseError) as error:
            raise SettingsError(explain(settings, error)) from error
        yield store
    finally:
        await store.close()


async def retry_while_store_down(attempt: Callable[[], Awaitable[T]]) -> T:
    """Try until the store is back, however long that takes."""
    global _next_warning_at
    while True:
        try:
            return await attempt()
        except StoreUnavailable as error:
            # One warning now and then, not one per waiting run.
            if time.monotonic() >= _next_warning_at:
                _next_warning_at = time.monotonic() + 10
                advice = {"advice": ADVICE} if "too few replicas" in str(error) else {}
                log.warning("store_unavailable", cause=str(error), **advice)


def pairs(flat: Sequence[str]) -> dict[str, str]:
    return dict(zip(flat[::2], flat[1::2], strict=True))
