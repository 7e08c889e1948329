import asyncio
import json

import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families

from bot.channel import Refused
from bot.http.app import build_app
from bot.http.run_api import RunApi
from loopline import tool
from loopline_core.messages import Profile, Sender
from tests.support.scripted import call
from tests.support.system import OWNER, RecordingChannel
from tests.support.waiting import until
from worker.tools.results import Child, Delegation

HOSTILE = "\x1b]0;owned\x07\x1b[2J\x9b1m\u202e\r"

TOKEN = "a-token-for-the-metrics"


@tool(effect="sensitive")
def restart(name: str) -> str:
    """Restart a service."""
    return f"restarted {name}"


@tool(effect="read")
def delegate() -> Delegation:
    """Ask a helper."""
    return Delegation([Child(text="a", profile=Profile(kind="helper", label="Prices"))])


@pytest.fixture
def parsed(command):
    async def run(*arguments):
        status, printed = await command(*arguments)
        assert status == 0, printed
        return json.loads(printed)

    return run


def web(system):
    app = build_app(RunApi(system.intake, quiet_seconds=1))
    headers = {"Authorization": f"Bearer {TOKEN}"}
    return httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://bot", headers=headers)


async def eventful_run(start):
    """A worker dies, then a child, a made-up tool and an approved call."""
    prices = {"scripted": {"input_price": 1000, "output_price": 2000}}
    system = await start(restart, delegate, lease_seconds=0.5, models=prices, api_token=TOKEN)
    system.model.will(lambda request: asyncio.Event().wait())
    run_id = (await system.say("go", "telegram:2", "telegram:-5")).run_id
    await until(lambda: system.model.requests)
    await system.worker.kill()
    system.model.will(call("delegate"), "from the child", call("made_up"), call("restart", name="web"))
    await system.start_worker()
    await system.press(await system.next_card())
    await system.next_sent("telegram:-5")
    await system.settled()
    return system, run_id


async def test_a_runs_timeline_audit_trail_and_metrics_tell_one_story(start, command, parsed):
    system, run_id = await eventful_run(start)

    shown = await parsed("runs", "show", run_id[:8], "--json")
    told = [(event["kind"], event.get("name"), event.get("status")) for event in shown["timeline"]]
    assert [each for each in told if each[0] not in ("round", "takeover")] == [
        ("call", "delegate", "ok"),
        ("child", None, "done"),
        ("call", "made_up", "failed"),
        ("approval", "restart", "approved"),
        ("call", "restart", "ok"),
    ]
    assert (told[0][0], shown["rounds"], shown["input_tokens"], shown["cost"]) == ("takeover", 4, 50, 0.1)
    _, drawn = await command("runs", "show", run_id)
    assert f"restart: approved by {OWNER}" in drawn
    assert 'restart {"name": "web"}: ok' in drawn
    assert [run["id"] for run in await parsed("runs", "--json")] == [run_id]
    assert (await command("runs", "--user", "telegram:3"))[1] == "No runs.\n"
    [audit] = await parsed("runs", "--json", "approvals", "--user", OWNER)
    assert (audit["request"]["requester"]["id"], audit["decided_by"]["id"]) == ("telegram:2", OWNER)

    async with web(system) as client:
        families = text_string_to_metric_families((await client.get("/metrics")).text)
    found = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    expected = {
        ("loopline_runs_total", "answered"): 2,
        ("loopline_runs_total", "failed"): 0,
        ("loopline_run_seconds_bucket", "+Inf"): 2,
        ("loopline_tokens_total", "scripted", "input"): 50,
        ("loopline_cost_total", "scripted"): pytest.approx(0.1),
        ("loopline_tool_calls_total", "ok", "restart"): 1,
        ("loopline_tool_calls_total", "failed", "unknown"): 1,
        ("loopline_takeovers_total",): shown["takeovers"],
        ("loopline_workers",): 1,
        ("loopline_bots", "telegram"): 1,
    }
    assert {name: found.get(name) for name in expected} == expected


async def test_status_shows_what_is_stuck(start, command, parsed):
    class Blocked(RecordingChannel):
        async def send(self, send, part):
            if send.entry.route.session_id == "telegram:2":
                raise Refused("the bot was blocked")
            return await super().send(send, part)

    system = await start(restart, channel=Blocked())
    await system.say("hi", "telegram:2")
    await system.settled()
    system.model.will(call("restart", name="web"))
    await system.say("restart it")
    await system.next_card()
    assert len((await parsed("status", "--json"))["workers"]) == 1
    await system.worker.stop()
    await system.bot.stop()
    await system.say('"enqueue_ts_ms":1', "telegram:3", enqueue_ts_ms=await system.store.now_ms() - 600_000)

    status = await parsed("status", "--json")
    assert (status["workers"], status["queued_jobs"], status["waiting_messages"]) == ([], 1, 1)
    assert 600 <= status["oldest_message_seconds"] < 900
    assert [(channel["name"], channel["bots"]) for channel in status["channels"]] == [("telegram", 0)]
    assert [card["request"]["tool"] for card in status["open_approvals"]] == ["restart"]
    _, printed = await command("status")
    for words in ("Workers: none", "no bot", "Open approvals: 1", "the bot was blocked"):
        assert words in printed


async def test_nobodys_text_can_drive_the_operators_terminal(start, command):
    system = await start(restart)
    system.model.will(call(HOSTILE), call("restart", name=HOSTILE))
    run_id = (await system.say(HOSTILE + "x", sender=Sender(id=OWNER, name=HOSTILE))).run_id
    await system.next_card()
    await system.settled()
    for arguments in (["status"], ["runs"], ["runs", "show", run_id], ["runs", "approvals"]):
        for flags in ([], ["--json"]):
            _, printed = await command(*arguments, *flags)
            assert "owned" in printed
            assert not set(printed) & set("\x1b\x07\x9b\u202e\r")


async def test_an_erased_run_leaves_no_timeline(start, command):
    system = await start()
    run_id = (await system.say("hi")).run_id
    await system.next_sent()
    await system.ask("/forget all confirm")
    status, printed = await command("runs", "show", run_id)
    assert (status, "There is no run" in printed) == (1, True)


async def test_a_full_store_is_unready_but_healthy_and_still_has_metrics(start, redis_server):
    system = await start(worker=False, api_token=TOKEN)
    async with web(system) as client:
        assert (await client.get("/readyz")).status_code == 200
        redis_server.client.config_set("maxmemory", 1)
        try:
            found = [(await client.get(path)).status_code for path in ("/readyz", "/healthz", "/metrics")]
        finally:
            redis_server.client.config_set("maxmemory", 0)
    assert found == [503, 200, 200]
