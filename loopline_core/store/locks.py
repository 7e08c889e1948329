"""Work that one process at a time should do, such as polling Telegram."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from loopline_core.records import new_id
from loopline_core.store.client import Store
from loopline_core.store.connection.pipe import StoreUnavailable
from loopline_core.store.leases import RENEWALS_PER_LEASE
from loopline_core.store.scripts import Script
from loopline_core.tasks import in_background

HOLD = Script("hold_lock", when_full=True)


async def while_holding(store: Store, name: str, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Run `work` whenever this process holds the lock, and cancel it when another does. Never returns."""
    token = new_id()
    pause = store.settings.lease_seconds / RENEWALS_PER_LEASE
    # A lock is renewed less often than other leases, because an idle process holds it too.
    renewal = store.settings.lease_seconds / 3
    async with store.own_connection() as own:

        async def holds() -> bool:
            return bool(await own.run_retrying(HOLD, name=name, token=token))

        try:
            while True:
                if await holds():
                    async with in_background(work()):
                        await asyncio.sleep(renewal)
                        while await holds():
                            await asyncio.sleep(renewal)
                await asyncio.sleep(pause)
        finally:
            with suppress(StoreUnavailable):
                await own.run(HOLD, name=name, token=token, release=True)
