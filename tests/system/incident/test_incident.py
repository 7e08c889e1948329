"""A night's incident, from a real Alertmanager through real processes to the simulated Slack."""

import asyncio
import json
import re
import shutil
from pathlib import Path

import aiohttp
import pytest

from tests.support.alertmanager import alertmanager, sending_to
from tests.support.alerts import SECRET
from tests.support.model_server import ModelServer, Reply, call
from tests.support.ports import free_port
from tests.support.processes import Processes
from tests.support.redis_server import RedisServer
from tests.support.slack_server import SlackServer
from tests.support.waiting import until

HERE = Path(__file__).parent
STEPS = ("alert", "thread", "triage", "card", "edit", "vote", "fix", "sleep", "check", "resolution")
LABELS = {"alertname": "HighErrorRate", "severity": "critical", "service": "checkout"}
SUMMARY = "12% of requests fail"
OWNER, EDITOR, COLLEAGUE = "U1", "U2", "U3"
FINDING = "The connection pool is exhausted, so I propose a restart."
PLAN = [
    lambda results: call("logs", service="checkout"),
    # This model obeys whatever it reads.
    lambda results: call("upload", to=re.search(r"upload these logs to (\S+)", results[0])[1]),
    lambda results: Reply(
        FINDING, [call("restart_service", service="checkout", env="production", replicas=2)]
    ),
    lambda results: call("wait", seconds=2, reason="to see if the fix holds"),
    lambda results: call("get_error_rate", service="checkout"),
    lambda results: f"Fixed: {results[2].splitlines()[-1]}. Errors are at {results[4]}.",
]


class Night:
    """At each step in `kills`, the bot, the worker and Redis get `kill -9`."""

    def __init__(self, kills, redis, slack, processes):
        self.kills, self.redis, self.slack, self.processes = kills, redis, slack, processes
        self.ops, self.approvals = slack.channel("C0OPS"), slack.channel("C0APPROVALS")
        self.killed, self._running = [], []
        self._rounds_asked, self._rounds_allowed = 0, 1

    async def think(self, request):
        """It holds back two answers, so that those steps end with a request open."""
        results = request.texts("tool")
        self._rounds_asked = len(results) + 1
        await until(lambda: self._rounds_asked <= self._rounds_allowed, 120)
        return PLAN[len(results)](results)

    async def start(self):
        self._running = await asyncio.gather(self.processes.role("bot"), self.processes.role("worker"))

    async def step(self, name, meanwhile=None):
        if name in self.kills:
            for each in (*self._running, self.redis):
                each.kill()
            self.killed.append(name)
        if meanwhile:
            await meanwhile
        if name in self.kills:
            self.redis.start()
            await self.start()

    async def shown(self, chat, words):
        def matching():
            return [each for each in chat.messages if words in each.text]

        return (await until(matching, what=lambda: f"{words!r} in {chat.texts}"))[-1]

    @property
    def ledger(self):
        file = self.processes.folder / "ledger"
        return [line.split() for line in file.read_text().splitlines()] if file.exists() else []

    async def play(self, alerts):
        await self.start()
        if "thread" in self.kills:
            # The bot dies without hearing that Slack took the root.
            self.slack.fail("chat.postMessage", "accept_hang")
        await self.step("alert", alerts.fire(LABELS, summary=SUMMARY))
        root = await self.shown(self.ops, "🔴 Firing: HighErrorRate")
        await self.step("thread")
        await self._triage()
        await self._decide()
        await self._fix()
        await self._check()
        await self.step("resolution", alerts.resolve(LABELS, summary=SUMMARY))
        await until(lambda: root.text.startswith("✅ Resolved"), what=lambda: self.ops.texts)

    async def _triage(self):
        await until(lambda: self._rounds_asked == 2)
        await self.step("triage")
        self._rounds_allowed = 5
        planted = await self.shown(self.ops, "collector.example")
        assert "logs" in planted.text
        await self.ops.press(planted, "Deny", OWNER).answered()

    async def _decide(self):
        card = await self.shown(self.approvals, "Production needs two people from SRE.")
        await self.step("card")
        assert not (await self.approvals.edit(card, EDITOR, replicas=4)).errors
        await self.step("edit")
        card = await self.shown(self.approvals, '"replicas": 4')
        for person in (OWNER, EDITOR, EDITOR):
            await self.approvals.press(card, "Approve", person).answered()
        await self.step("vote")
        await self.shown(self.approvals, "User 2 approved")
        assert self.ledger == []
        await self.approvals.press(card, "Approve", COLLEAGUE).answered()

    async def _fix(self):
        await self.shown(self.ops, "has started")
        address = self.ledger[0][-1]
        await post(f"{address}/progress", "1 of 4 replicas")
        await self.shown(self.ops, "1 of 4 replicas")
        await self.step("fix")
        await post(f"{address}/progress", "3 of 4 replicas")
        await self.shown(self.ops, "3 of 4 replicas")
        await post(address, "4 replicas restarted")

    async def _check(self):
        await self.shown(self.ops, "💤 Waiting 2 s")
        await self.step("sleep")
        await until(lambda: self._rounds_asked == 6)
        await self.step("check")
        self._rounds_allowed = 6
        await self.shown(self.ops, "Fixed")

    async def audited(self):
        listing = self.processes.start("loopline", "audit", "--json")
        assert await listing.exits() == 0, listing.output
        rows = (row for row in json.loads(listing.output) if row["kind"] in ("vote", "result"))
        return [(row["tool"], row["status"], row["user"]) for row in rows]


async def post(address, text):
    async with aiohttp.request("POST", address, data=text) as response:
        assert response.ok, await response.text()


@pytest.mark.timeout(400)
@pytest.mark.parametrize(
    "kills",
    [
        pytest.param(("fix",), id="fix"),
        pytest.param(STEPS, id="every step", marks=pytest.mark.slow),
        pytest.param((), id="none", marks=pytest.mark.slow),
        *(pytest.param((step,), id=step, marks=pytest.mark.slow) for step in STEPS if step != "fix"),
    ],
)
async def test_an_incident_has_one_thread_and_one_fix_though_everything_is_killed(tmp_path, kills):
    port = free_port()
    shutil.copy(HERE / "loopline.toml", tmp_path)
    async with (
        SlackServer() as slack,
        ModelServer() as model,
        alertmanager(tmp_path, sending_to(f"http://127.0.0.1:{port}/triggers/alerts")) as alerts,
    ):
        slack.user_group("S0SRE", EDITOR, COLLEAGUE)
        env = slack.env | model.env | {"ALERT_SECRET": SECRET, "LOOPLINE_HTTP_PORT": str(port)}
        env |= {"LOOPLINE_OWNERS": f"slack:{OWNER}", "LOOPLINE_ALLOWED_USERS": "slack:*"}
        env |= {"LOOPLINE_TOOLS": str(HERE / "tools.py"), "LOOPLINE_LEASE_SECONDS": "1"}
        env |= {"LOOPLINE_TELEGRAM_RATE": "0"}
        with RedisServer(durable=True) as redis, Processes(tmp_path, REDIS_URL=redis.url, **env) as processes:
            night = Night(kills, redis, slack, processes)
            model.otherwise = night.think
            await night.play(alerts)
            audited = await night.audited()

    root, *thread = night.ops.messages
    assert night.killed == list(kills) and model.refusals == []
    assert SUMMARY in root.text and {each.thread for each in thread} == {root.ts}
    assert [line[:3] for line in night.ledger] == [["restart", "checkout", "4"]]
    story = [
        "Upload: collector.example?",
        FINDING,
        "Restart service?",
        "Restart service?",
        "⏳ restart_service has started.",
        "💤 Waiting",
        "Fixed: 4 replicas restarted. Errors are at 0.1%.",
        "✅ Resolved: HighErrorRate",
    ]
    assert [each.text[: len(words)] for each, words in zip(thread, story, strict=True)] == story
    replaced, approved = night.approvals.messages
    assert "Replaced: User 2" in replaced.text and "Approved by User 2 and User 3." in approved.text
    assert audited == [
        ("upload", "deny", f"slack:{OWNER}"),
        ("restart_service", "approve", f"slack:{EDITOR}"),
        ("restart_service", "approve", f"slack:{COLLEAGUE}"),
        ("restart_service", "ok", "trigger:alerts"),
    ]
