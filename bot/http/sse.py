"""A response of server-sent events that keeps its connection alive and notices when the client leaves."""

import asyncio
import json
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import aclosing, suppress
from typing import Any

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from loopline_core.tasks import in_background

KEEP_ALIVE_SECONDS = 10.0
NO_BUFFERING = {"Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no"}
_EVENT = {
    "type": "object",
    "properties": {"data": {"type": "string", "contentMediaType": "application/json"}},
}
STREAMED: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {"schema": _EVENT}}}}
"""For a route's OpenAPI entry."""


def frame(content: Mapping[str, object], event_id: str | None = None) -> str:
    """Escaped to ASCII, since some clients end a line at U+2028 and its kind."""
    return (f"id: {event_id}\n" if event_id else "") + f"data: {json.dumps(content)}\n\n"


class EventStream(StreamingResponse):
    media_type = "text/event-stream"

    def __init__(
        self,
        frames: AsyncGenerator[str],
        status_code: int = 200,
        headers: Mapping[str, str] | None = None,
        afterwards: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """`afterwards` is awaited however the stream ends, even if it never began."""
        super().__init__(frames, status_code, {**NO_BUFFERING, **(headers or {})})
        self._frames = frames
        self._afterwards = afterwards

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(text: str, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": text.encode(), "more_body": more})

        async def keep_alive() -> None:
            while True:
                await asyncio.sleep(KEEP_ALIVE_SECONDS)
                await write(": keep-alive\n\n")

        async def notice_leaving() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            raise ConnectionResetError

        try:
            with suppress(OSError):
                await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
                async with in_background(keep_alive(), notice_leaving()), aclosing(self._frames):
                    async for text in self._frames:
                        await write(text)
                await write("", more=False)
        finally:
            if self._afterwards:
                await self._afterwards()
