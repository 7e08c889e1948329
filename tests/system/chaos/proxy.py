"""The load balancer in front of the bots, which the platforms' webhooks call."""

import time
from contextlib import asynccontextmanager
from itertools import cycle

import aiohttp
from aiohttp import web

from tests.support.ports import free_port

TIMEOUT = aiohttp.ClientTimeout(total=3)
SHUNNED_SECONDS = 2


@asynccontextmanager
async def proxy_to(ports):
    """Gives its address. It takes the ports in turn, and shuns one that has just failed. It never retries."""
    turns, shunned_until = cycle(ports), dict.fromkeys(ports, 0)

    async def forward(request):
        port = next(turns)
        if shunned_until[port] > time.monotonic():
            port = next(turns)
        url, body = f"http://127.0.0.1:{port}{request.path}", await request.read()
        try:
            async with session.post(url, data=body, headers=request.headers) as answer:
                content = await answer.read()
                return web.Response(status=answer.status, body=content, content_type=answer.content_type)
        except (aiohttp.ClientError, TimeoutError):
            shunned_until[port] = time.monotonic() + SHUNNED_SECONDS
            return web.Response(status=502)

    runner, port = web.ServerRunner(web.Server(forward, access_log=None), shutdown_timeout=0.01), free_port()
    async with aiohttp.ClientSession(timeout=TIMEOUT, connector=aiohttp.TCPConnector(limit=0)) as session:
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            await runner.cleanup()
