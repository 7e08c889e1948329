"""The scripted model, served on loopback so that the worker reaches it as it would a real one."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

REQUEST = "Deploy web 2.1, then check that it is healthy."
CALLS = [("deploy", {"service": "web", "version": "2.1"}), ("check_health", {"service": "web"})]
WORD_SECONDS = 0.03


class ScriptedModel:
    def __init__(self) -> None:
        self.requests = 0

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        """Yields the base URL."""
        app = web.Application()
        app.router.add_post("/v1/chat/completions", self._complete)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            yield f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
        finally:
            await runner.cleanup()

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        self.requests += 1
        messages = (await request.json())["messages"]
        results = [str(message["content"]) for message in messages if message["role"] == "tool"]
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for choice in _choices(results):
            await response.write(f"data: {json.dumps({'choices': [{'index': 0, **choice}]})}\n\n".encode())
            await asyncio.sleep(WORD_SECONDS)
        await response.write(b"data: [DONE]\n\n")
        return response


def _choices(results: list[str]) -> Iterator[dict[str, Any]]:
    """The next call, or after the last one an answer made of the real results."""
    if len(results) < len(CALLS):
        name, arguments = CALLS[len(results)]
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": 0, "id": f"call_{name}", "type": "function", "function": function}
        yield {"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
        return
    deployed, health = results
    answer = f"Done: {deployed}, and {health}."
    if deployed.startswith("Not run"):
        answer = f"I did not deploy, since that was not approved. Still, {health}."
    for index, word in enumerate(answer.split(" ")):
        yield {"delta": {"content": f" {word}" if index else word}}
    yield {"delta": {}, "finish_reason": "stop"}
