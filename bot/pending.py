"""Completing messages that hold their place for a download, so that intake never waits for one."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

import structlog

from bot.channel import Channel, OutcomeUnknown, TryLater
from loopline_core.store import Store, StoreUnavailable, inbox, patiently
from loopline_core.tasks import Tasks

log = structlog.get_logger()

MOST_AT_ONCE = 32


async def complete_forever(store: Store, channel: Channel[Any], arrived: asyncio.Event) -> None:
    tasks, in_hand = Tasks(), set[str]()

    async def complete(pending: inbox.Pending) -> None:
        try:
            async with asyncio.timeout(store.settings.pending_seconds):
                message = await channel.complete(pending.message)
            await patiently(lambda: inbox.complete_pending(store, pending.place, message))
        except (TryLater, OutcomeUnknown, TimeoutError, StoreUnavailable) as error:
            # The store offers it again, until its deadline sends it on with a note.
            log.info(
                "completion_postponed", dedup_key=pending.message.dedup_key, cause=str(error) or "too slow"
            )
        finally:
            in_hand.discard(pending.place)
            arrived.set()

    try:
        while True:
            arrived.clear()
            if free := MOST_AT_ONCE - len(in_hand):
                for pending in await patiently(partial(inbox.take_pending, store, channel.name, free)):
                    if pending.place not in in_hand:
                        in_hand.add(pending.place)
                        tasks.start(complete(pending))
            # Polling finds what a dead bot left behind.
            with suppress(TimeoutError):
                await asyncio.wait_for(arrived.wait(), 1)
    finally:
        await tasks.cancel()
