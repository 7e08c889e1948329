"""When the traffic comes, and how long people wait."""

import asyncio
from contextlib import suppress
from itertools import count

GLANCE_SECONDS = 0.2
PATIENCE_SECONDS = 90
MAX_BACKLOG = 200


class Pace:
    """Spreads the messages over that time, and goes on at that rate while there are faults."""

    def __init__(self, messages, seconds, clock, backlog):
        """`backlog` holds the updates that Telegram has yet to hand over."""
        self.clock = clock
        """What patience is measured by."""
        self.faults_over = False
        self.messages_left = messages
        self._seconds_apart, self._backlog = seconds / messages, backlog

    async def every(self, messages):
        """Counts up, once in the time of so many messages."""
        for number in count():
            yield number
            await asyncio.sleep(messages * self._seconds_apart)
            # So that a slow machine makes the run longer, and is not taken for silence.
            with suppress(TimeoutError):
                await self.until(lambda: len(self._backlog) <= MAX_BACKLOG)
            if self.faults_over and self.messages_left <= 0:
                return

    async def until(self, condition, seconds=PATIENCE_SECONDS):
        give_up = self.clock() + seconds
        while not (found := condition()):
            if self.clock() > give_up:
                raise TimeoutError
            await asyncio.sleep(GLANCE_SECONDS)
        return found
