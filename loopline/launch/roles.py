"""Running one long-lived role as a process."""

import asyncio
import gc
import os
import resource
import signal
import sys
import threading
import time
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Awaitable, Callable
from contextlib import suppress

import structlog
import uvloop

from loopline.launch.supervisor import CLOSING_SECONDS
from loopline_core.configuration import load_settings
from loopline_core.logs import configure_logs
from loopline_core.settings import Settings
from loopline_core.settings.fields import SettingsError
from loopline_core.store import Store, StoreUnavailable, open_store
from loopline_core.store.connection import failover
from loopline_core.store.connection.embedded import running_store, store_folder
from loopline_core.store.health import durability_warnings

log = structlog.get_logger()

# The most that macOS grants.
MAX_OPEN_FILES = 10_240


def add_role_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--lifeline", type=int, help=SUPPRESS)


def run_role(serve: Callable[[Settings, asyncio.Event], Awaitable[None]], lifeline: int | None) -> None:
    """Serve until SIGTERM, SIGINT or the end of the supervisor's pipe, which begin a graceful stop."""
    settings = load_settings()
    configure_logs(settings)
    _allow_many_sockets()
    # With the default thresholds, the collector scans every waiting run again and again.
    gc.set_threshold(100_000, 10)
    if lifeline is not None:
        os.set_inheritable(lifeline, False)
        threading.Thread(target=_stop_when_orphaned, args=(lifeline, settings), daemon=True).start()

    async def main() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with running_store(settings):
            if lifeline is None:
                await describe_store(settings)
            await serve(settings, stop)

    try:
        uvloop.run(main())
    except StoreUnavailable as error:
        sys.exit(f"loopline: The store went away during start-up ({error}).")
    except SettingsError as error:
        # `up` has reached this store before, so it is down, not mistyped, and `up` should try again.
        if lifeline is not None and isinstance(error.__cause__, StoreUnavailable):
            sys.exit(f"loopline: {error}")
        raise


async def describe_store(settings: Settings) -> None:
    """Log where the embedded store is, or how an outside one may lose data."""
    async with open_store(settings) as store:
        await warn_unless_durable(store)
    if not settings.redis_url:
        log.info("store_embedded", folder=str(store_folder(settings)))


async def warn_unless_durable(store: Store) -> None:
    if store.settings.redis_url:
        with suppress(StoreUnavailable):
            for warning in await durability_warnings(store):
                log.warning("store_not_durable", advice=warning)
        for finding in await failover.findings(store.settings):
            if finding.level != "ok":
                log.warning("failover_at_risk", advice=finding.text)


def _allow_many_sockets() -> None:
    """Each run holds one, and the usual soft limit is 1,024, or 256 on macOS."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, MAX_OPEN_FILES)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _stop_when_orphaned(lifeline: int, settings: Settings) -> None:
    """A thread, so that it works even if a tool has blocked the event loop."""
    os.read(lifeline, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(settings.shutdown_grace + CLOSING_SECONDS)
    os.killpg(os.getpid(), signal.SIGKILL)
