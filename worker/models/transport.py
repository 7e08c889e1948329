"""Streaming one request to a model server.

The providers' packages would add a quarter to a turn's CPU and 20 MB to a worker, to carry the same bytes.
"""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from typing import Any

import aiohttp
import httpx2
from pydantic_core import PydanticSerializationError, to_json

from loopline_core.records import well_formed
from worker.models.connection import Connection
from worker.models.draft import Draft
from worker.models.failures import Failure, from_error

MAX_EVENT_BYTES = 16 << 20
# The event source wants a response of this type, with a request. Servers stream under any content type.
EVENT_STREAM = httpx2.Headers({"content-type": "text/event-stream"})
ANY_REQUEST = httpx2.Request("POST", "/")
_decoder = json.JSONDecoder(strict=False)


class Transport:
    def __init__(self, base_url: str, key: str, silence: float, usage_wait: float, api: str | None) -> None:
        self._connection = Connection(base_url, key, api)
        self._silence = silence
        self._usage_wait = usage_wait

    async def stream(self, url: str, body: bytes, draft: Draft, has_images: bool) -> None:
        """Feed the draft a whole answer, or raise `Failure`."""
        try:
            # Unlike a socket's timeout, this one is not extended by keep-alive comments.
            async with asyncio.timeout(self._silence) as deadline, await self._post(url, body) as response:
                if response.status >= 300:
                    raise from_error(await _error_of(response), has_images, response.status, response.headers)
                await self._read(response, draft, deadline, has_images)
        except TimeoutError:
            if not draft.finished:
                raise Failure("silent") from None
        except (httpx2.SSEError, aiohttp.ClientError, OSError):
            pass
        if not draft.finished:
            raise Failure("cut")

    async def _post(self, url: str, body: bytes) -> aiohttp.ClientResponse:
        try:
            return await self._connection.post(url, body)
        except aiohttp.ClientSSLError:
            raise Failure("unreachable", "no trusted TLS connection") from None
        except (aiohttp.ClientError, OSError, ValueError):
            raise Failure("unreachable") from None

    async def _read(
        self, response: aiohttp.ClientResponse, draft: Draft, deadline: asyncio.Timeout, has_images: bool
    ) -> None:
        if "html" in response.headers.get("content-type", ""):
            raise Failure("not_an_api")
        now = asyncio.get_running_loop().time
        async with aclosing(_as_events(response.content.iter_any())) as chunks:
            stream = httpx2.Response(200, headers=EVENT_STREAM, content=chunks, request=ANY_REQUEST)
            stream.encoding = "utf-8"
            async for event in httpx2.EventSource(stream, MAX_EVENT_BYTES):
                if not event.data.strip():
                    continue
                _take(event, draft, has_images)
                if draft.overran:
                    return
                if event.event == "whole" and not draft.finished:
                    raise Failure("not_an_api")
                # Setting a timer costs more than reading an event does.
                due = now() + (self._usage_wait if draft.finished else self._silence)
                if abs(due - (deadline.when() or 0)) > self._silence / 100 or draft.finished:
                    deadline.reschedule(due)

    async def close(self) -> None:
        await self._connection.close()


def encoded(fields: dict[str, Any]) -> bytes:
    try:
        return to_json(fields)
    except PydanticSerializationError:
        # Several times slower, but it takes lone surrogates.
        return well_formed(json.dumps(fields, ensure_ascii=False)).encode()


async def _error_of(response: aiohttp.ClientResponse) -> Any:
    text = ""
    with suppress(aiohttp.ClientError, ValueError):
        text = (await response.read()).decode(errors="replace").strip()
        return json.loads(text)
    return text


async def _as_events(chunks: AsyncIterator[bytes]) -> AsyncGenerator[bytes, None]:
    """The body as standard server-sent events."""
    start = b""
    while not start and (chunk := await anext(chunks, None)) is not None:
        start = chunk.lstrip()
    if start.startswith((b"{", b"[")):
        # The server ignored `stream`, so its whole answer is one event.
        yield b"event: whole\ndata:" + start.translate(None, b"\r\n")
        async for chunk in chunks:
            yield chunk.translate(None, b"\r\n")
    else:
        last, chunk = b"\n", start
        while chunk is not None:
            # Older llama.cpp servers put an error in a field of that name.
            text = (last + chunk).replace(b"\nerror:", b"\nevent: error\ndata:")
            yield text[1:]
            last, chunk = text[-1:], await anext(chunks, None)
    # Some servers leave out the blank line after their last event.
    yield b"\n\n"


def _take(event: httpx2.ServerSentEvent, draft: Draft, has_images: bool) -> None:
    if event.data.strip() == "[DONE]":
        return draft.read_done()
    try:
        fields = _decoder.decode(event.data)
        if error := _error_in(fields) or (event.event == "error" and fields):
            raise from_error(error, has_images)
        return draft.take(fields)
    except (ValueError, TypeError, AttributeError, LookupError):
        # Skipping it could drop words from the middle of an answer, or of a call's arguments.
        raise Failure("cut") from None


def _error_in(event: dict[str, Any]) -> Any:
    kind = event.get("type")
    if kind == "response.failed":
        return event["response"].get("error") or "the response failed"
    return event.get("error") or (event if kind == "error" or event.get("object") == "error" else None)
