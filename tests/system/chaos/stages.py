"""How the operator changes the deployment during a run: an upgrade, and then a move to webhooks."""

import asyncio
import time
from pathlib import Path

from loopline_core.store.keys import RUN_QUEUE, Key
from tests.support.model_server import call
from tests.support.releases import source_of
from tests.support.waiting import until
from tests.system.chaos.desks import rules_file
from tests.system.chaos.errands import triggers_file

RELEASE = "ccce18c"
SHARES = {"release": 1, "polling": 2, "webhooks": 2}
"""Of the faults and the time."""
TOOLS, ERRAND_TOOLS = (str(Path(__file__).with_name(name)) for name in ("tools.py", "errand_tools.py"))
STEP_SECONDS = 180


def doctor_reply(request):
    """The model's part: None unless `loopline doctor` is trying it out."""
    if "door_code" not in " ".join(request.texts("user")):
        return None
    return " ".join(request.texts("tool")) or call("door_code", colour="green")


class Stages:
    def __init__(self, cluster, telegram, slack, proxy_url, source):
        """`source` is a folder to run in place of today's code, if any."""
        self.current = None
        self.upgraded = asyncio.Event()
        self.upgraded_at = 0
        """When the release's last process ended."""
        self.may_press = asyncio.Event()
        self.may_press.set()
        self.carried_over = {}
        self.failed_steps = []
        self._cluster, self._processes = cluster, cluster.processes
        self._telegram, self._slack = telegram, slack
        self._proxy_url, self._source = proxy_url, source
        self._common = self._processes.env | telegram.env

    async def begin(self, stage):
        await self._configure(stage)
        await self._cluster.start()
        if stage != "release":
            self.upgraded.set()

    async def move_to(self, stage):
        if self.current == "release":
            return await self._upgrade(stage)
        with self._cluster.outage():
            # A bot that polls would remove the webhook, so none may be left.
            await self._cluster.stop("bot")
            await self.begin(stage)

    async def _upgrade(self, stage):
        """By the steps in docs/guides/deploying.md. Cards are left waiting, and jobs queued."""
        await self._run_step("backup")
        self.may_press.clear()
        await until(lambda: self._waiting()["cards"], STEP_SECONDS)
        with self._cluster.outage():
            await self._cluster.stop("worker")
            await until(lambda: self._waiting()["jobs"], STEP_SECONDS)
            await self._cluster.stop("bot")
            self.upgraded_at, self.carried_over = time.time(), self._waiting()
            await self.begin(stage)
        self.may_press.set()
        await self._run_step("doctor")

    def _waiting(self):
        client = self._cluster.redis.client
        return {"cards": client.zcard(Key.EXPIRIES), "jobs": client.llen(f"rq:queue:{RUN_QUEUE}")}

    async def _run_step(self, command):
        process = self._processes.start("loopline", command, LOOPLINE_HTTP_PORT=str(self._cluster.ports[0]))
        if await process.exits(STEP_SECONDS):
            self.failed_steps.append(f"{command}, in {process.log.name}")

    async def _configure(self, stage):
        folder, redis = self._processes.folder, self._cluster.redis
        if stage == "release":
            source = source_of(RELEASE, folder / "release")
            env = {"REDIS_URL": redis.plain_url, "LOOPLINE_TOOLS": TOOLS}
        else:
            (folder / "loopline.toml").write_text(f"{rules_file()}\n\n{triggers_file()}")
            source, tools = self._source, f"{TOOLS},{ERRAND_TOOLS}"
            env = {"REDIS_URL": redis.url, "LOOPLINE_TOOLS": tools, "LOOPLINE_GUARD_WRITES": "true"}
        if stage == "webhooks":
            env |= {name.upper(): value for name, value in self._slack.http_settings.items()}
            env["TELEGRAM_WEBHOOK_URL"] = f"{self._proxy_url}/telegram"
            await self._slack.outbound.move_to(f"{self._proxy_url}/slack/events")
        else:
            env |= self._slack.env
        self._processes.env = self._common | env | ({"PYTHONPATH": str(source)} if source else {})
        self.current = stage
