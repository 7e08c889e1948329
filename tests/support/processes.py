"""Loopline as its users run it: real processes, set up through the environment."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.support.waiting import until

BIN = Path(sys.executable).parent


class Process:
    def __init__(self, command, env, folder, log):
        self.log = log
        with log.open("wb") as output:
            self.popen = subprocess.Popen(
                command,
                env=env,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def logged(self, event):
        """The JSON log lines of one event."""
        lines = (json.loads(line) for line in self.output.split("\n")[:-1] if line.startswith("{"))
        return [line for line in lines if line.get("event") == event]

    async def prints(self, text, seconds=90):
        await until(
            lambda: text in self.output or self.popen.poll() is not None, seconds, lambda: self.output
        )
        assert text in self.output, self.output
        return self

    def signal(self, number):
        self.popen.send_signal(number)

    async def exits(self, seconds=60):
        await until(lambda: self.popen.poll() is not None, seconds, lambda: self.output)
        return self.popen.returncode

    def kill(self):
        """`kill -9` of the process and its group."""
        if self.popen.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait()


class Processes:
    """Starts programs from the test's environment in `folder`, and kills those left at the end."""

    def __init__(self, folder, **env):
        self.folder = folder
        self.env = {
            **os.environ,
            "LOOPLINE_HOME": str(folder / "home"),
            "LOOPLINE_LEARN_FACTS": "false",
            **env,
        }
        self.started = []

    def start(self, program, *arguments, **env):
        log = self.folder / f"process-{len(self.started)}.log"
        self.started.append(Process([BIN / program, *arguments], self.env | env, self.folder, log))
        return self.started[-1]

    async def role(self, name, **env):
        """Start `loopline bot` or `loopline worker`, and wait until it is ready."""
        return await self.start("loopline", name, **env).prints(f"{name}_ready")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in self.started:
            process.kill()
