"""Completing messages that hold their place for a download, so that intake never waits for one."""

import asyncio
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any

import structlog

from bot.channel import Channel, MaybeSent, TryLater
from loopline_core.byte_budget import SMALL_BYTES, ByteBudget
from loopline_core.messages import RuntimeMessage
from loopline_core.store import Store, StoreFull, StoreUnavailable, blobs, inbox, retry_while_store_down
from loopline_core.store.keys import Key
from loopline_core.store.lookout import until_due
from loopline_core.tasks import Tasks

log = structlog.get_logger()

MAX_SMALL_AT_ONCE = 32
# The bot holds several copies of a file on its way to the store.
MAX_DOWNLOADING_BYTES = 25_000_000
# Downloading, or in the store until a run has read them.
MAX_UNREAD_BYTES = 60_000_000
# A file can wait behind its chat's long run. After this long it stops holding up other chats' files.
MAX_UNREAD_SECONDS = 120
POLL_SECONDS = 0.1
STORE_FULL = "my store is full, so I could not keep it. Ask whoever runs me to make room, then send it again"


async def complete_forever(store: Store, channel: Channel[Any], arrived: asyncio.Event) -> None:
    tasks, completer = Tasks(), _Completer(store, channel)
    in_hand, small = set[str](), set[str]()

    async def complete(pending: inbox.Pending) -> None:
        try:
            async with asyncio.timeout(store.settings.pending_seconds):
                pending = pending._replace(message=await channel.with_context(pending.message))
            if completer.size_of(pending.message) > SMALL_BYTES:
                # The byte budgets bound these, and they must not take the small ones' slots while they wait.
                small.discard(pending.place)
                arrived.set()
            await completer.complete(pending)
        except (TryLater, MaybeSent, TimeoutError, StoreUnavailable) as error:
            # The store offers it again, until its deadline sends it on with a note.
            log.info(
                "completion_postponed", dedup_key=pending.message.dedup_key, cause=str(error) or "too slow"
            )
        finally:
            in_hand.discard(pending.place)
            small.discard(pending.place)
            arrived.set()

    try:
        while True:
            arrived.clear()
            if free := MAX_SMALL_AT_ONCE - len(small):
                taken = await retry_while_store_down(partial(inbox.take_pending, store, channel.name, free))
                for pending in taken:
                    if pending.place not in in_hand:
                        in_hand.add(pending.place)
                        small.add(pending.place)
                        tasks.start(complete(pending))
                if len(taken) == free:
                    continue
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await arrived.wait()
            if not arrived.is_set():
                # What falls due is what a dead bot left behind.
                await until_due(store, Key.PENDING + channel.name, unless=arrived)
    finally:
        await tasks.cancel()


class _Completer:
    def __init__(self, store: Store, channel: Channel[Any]) -> None:
        self._store = store
        self._channel = channel
        self._unread = ByteBudget(MAX_UNREAD_BYTES)
        self._downloading = ByteBudget(MAX_DOWNLOADING_BYTES)

    def size_of(self, message: RuntimeMessage) -> int:
        """A file of unknown size counts as the largest. One that is too large is never downloaded."""
        limit = self._store.settings.max_file_bytes
        sizes = (
            limit if file.size is None else file.size for file in message.attachments if not file.problem
        )
        return sum(size for size in sizes if size <= limit)

    async def complete(self, pending: inbox.Pending) -> None:
        store, size = self._store, self.size_of(pending.message)
        async with AsyncExitStack() as until_read, AsyncExitStack() as until_stored:
            holding = asyncio.create_task(self._hold_place(pending))
            try:
                # No run begins until all of its sender's files are in, so an album shares one owner.
                owner = f"{pending.message.session_id} {pending.message.sender.id}"
                await until_read.enter_async_context(self._unread.holding(size, owner))
                await until_stored.enter_async_context(self._downloading.holding(size))
                if holding.done():
                    return
            finally:
                holding.cancel()
            message = await self._download(pending.message)
            await retry_while_store_down(lambda: inbox.complete_pending(store, pending.place, message))
            await until_stored.aclose()
            if size > SMALL_BYTES:
                await self._until_read(message)

    async def _hold_place(self, pending: inbox.Pending) -> None:
        """Waiting for room does not count against the deadline. Ends if the message is cancelled."""
        settings, held = self._store.settings, True
        while held:
            await asyncio.sleep(min(settings.lease_seconds, settings.pending_seconds) / 3)
            held = await retry_while_store_down(
                lambda: blobs.hold_pending(self._store, self._channel.name, pending.place)
            )

    async def _download(self, message: RuntimeMessage) -> RuntimeMessage:
        try:
            async with asyncio.timeout(self._store.settings.pending_seconds):
                return await self._channel.complete(message)
        except StoreFull:
            log.warning("store_full", dedup_key=message.dedup_key)
            files = (file.but(problem=file.problem or STORE_FULL) for file in message.attachments)
            return message.but(attachments=tuple(files))

    async def _until_read(self, message: RuntimeMessage) -> None:
        if not (blob_ids := [file.blob_id for file in message.attachments if file.blob_id]):
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(MAX_UNREAD_SECONDS):
                while await retry_while_store_down(lambda: blobs.any_stored(self._store, blob_ids)):
                    await asyncio.sleep(POLL_SECONDS)
