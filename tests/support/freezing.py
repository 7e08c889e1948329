"""A bot that freezes just before one request, for longer than its lease."""

import asyncio

from loopline_core.store.keys import Key
from tests.support.waiting import until


class Frozen:
    """Holds the channel's next call of `method`. The bot's other deliveries play the bot that takes over."""

    def __init__(self, system, method):
        self._store, self._channel = system.store, system.channel
        self._began, self._thawed, self._landed = asyncio.Event(), asyncio.Event(), asyncio.Event()
        request = getattr(self._channel, method)

        async def late(*arguments):
            setattr(self._channel, method, request)
            self._began.set()
            await self._thawed.wait()
            await request(*arguments)
            self._landed.set()

        setattr(self._channel, method, late)

    async def loses_lease_of(self, session_id):
        await until(self._began.is_set)
        await self._store.call("HDEL", Key.DELIVERY + session_id, "lease")
        await self._store.call("ZADD", Key.DELIVERIES + self._channel.line, "XX", 0, session_id)

    async def wakes(self):
        await asyncio.sleep(self._store.settings.lease_seconds / 2)
        self._thawed.set()
        await until(self._landed.is_set)
