"""Loading a snapshot under other names, then putting all of it in place in one step."""

import asyncio
import base64
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field

from loopline_core.records import Record, new_id
from loopline_core.store import trail
from loopline_core.store.backup.snapshots import BackupError, backup_filter, scan
from loopline_core.store.client import Store
from loopline_core.store.keys import Key
from loopline_core.store.scripts import Script

FINISH = Script("finish_restore", when_full=True)

# Staged keys expire, in case the restore is killed.
STAGED_SECONDS = 24 * 3600
PIECES_AT_ONCE = 100
BYTES_AT_ONCE = 4_000_000
# What Loopline stores as it starts, before anyone has used it. A restore replaces this.
START_UP_KEYS = (Key.RULES, Key.GROUPS, Key.TRAIL, Key.TRAIL_HEAD)
START_UP_ENTRIES = ("rules", "group", "listed", "upgrade")


class _Binary(Record):
    base64: str


class _Piece(Record):
    key: str
    type: Literal["string", "list", "hash", "set", "zset", "stream"]
    ttl_ms: int = Field(ge=0, lt=2**53)
    """What was left of its lifetime; 0 for none."""
    items: list[str | _Binary] = Field(min_length=1)

    @property
    def values(self) -> list[bytes]:
        return [
            item.encode() if isinstance(item, str) else base64.b64decode(item.base64, validate=True)
            for item in self.items
        ]


async def is_empty(store: Store) -> bool:
    """Whether it holds none of Loopline's data. Other programs' keys do not count."""
    belongs = backup_filter(store.settings)
    async for keys in scan(store):
        if any(belongs(key) and key not in START_UP_KEYS for key in keys):
            return False
    async for entry in trail.entries(store):
        if entry.facts.get("kind") not in START_UP_ENTRIES:
            return False
    return True


async def discard_staged(store: Store) -> None:
    async for keys in scan(store, f"{Key.RESTORING}*"):
        if keys:
            await store.call("UNLINK", *keys)


class Staging:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._belongs = backup_filter(store.settings)
        self._index = Key.RESTORING + new_id()
        self._prefix = f"{self._index}:"
        self._lengths: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._lengths)

    def keys_under(self, prefix: str) -> list[str]:
        return [key for key in self._lengths if key.startswith(prefix)]

    async def load(self, lines: Iterable[bytes]) -> None:
        """Raises `ValueError`, or Redis's `ResponseError`, for a line that no snapshot could have."""
        batch: list[_Piece] = []
        size = 0
        for line in lines:
            batch.append(_Piece.load(line))
            size += len(line)
            if len(batch) == PIECES_AT_ONCE or size > BYTES_AT_ONCE:
                await self._add_all(batch)
                batch, size = [], 0
        await self._add_all(batch)

    async def call(self, command: str, key: str, *arguments: str | int) -> Any:
        """Read or change a staged key, by its real name. The change must neither create nor empty it."""
        return await self._store.call(command, self._prefix + key, *arguments)

    async def write(self, command: str, key: str, *arguments: str | int, kept: bool = False) -> None:
        """Change a staged key, or create one that lasts the retention, or for good if it is `kept`."""
        await self.call(command, key, *arguments)
        if key not in self._lengths:
            self._lengths[key] = 0
            await self._register(key, 0 if kept else self._store.retention_ms)

    async def drop_fields(self, key: str, *fields: str) -> None:
        if await self.call("HDEL", key, *fields) and not await self.call("EXISTS", key):
            del self._lengths[key]
            await self._store.call("HDEL", self._index, key)

    async def finish(self, store_format: int, detail: str) -> None:
        """`detail` describes the backup in the audit trail."""
        names = {"index": self._index, "prefix": self._prefix, "done": f"{self._index}-done"}
        verdict = await self._store.run_retrying(
            FINISH, count=len(self), format=store_format, detail=detail, replaced=START_UP_KEYS, **names
        )
        if verdict == "taken":
            raise BackupError("Something wrote to the store during the restore: stop it, and start over.")
        if verdict == "incomplete":
            raise BackupError("The store lost keys during the restore: is it evicting, or was it restarted?")

    async def _add_all(self, pieces: list[_Piece]) -> None:
        # Each sends its value before it waits for anything, so the pieces of one key keep their order.
        for failure in await asyncio.gather(*map(self._add, pieces), return_exceptions=True):
            if failure:
                raise failure

    async def _add(self, piece: _Piece) -> None:
        if not self._belongs(piece.key):
            raise ValueError(f"the key {piece.key[:100]!r} is not one of Loopline's")
        key, values, new = self._prefix + piece.key, piece.values, piece.key not in self._lengths
        before, call = self._lengths.get(piece.key, 0), self._store.call
        length = self._lengths[piece.key] = before + len(values[0] if piece.type == "string" else values)
        if piece.type == "string":
            stored = await call("APPEND", key, values[0])
        elif piece.type == "list":
            stored = await call("RPUSH", key, *values)
        else:
            command = {"hash": "HSET", "set": "SADD", "zset": "ZADD", "stream": "XADD"}[piece.type]
            # A snapshot has each member before its score, and ZADD wants them the other way round.
            await call(command, key, *(reversed(values) if piece.type == "zset" else values))
            stored = length
        if new:
            await self._register(piece.key, piece.ttl_ms)
        if stored != length:
            # Appending is not safe to repeat, and a command whose reply was lost is sent again.
            raise BackupError("The connection to the store broke during the restore: run it again.")

    async def _register(self, key: str, ttl_ms: int) -> None:
        await asyncio.gather(
            self._store.call("HSET", self._index, key, ttl_ms),
            self._store.call("EXPIRE", self._index, STAGED_SECONDS),
            self._store.call("EXPIRE", self._prefix + key, STAGED_SECONDS),
        )
