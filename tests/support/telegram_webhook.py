"""How the Telegram simulator calls a webhook.

As in the Bot API server's source, each chat's messages are a queue, and so are each person's presses. A queue
has one update in flight, which is tried until it gets a 2xx. The pauses here are shorter.
"""

import asyncio
import time

import aiohttp

DEFAULT_CONNECTIONS = 40
FIRST_PAUSE, LONGEST_PAUSE = 0.02, 2


def queue_of(update):
    match update:
        case {"callback_query": {"from": {"id": user}}}:
            return "presses", user
        case {"message": {"chat": {"id": chat}}}:
            return "chat", chat
    return "others", None


class Pusher:
    def __init__(self, server, webhook):
        self._server, self._url = server, webhook["url"]
        secret = webhook.get("secret_token")
        self._headers = {"X-Telegram-Bot-Api-Secret-Token": secret} if secret else {}
        self._connections = asyncio.Semaphore(int(webhook.get("max_connections", DEFAULT_CONNECTIONS)))
        self._tasks = {}
        for each in server.unconfirmed:
            self.wake(each.queue)

    def wake(self, queue):
        if queue not in self._tasks:
            self._tasks[queue] = asyncio.create_task(self._empty(queue))

    def cancel(self):
        for task in self._tasks.values():
            task.cancel()

    async def _empty(self, queue):
        waiting, pause = self._server.unconfirmed, FIRST_PAUSE
        while head := next((each for each in waiting if each.queue == queue), None):
            if await self._post(head.update):
                self._server.acked_at.setdefault(head.update["update_id"], time.time())
                waiting.remove(head)
                pause = FIRST_PAUSE
            else:
                await asyncio.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE)
        del self._tasks[queue]

    async def _post(self, update):
        async with self._connections:
            try:
                async with aiohttp.request("POST", self._url, json=update, headers=self._headers) as response:
                    return response.ok
            except aiohttp.ClientError:
                return False
