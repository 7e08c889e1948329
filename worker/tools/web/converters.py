"""Processes that turn downloads into text.

A stranger's page can keep a parser busy for minutes. On a thread that could not be stopped, and would starve
the loop that renews leases. A process can be killed, and gives the parsers' memory back once idle.
"""

from __future__ import annotations

import asyncio
import json
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from worker.tool import ToolError

if TYPE_CHECKING:
    from worker.tools.web.fetching import Download

MOST_PROCESSES = 2
IDLE_SECONDS = 120
LONGEST_ANSWER = 256 << 20


class Converters:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._slots = asyncio.Semaphore(MOST_PROCESSES)
        self._idle: dict[Process, asyncio.TimerHandle] = {}

    async def text_of(self, page: Download) -> str:
        async with self._slots:
            process = await self._take()
            try:
                async with asyncio.timeout(self._seconds):
                    answer = await _ask(process, page)
            except BaseException as error:
                self._end(process)
                await process.wait()
                if isinstance(error, TimeoutError):
                    raise ToolError(f"the page could not be read within {self._seconds:g} s") from None
                if isinstance(error, ValueError | OSError):
                    raise ToolError("the page cannot be read: its parser failed") from None
                raise
            self._idle[process] = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._end, process)
        if "problem" in answer:
            raise ToolError(f"the page ({page.media_type}) cannot be read: {answer['problem']}")
        return answer["text"]

    async def close(self) -> None:
        for process in list(self._idle):
            self._end(process)
            await process.wait()

    async def _take(self) -> Process:
        while self._idle:
            process, timer = self._idle.popitem()
            timer.cancel()
            if process.returncode is None:
                return process
        # By its path, which spares it the worker's imports. With -P its neighbours shadow no library.
        command = (sys.executable, "-P", Path(__file__).with_name("conversion.py"), str(self._seconds))
        return await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, limit=LONGEST_ANSWER, start_new_session=True
        )

    def _end(self, process: Process) -> None:
        if timer := self._idle.pop(process, None):
            timer.cancel()
        with suppress(ProcessLookupError):
            process.kill()


async def _ask(process: Process, page: Download) -> dict[str, str]:
    assert process.stdin and process.stdout
    job = {"size": len(page.body), "url": page.url, "media_type": page.media_type, "charset": page.charset}
    process.stdin.write(json.dumps(job).encode() + b"\n" + page.body)
    await process.stdin.drain()
    answer: dict[str, str] = json.loads(await process.stdout.readline())
    return answer
