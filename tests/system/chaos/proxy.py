"""The load balancer in front of the bots, which the platforms' webhooks call."""

from contextlib import asynccontextmanager
from itertools import cycle

import aiohttp
from aiohttp import web

from tests.support.ports import free_port

TIMEOUT = aiohttp.ClientTimeout(total=3)


@asynccontextmanager
async def proxy_to(ports):
    """Gives its address. It takes the ports in turn, and has no health check: the platform must try again."""
    turns = cycle(ports)

    async def forward(request):
        url, body = f"http://127.0.0.1:{next(turns)}{request.path}", await request.read()
        try:
            async with session.post(url, data=body, headers=request.headers) as answer:
                content = await answer.read()
                return web.Response(status=answer.status, body=content, content_type=answer.content_type)
        except (aiohttp.ClientError, TimeoutError):
            return web.Response(status=502)

    runner, port = web.ServerRunner(web.Server(forward, access_log=None), shutdown_timeout=0.01), free_port()
    async with aiohttp.ClientSession(timeout=TIMEOUT, connector=aiohttp.TCPConnector(limit=0)) as session:
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            await runner.cleanup()
