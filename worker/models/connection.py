"""How a model server is reached: its headers, certificates and proxy.

The variables read here are those of the providers' own packages, which operators have often set already.
"""

import os
from functools import partial

import aiohttp
import httpx2

from loopline_core.proxies import proxy_for
from loopline_core.settings.models import anthropic_headers, azure_headers

CONNECT_SECONDS = 10
KEEP_ALIVE_SECONDS = 30
ACCOUNT_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class Connection:
    def __init__(self, base_url: str, key: str, api: str | None) -> None:
        own = anthropic_headers(key or "none") if api == "anthropic" else azure_headers(base_url, key)
        # A redirect to another host drops Authorization, but not a provider's own header for the key.
        self._follows_redirects = not own
        self._url = base_url
        headers = httpx2.Headers({"Content-Type": "application/json", "User-Agent": "Loopline"})
        headers.update(_custom("ANTHROPIC") if api == "anthropic" else _openai_headers(key))
        headers.update(own)
        self._headers = dict(headers)
        self._session: aiohttp.ClientSession | None = None

    async def post(self, url: str, content: bytes) -> aiohttp.ClientResponse:
        self._session = self._session or self._open()
        # The key goes with each request, since aiohttp shows a session's own headers to the proxy.
        post = partial(
            self._session.post,
            url,
            data=content,
            headers=self._headers,
            allow_redirects=self._follows_redirects,
        )
        try:
            return await post()
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise
        except aiohttp.ClientConnectionError:
            # The server has closed a kept connection, as llama-server does after a stream.
            return await post()

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _open(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            # The worker's concurrency is the limit; zero is aiohttp's word for none.
            connector=aiohttp.TCPConnector(
                limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS, ssl=httpx2.create_ssl_context()
            ),
            proxy=proxy_for(self._url),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
        )


def _openai_headers(key: str) -> dict[str, str]:
    account = {name: value for name, source in ACCOUNT_HEADERS.items() if (value := os.environ.get(source))}
    return {"Authorization": f"Bearer {key or 'none'}"} | account | _custom("OPENAI")


def _custom(provider: str) -> dict[str, str]:
    lines = (line.partition(":") for line in os.environ.get(f"{provider}_CUSTOM_HEADERS", "").splitlines())
    return {name.strip().title(): value.strip() for name, colon, value in lines if colon}
