"""Copying the store as it stood at one moment, without stopping the server.

Redis tells us which keys change while we copy (client tracking). Those are copied again, until a pass ends
with none changed: the copy is then the store as it stands. If the store is too busy for that to happen,
writers are held up for the last pass.
"""

import asyncio
import base64
import json
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
from itertools import chain, islice
from typing import Any, BinaryIO

from redis import exceptions
from redis.asyncio.connection import AbstractConnection

from loopline_core.plugins import installed_plugins
from loopline_core.settings import Settings
from loopline_core.store import overview
from loopline_core.store.client import Store
from loopline_core.store.connection.pipe import REPLY_SECONDS, StoreUnavailable
from loopline_core.store.keys import NAMESPACE, Key

# These describe running processes, not data. A pairing code or a ticket spent since must not come back.
TRANSIENT_KEYS = (Key.FORMAT, Key.PAIRING, Key.SWEEP, Key.JOB_COUNTER, Key.BOTS, Key.CHANNELS, Key.GROWTH)
TRANSIENT_PREFIXES = (Key.BELL, Key.LOCK, Key.RATE, Key.RESTORING, Key.TICKET)

KEYS_AT_ONCE = 256
ITEMS_AT_ONCE = 100
BYTES_AT_ONCE = 250_000
PASSES_BEFORE_PAUSING = 20
MAX_PASSES = 30
PAUSE_MS = 1000


class BackupError(Exception):
    """Says why a backup or a restore failed, and what to do."""


def backup_filter(settings: Settings) -> Callable[[str], bool]:
    """A test of whether a key belongs in a backup."""
    left_out = [keys for each in installed_plugins(settings.plugins) for keys in each.keys if not keys.backup]
    return lambda key: (
        key.startswith(NAMESPACE)
        and not (
            key in TRANSIENT_KEYS
            or key.startswith(TRANSIENT_PREFIXES)
            or any(keys.includes(key) for keys in left_out)
        )
    )


async def scan(store: Store, pattern: str = f"{NAMESPACE}*") -> AsyncIterator[list[str]]:
    cursor = None
    while cursor != "0":
        cursor, keys = await store.call("SCAN", cursor or "0", "MATCH", pattern, "COUNT", 1000)
        yield keys


async def in_use(store: Store) -> bool:
    """Whether a worker or a bot has a heartbeat."""
    channels = await overview.channels(store, await store.now_ms())
    return bool(await overview.workers(store)) or any(channel.bots for channel in channels)


class Snapshot:
    """Lines of JSON in a scratch file: one or more for each key, each with a piece of its value."""

    def __init__(self, scratch: BinaryIO) -> None:
        self.taken_ms = 0
        self._scratch = scratch
        self._places: dict[str, list[tuple[int, int]]] = {}
        self._trail_from = b"-"

    def __len__(self) -> int:
        return len(self._places)

    def write_to(self, file: BinaryIO) -> None:
        for offset, length in chain.from_iterable(self._places.values()):
            self._scratch.seek(offset)
            file.write(self._scratch.read(length))

    async def take(self, store: Store) -> None:
        wanted = backup_filter(store.settings)
        async with _watching(store, wanted) as changes:
            if changes is None and await in_use(store):
                raise BackupError(
                    "This Redis does not allow CLIENT TRACKING, which a backup of a running system needs: "
                    "stop the bots and workers, and run this again."
                )
            async for keys in scan(store):
                await self._copy(store, set(filter(wanted, keys)))
                if changes:
                    await changes.collect()
            if changes:
                await self._catch_up(store, changes)
        self.taken_ms = await store.now_ms()

    async def _catch_up(self, store: Store, changes: "_Changes") -> None:
        paused = False
        try:
            for number in range(MAX_PASSES):
                if number == PASSES_BEFORE_PAUSING:
                    with suppress(exceptions.ResponseError):
                        paused = bool(await store.call("CLIENT", "PAUSE", PAUSE_MS, "WRITE"))
                changed = await changes.take()
                if not changed:
                    return
                await self._copy(store, changed)
        finally:
            if paused:
                store.send(("CLIENT", "UNPAUSE"))
        raise BackupError("The store changes too fast to be copied whole: try again at a quieter time.")

    async def _copy(self, store: Store, keys: Collection[str]) -> None:
        remaining = iter(keys)
        while batch := list(islice(remaining, KEYS_AT_ONCE)):
            await asyncio.gather(*(self._copy_key(store, key) for key in batch))

    async def _copy_key(self, store: Store, key: str) -> None:
        # The audit trail is long, always changing, and never rewritten, so just its new entries are copied.
        if key != Key.TRAIL:
            self._places.pop(key, None)
        kind, ttl_ms = await asyncio.gather(store.call("TYPE", key), store.call("PTTL", key))
        if kind == "none" or ttl_ms in (0, -2):
            return
        async for items in _pieces(store, key, kind, self._trail_from if key == Key.TRAIL else b"-"):
            if key == Key.TRAIL:
                self._trail_from = b"(" + items[0]
            piece = {"key": key, "type": kind, "ttl_ms": max(ttl_ms, 0), "items": list(map(_as_json, items))}
            line = json.dumps(piece, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"
            self._add_line(self._places.setdefault(key, []), line)

    def _add_line(self, places: list[tuple[int, int]], line: bytes) -> None:
        offset, length = self._scratch.tell(), len(line)
        # Neighbours share a place, since a stream has a line for each of its entries.
        if places and sum(places[-1]) == offset and places[-1][1] < BYTES_AT_ONCE:
            offset, earlier = places.pop()
            length += earlier
        places.append((offset, length))
        self._scratch.write(line)


async def _pieces(store: Store, key: str, kind: str, after: bytes) -> AsyncIterator[list[bytes]]:
    """Read a value in pieces, so that a big one does not block other clients. `after` is for a stream."""
    position = 0
    if kind == "string":
        while True:
            data = await store.call("GETRANGE", key, position, position + BYTES_AT_ONCE - 1, binary=True)
            yield [data]
            if len(data) < BYTES_AT_ONCE:
                return
            position += len(data)
    elif kind == "list":
        while items := await store.call("LRANGE", key, position, position + ITEMS_AT_ONCE - 1, binary=True):
            yield items
            position += len(items)
    elif kind == "stream":
        while entries := await store.call("XRANGE", key, after, "+", "COUNT", ITEMS_AT_ONCE, binary=True):
            for entry_id, fields in entries:
                yield [entry_id, *fields]
            after = b"(" + entries[-1][0]
    elif command := {"hash": "HSCAN", "set": "SSCAN", "zset": "ZSCAN"}.get(kind):
        cursor = None
        while cursor != b"0":
            cursor, items = await store.call(command, key, cursor or 0, "COUNT", ITEMS_AT_ONCE, binary=True)
            if items:
                yield items
    else:
        raise BackupError(f"The key {key!r} holds a {kind}, which Loopline never stores: rename it.")


def _as_json(item: bytes) -> str | dict[str, str]:
    try:
        return item.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(item).decode()}


class _Changes:
    def __init__(self, connection: AbstractConnection, wanted: Callable[[str], bool]) -> None:
        self._wanted = wanted
        self._connection = connection
        self._keys: set[str] = set()

    async def begin(self) -> None:
        own_id = await self._ask("CLIENT", "ID")
        await self._ask("CLIENT", "TRACKING", "ON", "REDIRECT", own_id, "BCAST", "PREFIX", NAMESPACE)
        await self._ask("SUBSCRIBE", "__redis__:invalidate")

    async def collect(self) -> None:
        """Redis reports every earlier change before it answers this ping."""
        reply = await self._ask("PING")
        while reply[0] != "pong":
            if reply[2] is None:
                raise BackupError("The store was flushed during the backup.")
            self._keys.update(filter(self._wanted, reply[2]))
            reply = await self._ask()

    async def take(self) -> set[str]:
        await self.collect()
        keys, self._keys = self._keys, set()
        return keys

    async def _ask(self, *command: str | int) -> Any:
        try:
            async with asyncio.timeout(REPLY_SECONDS):
                if command:
                    await self._connection.send_command(*command, check_health=False)
                return await self._connection.read_response()
        except (exceptions.ConnectionError, OSError) as error:
            # Never resumed: what changed in between would go unnoticed.
            raise StoreUnavailable(str(error) or "Redis did not answer in time") from error


@asynccontextmanager
async def _watching(store: Store, wanted: Callable[[str], bool]) -> AsyncIterator[_Changes | None]:
    connection = store.connect()
    changes = _Changes(connection, wanted)
    try:
        try:
            await changes.begin()
        except exceptions.ResponseError:
            yield None
        else:
            yield changes
    finally:
        await connection.disconnect(nowait=True)
