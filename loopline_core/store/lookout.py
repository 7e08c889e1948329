"""Sleeping until a key has work, so that one poll serves all the loops of an idle process.

Scripts announce new work, which wakes its sleepers at once. The regular look finds what no script announces,
such as a lease that runs out, and whatever was announced while the subscription was down.
"""

import asyncio
from contextlib import suppress

from loopline_core.store.client import Store
from loopline_core.store.keys import Key
from loopline_core.store.live import subscription
from loopline_core.store.scripts import Script

LOOK = Script("look")
# In leases. The longer pause is under the gap that counts as an outage, and `schedule` in Lua knows it too.
IDLE_PAUSE, BUSY_PAUSE = 0.4, 0.1
MAX_PAUSE_SECONDS = 2

_lookouts: dict[Store, "_Lookout"] = {}


async def until_due(store: Store, *keys: str, unless: asyncio.Event | None = None) -> None:
    """Return when a key may have work, as `look.lua` defines it, or when the event is set."""
    lookout = _lookouts.get(store) or _Lookout(store)
    woken = asyncio.Event()
    lookout.sleepers[woken] = keys
    lookout.look_now.set()
    waits = [asyncio.create_task(event.wait()) for event in (woken, unless) if event]
    try:
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    finally:
        del lookout.sleepers[woken]
        for wait in waits:
            wait.cancel()


class _Lookout:
    """One for each store, from its first sleeper until it closes."""

    def __init__(self, store: Store) -> None:
        self.sleepers: dict[asyncio.Event, tuple[str, ...]] = {}
        self.look_now = asyncio.Event()
        self._store = store
        _lookouts[store] = self
        store.tasks.start(self._watch()).add_done_callback(self._ended)

    async def _watch(self) -> None:
        async with subscription(self._store, [Key.ANNOUNCED], self._wake):
            while True:
                self.look_now.clear()
                pause = await self._look() if self.sleepers else None
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause):
                        await self.look_now.wait()

    async def _look(self) -> float:
        """Returns the seconds until the next look."""
        lease = self._store.lease_ms
        keys = list({key for keys in self.sleepers.values() for key in keys})
        waits: list[int] = await self._store.run_retrying(LOOK, keys=keys)
        for key, wait in zip(keys, waits, strict=True):
            if wait == 0:
                self._wake(key)
        # While leases run, frequent looks also mark closely when an outage began.
        pause = lease * (BUSY_PAUSE if min(waits) < lease else IDLE_PAUSE)
        return min(min([pause, *filter(None, waits)]) / 1000, MAX_PAUSE_SECONDS)

    def _wake(self, key: str) -> None:
        for woken, keys in self.sleepers.items():
            if key in keys:
                woken.set()

    def _ended(self, task: asyncio.Task[None]) -> None:
        del _lookouts[self._store]
        for woken in self.sleepers:
            woken.set()
