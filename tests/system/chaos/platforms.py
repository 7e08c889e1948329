"""The simulated platforms, with what a chaos run needs besides: late deliveries, and some times."""

import asyncio
import time
from collections import deque

from tests.support.slack_server import SlackServer
from tests.support.telegram_server import TelegramServer

# Slack retries at once, after a minute and after five, and with Delayed Events each hour for a day.
SLACK_RETRIES = (0, 2, *[5] * 25)


class Slack(SlackServer):
    def __init__(self):
        super().__init__(retry_delays=SLACK_RETRIES, record=False)
        self.delays = self.outbound.delays


class Telegram(TelegramServer):
    def __init__(self):
        super().__init__(record=False)
        self.delays = deque()
        """The seconds by which each of the next messages is late, to a webhook. Polls are always in order."""
        self.delayed = set()
        self.new_pollers = []
        """When each poll with no offset came, as a bot's first does."""

    def redeliver(self, update):
        delay = self.delays.popleft() if self.delays and "message" in update else 0
        if delay and self.webhook:
            self.delayed.add(update["update_id"])
            asyncio.get_running_loop().call_later(delay, super().redeliver, update)
        else:
            super().redeliver(update)

    async def _spoil(self, request, fault, method, given):
        self._watch(method, given)
        return await super()._spoil(request, fault, method, given)

    async def _perform(self, method, given):
        self._watch(method, given)
        return await super()._perform(method, given)

    def _watch(self, method, given):
        if method == "getUpdates" and "offset" not in given:
            self.new_pollers.append(time.monotonic())
