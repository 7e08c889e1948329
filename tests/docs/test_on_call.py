"""The on-call page, with its own files and commands, real processes and a real Alertmanager."""

import re
from pathlib import Path

import pytest
import yaml

from tests.support.alertmanager import alertmanager
from tests.support.doctor import capable
from tests.support.model_server import ModelServer, call
from tests.support.ports import free_port
from tests.support.processes import BIN, Processes
from tests.support.slack_server import SlackServer
from tests.support.waiting import until

PAGE = (Path(__file__).parents[2] / "docs/guides/on-call.md").read_text()
LABELS = {"alertname": "HighErrorRate", "severity": "critical"}
STEPS = (
    call("logs", service="checkout"),
    call("roll_back", service="checkout", version="2.0", env="production"),
    call("wait", seconds=1200, reason="to see if the fix holds"),
    call("error_rate", service="checkout"),
    "The fix holds.",
)


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


async def typed(processes, lines):
    shell = processes.start("/bin/sh", "-ec", lines, PATH=f"{BIN}:{processes.env['PATH']}")
    assert await shell.exits(120) == 0, shell.output
    return shell.output


async def shown(chat, words):
    def matching():
        return [each for each in chat.messages if words in each.text]

    return (await until(matching, 60, lambda: f"{words!r} in {chat.texts}"))[-1]


@pytest.mark.slow
@pytest.mark.timeout(400)
async def test_the_page_leads_from_an_alert_to_the_audit_trail(tmp_path, redis_server):
    port, (checks, next_morning) = str(free_port()), blocks("sh")
    (tmp_path / "ops.py").write_text(blocks("python")[0])
    (tmp_path / "loopline.toml").write_text(blocks("toml")[0].replace("8080", port))
    config = yaml.safe_load(blocks("yaml")[0].replace("8080", port).replace("/etc/alertmanager/", ""))
    config["route"] |= {"group_wait": "0s", "group_interval": "1s"}
    async with SlackServer() as slack, ModelServer(capable) as model:
        ops = slack.channel("C0OPS")
        env = slack.env | model.env | {"LOOPLINE_OWNERS": "slack:U1", "LOOPLINE_GUARD_WRITES": "true"}
        with Processes(tmp_path, REDIS_URL=redis_server.url, **env) as processes:
            checked = await typed(processes, checks)
            assert not re.search(r"^warn +(access|rules|trigger)", checked, re.MULTILINE), checked
            assert "2 of group:sre" in checked
            (tmp_path / "loopline-secret").write_text((tmp_path / ".env").read_text().partition("=")[2])
            await processes.start("loopline", "up").prints("http_listening")

            model.will("A rehearsal.")
            await typed(processes, re.search(r"`(loopline triggers test .*?)`", PAGE)[1])
            await shown(ops, "A rehearsal.")

            model.will(*STEPS)
            async with alertmanager(tmp_path, config) as alerts:
                await alerts.fire(LABELS)
                await shown(ops, "🔴 Firing: HighErrorRate")
                card = await shown(ops, "Roll back?\nProduction needs two people from SRE.")
                await ops.edit(card, "U2", pods_at_once=2)
                card = await shown(ops, "pods_at_once 6 → 2")
                for person in ("U2", "U3"):
                    await ops.press(card, "Approve", person).answered()
                await shown(ops, "⏳ roll_back checkout: ")
                await shown(ops, "💤 Waiting 20 min")
                await alerts.resolve(LABELS)
                await shown(ops, "✅ Resolved")
                await shown(ops, "The fix holds.")
            assert "/console/sign-in" in await slack.dm("U1").command("/loopline console").answered()
            audited = await typed(processes, next_morning)

    assert "The settings now list slack:U2 as an allowed user" in audited
    assert "slack:U3 approved roll_back" in audited and audited.count("roll_back started") == 1
    assert "The audit trail verifies" in audited
