"""How the Slack simulator reaches a bot: Socket Mode envelopes, or signed HTTP requests."""

import asyncio
import hashlib
import hmac
import json
import time
from collections import deque
from contextlib import suppress
from itertools import count
from urllib.parse import urlencode

import aiohttp
from aiohttp import web

from tests.support.waiting import until

SIGNING_SECRET = "5ecre7000000000000000000000000ab"


def signed(body, secret=SIGNING_SECRET, at=None):
    stamp = str(int(at or time.time()))
    digest = hmac.new(secret.encode(), f"v0:{stamp}:".encode() + body, hashlib.sha256).hexdigest()
    return {"X-Slack-Request-Timestamp": stamp, "X-Slack-Signature": f"v0={digest}"}


class Envelope:
    """One event, command or press. Events alone are sent again when they are not acknowledged."""

    def __init__(self, kind, payload, retry):
        self.kind, self.payload, self.retry = kind, payload, retry
        self.attempts = 0
        self.acked = False
        self.acked_at = None
        self.given_up = False
        self.answer = ""
        self.blocks = []
        self.response = {}
        """All that came with the acknowledgement."""

    async def answered(self):
        await until(lambda: self.acked or self.given_up)
        assert self.acked, f"never acknowledged: {self.payload}"
        return self.answer


class Outbound:
    def __init__(self, ack_seconds, retry_delays):
        self.ack_seconds, self.retry_delays = ack_seconds, retry_delays
        self.request_url = None
        """Set it to deliver over HTTP."""
        self.sockets = []
        self.unconfirmed = set()
        self.delays = deque()
        """The seconds by which each of the next events is late."""
        self._tickets = set()
        self._ids = count(1)
        self._acks = {}
        self._tasks = set()
        self._connected = asyncio.Condition()

    def push(self, kind, payload, retry=0):
        envelope = Envelope(kind, payload, retry)
        self.unconfirmed.add(envelope)
        late = self.delays.popleft() if self.delays and kind == "events_api" else 0
        task = asyncio.create_task(self._deliver(envelope, late))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return envelope

    async def move_to(self, request_url):
        """Turn Socket Mode off. Events that wait for a socket go to this address."""
        self.request_url = request_url
        async with self._connected:
            self._connected.notify_all()

    def issue_ticket(self):
        self._tickets.add(ticket := str(next(self._ids)))
        return ticket

    async def serve_socket(self, request):
        if (ticket := request.query.get("ticket")) not in self._tickets:
            return web.Response(status=401)
        self._tickets.remove(ticket)
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": len(self.sockets) + 1})
        self.sockets.append(entry := (socket, request))
        try:
            async with self._connected:
                self._connected.notify_all()
            async for frame in socket:
                if frame.type is aiohttp.WSMsgType.TEXT:
                    ack = json.loads(frame.data)
                    if (waiting := self._acks.get(ack["envelope_id"])) and not waiting.done():
                        waiting.set_result(ack.get("payload") or {})
        finally:
            self.sockets.remove(entry)
        return socket

    async def refresh_sockets(self):
        """Ask each client to reconnect, as Slack does every few hours."""
        for socket, _ in list(self.sockets):
            await socket.send_json({"type": "disconnect", "reason": "refresh_requested"})

    def cut_sockets(self):
        for _, request in self.sockets:
            request.transport.abort()

    async def cancel(self):
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _deliver(self, envelope, late):
        if late:
            await asyncio.sleep(late)
        for delay in (None, *(self.retry_delays if envelope.kind == "events_api" else ())):
            if delay is not None:
                await asyncio.sleep(delay)
                envelope.retry += 1
            if not (self.request_url or self.sockets):
                async with self._connected:
                    await self._connected.wait_for(lambda: self.request_url or self.sockets)
            envelope.attempts += 1
            with suppress(TimeoutError, OSError, aiohttp.ClientError):
                async with asyncio.timeout(self.ack_seconds):
                    answer = await (self._post if self.request_url else self._send)(envelope)
                envelope.acked, envelope.answer = True, answer.get("text", "")
                envelope.acked_at = time.time()
                envelope.blocks, envelope.response = answer.get("blocks", []), answer
                return self.unconfirmed.discard(envelope)
        envelope.given_up = True

    async def _send(self, envelope):
        number = next(self._ids)
        frame = {"envelope_id": f"e{number}", "type": envelope.kind, "payload": envelope.payload}
        frame |= {"accepts_response_payload": envelope.kind != "events_api", "retry_attempt": envelope.retry}
        self._acks[f"e{number}"] = ack = asyncio.get_running_loop().create_future()
        try:
            await self.sockets[number % len(self.sockets)][0].send_json(frame)
            return await ack
        finally:
            del self._acks[f"e{number}"]

    async def _post(self, envelope):
        text = json.dumps(envelope.payload)
        kind = "application/json" if envelope.kind == "events_api" else "application/x-www-form-urlencoded"
        if envelope.kind != "events_api":
            text = urlencode(envelope.payload if envelope.kind == "slash_commands" else {"payload": text})
        headers = {"Content-Type": kind, **signed(text.encode())}
        if envelope.retry:
            headers |= {"X-Slack-Retry-Num": str(envelope.retry), "X-Slack-Retry-Reason": "http_timeout"}
        async with aiohttp.request("POST", self.request_url, data=text.encode(), headers=headers) as response:
            response.raise_for_status()
            body = await response.text()
            return (
                json.loads(body) if body and response.content_type == "application/json" else {"text": body}
            )
