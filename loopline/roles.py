"""Running one long-lived role as a process."""

import asyncio
import signal
from collections.abc import Awaitable, Callable

import uvloop

from loopline_core.logs import configure_logs
from loopline_core.settings import Settings, load_settings


def run_role(serve: Callable[[Settings, asyncio.Event], Awaitable[None]]) -> None:
    """Serve until SIGTERM or SIGINT, which begin a graceful stop."""
    settings = load_settings()
    configure_logs(settings)

    async def main() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await serve(settings, stop)

    uvloop.run(main())
