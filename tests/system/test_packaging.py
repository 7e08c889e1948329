"""The ways to install and run Loopline, other than the checkout's own environment."""

import asyncio
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.model_server import ModelServer
from tests.support.processes import Processes
from tests.support.telegram_server import TelegramServer
from tests.support.waiting import until
from tests.system.end_to_end.deployment import deployment

ROOT = Path(__file__).parents[2]
pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


async def run(*command):
    await asyncio.to_thread(subprocess.run, command, check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
async def test_an_install_outside_the_checkout_does_the_main_job(tmp_path, source):
    await run(sys.executable, "-m", "venv", tmp_path / "venv")
    pip, target = tmp_path / "venv/bin/pip", f"git+{ROOT.as_uri()}"
    if source == "wheel":
        await run(pip, "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        (target,) = tmp_path.glob("*.whl")
    await run(pip, "install", "--quiet", "--no-compile", target)
    async with ModelServer() as model:
        with Processes(tmp_path, **model.env) as processes:
            ask = processes.start(tmp_path / "venv/bin/loopline", "ask", "hello")
            assert await ask.exits(180) == 0, ask.output
    assert ask.output.endswith("echo: hello\n")

    async with deployment(tmp_path, REDIS_URL="") as live:
        await live.processes.start(tmp_path / "venv/bin/loopline", "up").prints("worker_ready")
        chat = live.new_chat()
        assert await chat.ask("the old topic") == "echo: the old topic"
        chat.press(await live.card_for(chat, "web"), "Approve")
        assert (await chat.next_message()).text == "result: restarted web"
        chat.press(await live.card_for(chat, "db"), "Deny")
        assert (await chat.next_message()).text.startswith("result: Not run. Denied")
        assert (live.restarts("web"), live.restarts("db")) == (1, 0)
        assert "new conversation" in await chat.ask("/reset")
        assert await chat.ask("hello") == "echo: hello"
        assert "old topic" not in str(live.model.requests[-1].messages)
        live.processes.started[0].signal(signal.SIGTERM)
        assert await live.processes.started[0].exits() == 0


async def test_the_procfile_runs_under_honcho(tmp_path):
    async with ModelServer() as model, TelegramServer() as telegram:
        with Processes(tmp_path, **model.env, **telegram.env, LOOPLINE_OWNERS="telegram:1") as processes:
            processes.env["PATH"] = f"{Path(sys.executable).parent}:{processes.env['PATH']}"
            honcho = processes.start("honcho", "-d", tmp_path, "-f", ROOT / "Procfile", "start")
            try:
                chat = telegram.private(1)
                chat.say("hello")
                await until(lambda: "echo: hello" in chat.texts, 120, lambda: honcho.output)
            finally:
                honcho.signal(signal.SIGTERM)
                await honcho.exits()
