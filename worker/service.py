"""`loopline worker`."""

import asyncio

from loopline_core.settings import Settings
from worker.rq_worker import ConcurrentWorker
from worker.runtime import open_runtime


async def serve(settings: Settings, stop: asyncio.Event) -> None:
    async with open_runtime(settings) as runtime:
        await ConcurrentWorker(runtime).serve(stop)
