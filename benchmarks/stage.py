"""One subject's real processes, between a simulated Telegram and a scripted model, seen from outside."""

import asyncio
import os
import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import psutil

from benchmarks import langgraph, nanobot
from loopline.features.memory.extraction import PROMPT as EXTRACTION_PROMPT
from tests.support import model_wire, telegram_rules
from tests.support.model_server import ModelServer, Reply, Request, call
from tests.support.processes import BIN, Process
from tests.support.telegram_server import TelegramServer
from tests.support.waiting import until

OWNER = 1
QUESTION, ANSWER = re.compile(r"hi q(\d+)"), re.compile(r"Hello a(\d+)!")
GIVE_UP_SECONDS = 300
PROGRAMS = Path(__file__).with_name("programs")
READ_CHARS = 4000

# The tests check transcripts. Here that would time the simulator, on the cores that the subject needs.
model_wire._check_transcript = lambda messages: None
telegram_rules.METHODS.add("setmessagereaction")


class Telegram(TelegramServer):
    """Reports edits too, and takes the reactions that nanobot sends."""

    def _setmessagereaction(self, given: dict[str, Any]) -> bool:
        return True

    def _editmessagetext(self, given: dict[str, Any]) -> Any:
        edited = super()._editmessagetext(given)
        self.on_message(self._own_message(given, "edit"))
        return edited


class Stage:
    def __init__(self, telegram: Telegram, model: ModelServer, folder: Path) -> None:
        self.telegram, self.model, self.folder = telegram, model, folder
        self.request_bytes = 0
        self.streamed_tokens = 0
        self.reads = 0
        """How many pages the model reads, one a round, before it answers."""
        self.latest = ""
        """The number of the latest question."""
        self._numbers = count(1000)
        self._waiting: dict[str, asyncio.Future[float]] = {}
        telegram.on_message, model.otherwise = self._shown, self._reply

    def ask(self, chat_id: int | None = None) -> asyncio.Future[float]:
        """Say hi, by default in a new chat. Gives the time at which the whole answer reached Telegram."""
        number = next(self._numbers)
        self.latest = str(number)
        answered = self._waiting[self.latest] = asyncio.get_running_loop().create_future()
        self.telegram.private(chat_id or number).say(f"hi q{number}")
        return answered

    async def seconds_for(self, chat_ids: Sequence[int | None]) -> float:
        """From saying hi in all these chats at once until the last has its answer."""
        began = time.monotonic()
        answers = [self.ask(chat_id) for chat_id in chat_ids]
        _, unanswered = await asyncio.wait(answers, timeout=GIVE_UP_SECONDS)
        if unanswered:
            raise TimeoutError(f"{len(unanswered)} of {len(answers)} had no answer in {GIVE_UP_SECONDS} s")
        return max(answer.result() for answer in answers) - began

    def _reply(self, request: Request) -> Reply:
        if request.system.startswith(EXTRACTION_PROMPT):
            return Reply("{}")
        self.request_bytes = request.size
        number = (QUESTION.findall(request.texts("user")[-1]) or ["0"])[-1]
        text = f"Hello a{number}!"
        if self.reads:
            # A subject whose tool fails gets no answer, so it cannot look fast.
            pages = sum(len(result) >= READ_CHARS for result in request.texts("tool"))
            if pages < self.reads:
                return Reply(calls=[call("read_page", number=int(number) * self.reads + pages)])
        if self.streamed_tokens:
            return Reply("tok " * self.streamed_tokens + text, chunk_chars=4, chunk_delay=0.001)
        return Reply(text)

    def _shown(self, message: Any) -> None:
        found = ANSWER.search(message.file.data.decode() if message.file else message.text)
        if found and found[1] in self._waiting:
            self._waiting.pop(found[1]).set_result(time.monotonic())


def cpu_seconds() -> Counter[str]:
    """Of every process below this one, by program."""
    used: Counter[str] = Counter()
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error, OSError):
            # The scheduler's own count is in nanoseconds, where the usual one has ticks of 10 ms.
            threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
            used[_part(process)] += sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9
    return used


def memory_mb() -> float:
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6


def _part(process: psutil.Process) -> str:
    if process.status() == psutil.STATUS_ZOMBIE:
        return "other"
    if process.name().endswith("-server"):
        return "store"
    return next((role for role in ("bot", "worker") if role in process.cmdline()), "other")


def _command(subject: str, folder: Path, env: dict[str, str]) -> tuple[list[str], dict[str, str]]:
    if subject == "nanobot":
        return nanobot.configure(folder, env)
    if subject == "langgraph":
        return [str(langgraph.PYTHON), str(PROGRAMS / "graph.py")], {}
    if subject == "relay":
        return [sys.executable, str(PROGRAMS / "relay.py")], {}
    return [str(BIN / "loopline"), "up"], {
        "LOOPLINE_HOME": str(folder),
        "LOOPLINE_OWNERS": f"telegram:{OWNER}",
        "LOOPLINE_ALLOWED_USERS": "telegram:*",
        "LOOPLINE_TELEGRAM_RATE": "0",
        "LOOPLINE_CONCURRENCY": "1000",
    }


@asynccontextmanager
async def staged(
    subject: str,
    checkout: Path | None = None,
    *,
    port: int | None = None,
    config: str = "",
    tools: bool = False,
) -> AsyncIterator[Stage]:
    """Start a subject afresh, and wait for one answer. `checkout` holds another version of Loopline."""
    with tempfile.TemporaryDirectory(prefix="loopline-bench-") as name:
        async with Telegram(record=False) as telegram, ModelServer(record=False) as model:
            folder = Path(name)
            env = {key: os.environ[key] for key in ("PATH", "HOME", "XDG_CACHE_HOME") if key in os.environ}
            env |= telegram.env | model.env | ({"PYTHONPATH": str(checkout.resolve())} if checkout else {})
            env |= {"LOOPLINE_HTTP_PORT": str(port)} if port else {}
            env |= {"LOOPLINE_TOOLS": str(PROGRAMS / "loopline_tools.py")} if tools else {}
            if config:
                (folder / "loopline.toml").write_text(config)
            command, extra = _command(subject, folder, env)
            process = Process(command, env | extra, folder, folder / "output.log")
            try:
                await until(lambda: telegram.counts["getUpdates"] or process.popen.poll() is not None, 120)
                if process.popen.poll() is not None:
                    raise RuntimeError(f"it did not start: {process.output[-500:]}")
                stage = Stage(telegram, model, folder)
                await stage.seconds_for([None])
                yield stage
            finally:
                descendants = psutil.Process().children(recursive=True)
                for descendant in descendants:
                    with suppress(psutil.Error):
                        descendant.kill()
                process.kill()
                psutil.wait_procs(descendants, timeout=10)
