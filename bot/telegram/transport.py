"""python-telegram-bot's requests over aiohttp, whose cost does not grow with the size of its pool.

Every URL holds the token, so no error from here quotes one, or has a cause that might.
"""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
from telegram.error import BadRequest, NetworkError, TelegramError
from telegram.request import BaseRequest, RequestData

from bot.intake.downloads import read_within
from loopline_core.proxies import proxy_for

CONNECT_SECONDS = 5
REQUEST_SECONDS = 15
FILE_SECONDS = 120
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


class NeverLeft(TelegramError):
    """There was no connection to send the request on."""


class Throttled(TelegramError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"Too many requests: retry after {seconds:g} s")
        self.seconds = seconds


class ServerFailed(NetworkError):
    """A 5xx. The request may have been carried out, and usually was not."""


class AiohttpRequest(BaseRequest):
    def __init__(self, root: str) -> None:
        self._proxy = proxy_for(root)
        self._session: aiohttp.ClientSession | None = None

    @property
    def read_timeout(self) -> float:
        return REQUEST_SECONDS

    async def initialize(self) -> None:
        # The courier bounds the sends in flight. A smaller pool would queue the poll behind them.
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar(), proxy=self._proxy
        )

    async def shutdown(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    async def do_request(
        self,
        url: str,
        method: str,
        request_data: RequestData | None = None,
        read_timeout: Any = None,
        write_timeout: Any = None,
        connect_timeout: Any = None,
        pool_timeout: Any = None,
    ) -> tuple[int, bytes]:
        seconds = read_timeout if isinstance(read_timeout, int | float) else REQUEST_SECONDS
        content: dict[str, Any] = {}
        if request_data and request_data.contains_files:
            seconds, content = FILE_SECONDS, {"data": _multipart(request_data)}
        elif request_data:
            content = {"data": request_data.url_encoded_parameters().encode(), "headers": FORM}
        async with self._request(method, url, seconds, **content) as response:
            return response.status, await response.read()

    async def download(self, url: str, limit: int) -> bytes:
        async with self._request("GET", url, FILE_SECONDS) as response:
            if response.status != 200:
                raise BadRequest(f"HTTP {response.status}")
            return await read_within(response.content.iter_any(), limit)

    @asynccontextmanager
    async def _request(
        self, method: str, url: str, seconds: float, **content: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        if self._session is None:
            raise NeverLeft("the channel is closed")
        timeout = aiohttp.ClientTimeout(total=seconds, connect=CONNECT_SECONDS)
        try:
            async with self._session.request(method, url, timeout=timeout, **content) as response:
                if response.status == 429:
                    raise Throttled(await _retry_after(response))
                if response.status == 413:
                    raise BadRequest("the request is too large")
                if response.status >= 500:
                    raise ServerFailed(f"HTTP {response.status}")
                yield response
        except (
            aiohttp.ClientConnectorError,
            aiohttp.ClientHttpProxyError,
            aiohttp.ConnectionTimeoutError,
        ) as error:
            raise NeverLeft(f"no connection ({type(error).__name__})") from None
        except (aiohttp.ClientError, OSError) as error:
            raise NetworkError(f"no answer ({type(error).__name__})") from None


def _multipart(request_data: RequestData) -> aiohttp.FormData:
    form = aiohttp.FormData(request_data.json_parameters, quote_fields=False)
    for field, (name, content, media_type) in request_data.multipart_data.items():
        form.add_field(field, content, filename=name, content_type=media_type)
    return form


async def _retry_after(response: aiohttp.ClientResponse) -> float:
    with suppress(ValueError, LookupError, TypeError):
        return float(json.loads(await response.read())["parameters"]["retry_after"])
    header = response.headers.get("Retry-After", "")
    return float(header) if header.isdecimal() else 1
