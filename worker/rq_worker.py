"""An RQ worker whose jobs are tasks on one event loop.

Runs mostly wait on the network, and RQ's own workers run one job at a time. This one keeps RQ's queues,
job format and worker registry, and leaves out its record of each job, which costs about 70 commands and
which Loopline never reads. RQ's internals are touched here, and in `rq.lua`, `take_jobs.lua` and `beat.lua`.
"""

import asyncio
import os
import socket
from contextlib import suppress

import redis
import structlog
from rq.job import Job
from rq.serializers import JSONSerializer
from rq.utils import now
from rq.worker import SimpleWorker
from rq.worker_registration import REDIS_WORKER_KEYS, WORKERS_BY_QUEUE_KEY

from loopline_core.store import StoreUnavailable
from loopline_core.store.health import overfilling_on
from loopline_core.store.keys import BACKGROUND_QUEUE, RUN_QUEUE
from loopline_core.store.queue import QueuedJob, sweep_forever, take_jobs, until_queued
from loopline_core.store.scripts import Script
from loopline_core.tasks import Tasks, in_background
from worker.jobs import Jobs
from worker.runtime import Runtime

log = structlog.get_logger()

HEARTBEAT_SECONDS = 5
# Small batches let leases, replies and other workers in between.
MAX_JOBS_AT_ONCE = 64

BEAT = Script("beat")
QUEUES = [RUN_QUEUE, BACKGROUND_QUEUE]
REGISTRIES = [REDIS_WORKER_KEYS, *(WORKERS_BY_QUEUE_KEY % queue for queue in QUEUES)]


class ConcurrentWorker(SimpleWorker):
    def __init__(self, runtime: Runtime) -> None:
        # RQ's objects want a client. This one leads nowhere: commands go through the store, which fails over.
        unused = redis.Redis(unix_socket_path=os.devnull)
        super().__init__(QUEUES, connection=unused, serializer=JSONSerializer, prepare_for_work=False)
        self.hostname, self.pid, self.birth_date = socket.gethostname(), os.getpid(), now()
        self._runtime = runtime
        self._jobs = Jobs(runtime)
        self._running = Tasks()
        self._background: set[asyncio.Task[None]] = set()

    async def serve(self, stop: asyncio.Event) -> None:
        """Work until `stop` is set, then hand every run over."""
        await self._beat()
        log.info("worker_ready", name=self.name, concurrency=self._runtime.settings.concurrency)
        store = self._runtime.store
        try:
            async with overfilling_on(stop, store), in_background(sweep_forever(store), self._beat_forever()):
                async with in_background(self._drain_on(stop)):
                    await self._take_jobs_until(stop)
                await self._hand_over()
        finally:
            await self._running.cancel()
            for registry in REGISTRIES:
                store.send(("SREM", registry, self.key))
            with suppress(StoreUnavailable):
                await store.call_once("DEL", self.key)

    async def _take_jobs_until(self, stop: asyncio.Event) -> None:
        concurrency = self._runtime.settings.concurrency
        wait = True
        async with self._runtime.store.own_connection() as waiting:
            while not stop.is_set():
                slots = min(await self._running.free_slots(concurrency, unless=stop), MAX_JOBS_AT_ONCE)
                if stop.is_set():
                    return
                background_slots = max(concurrency // 4, 1) - len(self._background)
                try:
                    jobs = await take_jobs(waiting, slots, background_slots, wait=wait)
                except StoreUnavailable:
                    continue
                for job in jobs:
                    task = self._running.start(self._perform(job))
                    if job.background:
                        self._background.add(task)
                        task.add_done_callback(self._background.discard)
                if idle := wait and not jobs:
                    await until_queued(self._runtime.store, unless=stop)
                # Waiting watches the run queue alone, so do not wait while background jobs may be coming.
                wait = not (idle or any(job.background for job in jobs))

    async def _perform(self, queued: QueuedJob) -> None:
        job = Job(queued.id, connection=self.connection, serializer=JSONSerializer)
        job.restore({b"data": queued.data})
        known = {"worker.jobs.advance": self._jobs.advance, "worker.jobs.background": self._jobs.background}
        try:
            await known[job.func_name or ""](*job.args)
        except Exception:
            self.failed_job_count += 1
            raise
        self.successful_job_count += 1

    async def _drain_on(self, stop: asyncio.Event) -> None:
        await stop.wait()
        self._jobs.drain()

    async def _hand_over(self) -> None:
        self._jobs.drain()
        for task in self._background:
            task.cancel()
        await self._running.wait(self._runtime.settings.shutdown_grace)
        self._jobs.cut_off()
        await self._running.wait(2)

    async def _beat_forever(self) -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            self._jobs.transcripts.trim()
            await self._beat()

    async def _beat(self) -> None:
        """Keep this worker in `rq info` and `loopline status`."""
        self.last_heartbeat = now()
        record = self.serialize() | {
            "state": "busy" if self._running else "idle",
            "running": len(self._running),
            "successful_job_count": self.successful_job_count,
            "failed_job_count": self.failed_job_count,
        }
        fields = [part for field in record.items() if field[1] is not None for part in field]
        with suppress(StoreUnavailable):
            await self._runtime.store.run(
                BEAT, key=self.key, fields=fields, seconds=HEARTBEAT_SECONDS * 4, registries=REGISTRIES
            )
