"""Taking jobs from RQ's queues, and the sweeper, which queues lost jobs again."""

import asyncio
from typing import NamedTuple

from loopline_core.store import trail
from loopline_core.store.client import Store
from loopline_core.store.keys import BACKGROUND_QUEUE, RUN_QUEUE, Key
from loopline_core.store.lookout import until_due
from loopline_core.store.scripts import Script
from loopline_core.tasks import in_background

TAKE_JOBS = Script("take_jobs")
SWEEP = Script("sweep")

MAX_SWEEPS_PER_LEASE = 10
SWEEP_BATCH = 200
TRIM_EVERY_SECONDS = 60
WAIT_SECONDS = 0.5


class QueuedJob(NamedTuple):
    id: str
    data: bytes
    background: bool


async def take_jobs(store: Store, slots: int, background_slots: int, *, wait: bool) -> list[QueuedJob]:
    """Pop up to `slots` jobs. Waiting blocks the connection, so use one of its own."""
    if wait:
        # Moving the head onto itself waits for a job without taking it, and the script follows at once.
        queue = f"rq:queue:{RUN_QUEUE}"
        store.send(("BLMOVE", queue, queue, "LEFT", "LEFT", WAIT_SECONDS))
    jobs = await store.run(TAKE_JOBS, binary=True, slots=slots, background_slots=background_slots)
    return [
        QueuedJob(job_id.decode(), data, queue.decode() == BACKGROUND_QUEUE) for queue, job_id, data in jobs
    ]


async def until_queued(store: Store, unless: asyncio.Event) -> None:
    await until_due(store, f"rq:queue:{RUN_QUEUE}", f"rq:queue:{BACKGROUND_QUEUE}", unless=unless)


async def sweep_forever(store: Store) -> None:
    async with in_background(_trim_forever(store)):
        while True:
            if await store.run_retrying(SWEEP, limit=SWEEP_BATCH):
                await asyncio.sleep(0.01)
            else:
                await asyncio.sleep(store.settings.lease_seconds / MAX_SWEEPS_PER_LEASE)
                await until_due(store, Key.DUE, Key.EXPIRIES, Key.DEADLINES, Key.TIMERS)


async def _trim_forever(store: Store) -> None:
    while True:
        more = await trail.trim(store)
        await asyncio.sleep(0.1 if more else TRIM_EVERY_SECONDS)
