"""Work on untrusted files, in a process of its own.

A thread cannot be stopped, and a regular expression or a hostile PDF can hold the interpreter for long enough
to lose every lease. It also keeps the parsers' memory out of the worker.
"""

import asyncio
import os
import pickle
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from worker.workspace.folders import FileProblem

T = TypeVar("T")

MOST_AT_ONCE = 4
INHERITED = ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "HOME", "LANG", "LC_ALL")


class Apart:
    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(MOST_AT_ONCE)

    async def call(self, seconds: float, function: Callable[..., T], *arguments: Any) -> T:
        """Call a module-level function, and return or raise what it does."""
        async with self._slots:
            # -P keeps a worker.py in the current folder from shadowing this package.
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "worker.workspace.apart_main", str(seconds)),
                env={name: os.environ[name] for name in INHERITED if name in os.environ},
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
                start_new_session=True,
            )
            try:
                answer, _ = await process.communicate(pickle.dumps((function, arguments)))
            finally:
                with suppress(ProcessLookupError):
                    process.kill()
                await process.wait()
        if process.returncode == -signal.SIGALRM:
            raise FileProblem(f"reading took more than {seconds:g} s")
        if process.returncode:
            raise FileProblem(f"the reader crashed (status {process.returncode})")
        value: T
        value, error = pickle.loads(answer)
        if error:
            raise error
        return value
