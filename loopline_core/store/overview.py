"""The whole system at a glance, for `loopline status` and `/metrics`."""

import asyncio
import os
import socket
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

from loopline_core.records import Record, new_id
from loopline_core.store.client import Store
from loopline_core.store.connection.pipe import StoreUnavailable
from loopline_core.store.keys import BACKGROUND_QUEUE, RUN_QUEUE, Key
from loopline_core.store.scripts import Script, Write
from loopline_core.tasks import in_background

WAITING_MESSAGES = Script("waiting_messages", when_full=True)

HEARTBEAT_SECONDS = 5
GONE_AFTER_MS = 3 * HEARTBEAT_SECONDS * 1000


class WorkerStatus(Record):
    name: str
    host: str
    pid: int
    running: int
    """Jobs running at its last heartbeat."""
    seen_ms: int


class ChannelStatus(Record):
    name: str
    bots: int
    seen_ms: int
    unsent_chats: int
    """Chats with something in their outbox."""


class Overview(Record):
    now_ms: int
    workers: list[WorkerStatus]
    channels: list[ChannelStatus]
    queued_jobs: int
    queued_background_jobs: int
    waiting_messages: int
    oldest_message_seconds: float | None
    open_approval_count: int
    undelivered_count: int


async def load(store: Store) -> Overview:
    now_ms = await store.now_ms()
    waiting, oldest_ms = await store.run(WAITING_MESSAGES)
    return Overview(
        now_ms=now_ms,
        workers=await workers(store),
        channels=await channels(store, now_ms),
        queued_jobs=await store.call("LLEN", f"rq:queue:{RUN_QUEUE}"),
        queued_background_jobs=await store.call("LLEN", f"rq:queue:{BACKGROUND_QUEUE}"),
        waiting_messages=waiting,
        oldest_message_seconds=max(now_ms - oldest_ms, 0) / 1000 if oldest_ms else None,
        open_approval_count=await store.call("ZCARD", Key.EXPIRIES),
        undelivered_count=await store.call("LLEN", Key.UNDELIVERED),
    )


async def open_approval_ids(store: Store) -> list[str]:
    return list(await store.call("ZRANGE", Key.EXPIRIES, 0, -1))


async def workers(store: Store) -> list[WorkerStatus]:
    """From RQ's registry, where a killed worker stays until its heartbeat runs out."""
    keys = sorted(await store.call("SMEMBERS", f"rq:workers:{RUN_QUEUE}"))
    found = await asyncio.gather(*map(store.hash, keys))
    return [
        WorkerStatus(
            name=key.removeprefix("rq:worker:"),
            host=fields.get("hostname", ""),
            pid=int(fields.get("pid") or 0),
            running=int(fields.get("running") or fields.get("state") == "busy"),
            seen_ms=int(datetime.fromisoformat(beat).replace(tzinfo=UTC).timestamp() * 1000),
        )
        for key, fields in zip(keys, found, strict=True)
        if (beat := fields.get("last_heartbeat")) and "death" not in fields
    ]


async def channels(store: Store, now_ms: int) -> list[ChannelStatus]:
    """Every channel that a bot has served, so that one with no bot left stands out."""
    alive = await store.call("ZRANGEBYSCORE", Key.BOTS, now_ms - GONE_AFTER_MS, "+inf")
    bots = Counter(member.partition(" ")[0] for member in alive)
    flat = await store.call("ZRANGE", Key.CHANNELS, 0, -1, "WITHSCORES")
    return [
        ChannelStatus(
            name=name,
            bots=bots[name],
            seen_ms=int(float(seen_ms)),
            unsent_chats=await store.call("ZCARD", Key.DELIVERIES + name),
        )
        for name, seen_ms in sorted(zip(flat[::2], flat[1::2], strict=True))
        if bots[name] or not store.settings.facts_of(name).on_demand
    ]


@asynccontextmanager
async def serving(store: Store, channel_names: Sequence[str]) -> AsyncIterator[None]:
    """Count this process as a bot of these channels during the block."""
    members = [f"{name} {socket.gethostname()} {os.getpid()} {new_id()}" for name in channel_names]
    writes: list[Write] = [("index", Key.BOTS, member) for member in members]
    writes += [("index", Key.CHANNELS, name) for name in channel_names]

    async def beat() -> None:
        with suppress(StoreUnavailable):
            await store.apply([*writes, ("drop_older", Key.BOTS, str(GONE_AFTER_MS))])

    async def beat_forever() -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            await beat()

    await beat()
    try:
        async with in_background(beat_forever()):
            yield
    finally:
        store.send(("ZREM", Key.BOTS, *members))
