"""When the traffic comes, and how long people wait."""

import asyncio
from itertools import count

GLANCE_SECONDS = 0.2
PATIENCE_SECONDS = 90


class Pace:
    """Spreads the messages over that time, and goes on at that rate while there are faults."""

    def __init__(self, messages, seconds, clock):
        self.clock = clock
        """What patience is measured by."""
        self.faults_over = False
        self.messages_left = messages
        self._seconds_apart = seconds / messages

    async def every(self, messages):
        """Counts up, once in the time of so many messages."""
        for number in count():
            yield number
            await asyncio.sleep(messages * self._seconds_apart)
            if self.faults_over and self.messages_left <= 0:
                return

    async def until(self, condition, seconds=PATIENCE_SECONDS):
        give_up = self.clock() + seconds
        while not (found := condition()):
            if self.clock() > give_up:
                raise TimeoutError
            await asyncio.sleep(GLANCE_SECONDS)
        return found
