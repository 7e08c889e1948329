"""Joining a running system, and starting whatever part of it is missing."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from loopline.launch.supervisor import BAD_SETTING, CLOSING_SECONDS, POLL_SECONDS, Child
from loopline_core.file_locks import can_lock, try_lock
from loopline_core.settings import Settings
from loopline_core.settings.fields import SettingsError
from loopline_core.store import Store, StoreUnavailable, open_store, presence
from loopline_core.store.connection.embedded import MAX_LOG_BYTES, private_folder, running_store, store_url
from loopline_core.store.connection.pipe import REPLY_SECONDS
from loopline_core.tasks import in_background

MAX_FAILED_STARTS = 3
WATCH_SECONDS = 0.5


@asynccontextmanager
async def joined_store(settings: Settings, *, wait_for_replicas: bool = True) -> AsyncIterator[Store]:
    """An open store. The embedded one is started if need be, and stops after its last user has left.

    An earlier release may still be serving it, so upgrading its format is left to bots and workers.
    """
    async with (
        running_store(settings),
        open_store(
            settings, upgrade=False, wait_for_replicas=wait_for_replicas, patience=REPLY_SECONDS
        ) as store,
    ):
        yield store


@asynccontextmanager
async def joined_system(
    settings: Settings, on_progress: Callable[[str], None] = lambda line: None
) -> AsyncIterator[Store]:
    """An open store that has a worker. Whenever there is none, one is started for the rest of the block.

    That worker reads its settings as any command does, from the environment and the current folder.
    `on_progress` gets what it prints as it starts, such as a model's download.
    """
    async with joined_store(settings) as store:
        with ExitStack() as files:
            standby = _Standby(store, files)
            try:
                while not await standby.tend():
                    if line := standby.last_printed():
                        on_progress(line)
                    await asyncio.sleep(POLL_SECONDS / 2)
                async with in_background(standby.tend_forever()):
                    yield store
            finally:
                await standby.stop()


def lock_path(settings: Settings, name: str) -> Path:
    """A lock among the processes that share both a home and a store."""
    store = hashlib.sha256(store_url(settings).encode()).hexdigest()[:12]
    return private_folder(settings.home / "run") / f"{name}-{store}.lock"


async def stop_child(child: Child, grace: float) -> None:
    child.terminate()
    give_up = time.monotonic() + grace + CLOSING_SECONDS
    try:
        while child.pid and child.reap() is None and time.monotonic() < give_up:
            await asyncio.sleep(0.02)
    finally:
        child.kill()


class _Standby:
    """Runs a worker when no other is there, as when the `chat` that had started one has ended."""

    def __init__(self, store: Store, files: ExitStack) -> None:
        self._store = store
        self._files = files
        self._log = private_folder(store.settings.home / "run") / "worker.log"
        self._log_start = 0
        self._child: Child | None = None

    async def tend(self) -> bool:
        """Returns whether a worker is ready."""
        if self._child:
            self._check(self._child, self._child.tend())
        with suppress(StoreUnavailable):
            if await presence.any_worker(self._store):
                return True
            self._child = self._child or self._start_worker()
        return False

    async def tend_forever(self) -> None:
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            await self.tend()

    async def stop(self) -> None:
        if self._child:
            await stop_child(self._child, self._store.settings.shutdown_grace)

    def last_printed(self) -> str:
        """The worker's latest line that is not a log record."""
        if self._child is None:
            return ""
        with self._log.open("rb") as log:
            log.seek(max(self._log_start, self._log.stat().st_size - 20_000))
            lines = log.read().decode(errors="replace").splitlines()
        return next((line for line in reversed(lines) if line.strip() and not line.startswith("{")), "")

    def _start_worker(self) -> Child | None:
        settings = self._store.settings
        # `up`, or another standby, is already starting a worker.
        if not can_lock(lock_path(settings, "up"), shared=True):
            return None
        if (lock := try_lock(lock_path(settings, "standby"))) is None:
            return None
        self._files.enter_context(lock)
        output = self._files.enter_context(self._log.open("ab"))
        if output.tell() > MAX_LOG_BYTES:
            output.truncate(0)
        self._log_start = self._log.stat().st_size
        child = Child("worker", output=output)
        child.tend()
        return child

    def _check(self, child: Child, status: int | None) -> None:
        if status == BAD_SETTING:
            raise SettingsError(self.last_printed().removeprefix("loopline: "))
        if status is not None and status > 0 and child.quick_deaths >= MAX_FAILED_STARTS:
            raise SettingsError(f"The worker keeps failing ({self.last_printed()}): see {self._log}.")
