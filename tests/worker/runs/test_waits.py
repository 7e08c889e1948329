"""The one way to wait: a mailbox that keeps early mail, deadlines, and keys that outlast the retention."""

import asyncio

import pytest

from loopline import ToolContext, tool
from loopline_core.store import mailbox, runs
from loopline_core.store.queue import SWEEP
from loopline_core.waits import Wait
from tests.support.scripted import call
from tests.support.system import OWNER
from tests.support.waiting import until
from worker.runs.hooks import Hook, Pause
from worker.tools.results import Suspension

DAY = 86_400


@pytest.fixture
def waiting(start):
    """A system with a tool that waits for a parcel, and the ids of its calls."""
    calls, go_on = [], asyncio.Event()
    go_on.set()

    @tool(effect="write")
    async def order(days: float, ctx: ToolContext) -> Suspension:
        calls.append(ctx.call_id)
        await go_on.wait()
        return Suspension("parcel", days * DAY, "a parcel")

    async def unpack(run, call, text):
        return text or "nothing came"

    async def waiting(days=1, **settings):
        system = await start(order, worker=False, **settings)
        system.set_up = lambda runtime: runtime.add_wait("parcel", unpack)
        await system.start_worker()
        system.model.will(call("order", days=days))
        system.run_id = (await system.say("order it")).run_id
        await until(lambda: calls)
        system.key = f"parcel {calls[0]}"
        return system

    waiting.go_on = go_on
    return waiting


async def parked(system):
    async def is_waiting():
        run = await runs.load_run(system.store, system.run_id)
        return run and run.status == "waiting"

    await until(is_waiting)


async def test_the_chat_goes_on_and_the_earliest_mail_is_the_result(waiting):
    system = await waiting()
    await parked(system)
    assert await system.ask("hello") == "echo: hello"
    assert "waiting for a parcel" in system.model.requests[-1].entries[1].text

    await system.worker.stop()
    verdicts = [await mailbox.deliver(system.store, system.run_id, system.key, each) for each in "aab"]
    await system.say("a new message")
    await system.start_worker()
    assert verdicts == ["taken", "taken", "repeat"]
    assert [(await system.next_sent()).text for _ in range(2)] == ["result: a", "echo: a new message"]
    assert await mailbox.deliver(system.store, system.run_id, system.key, "b") == "late"


@pytest.mark.parametrize("worker_dies", [False, True])
async def test_mail_that_comes_before_the_wait_is_kept(waiting, worker_dies):
    waiting.go_on.clear()
    system = await waiting(lease_seconds=0.5)
    await mailbox.deliver(system.store, system.run_id, system.key, "early")
    if worker_dies:
        await system.worker.kill()
        await system.start_worker()
    waiting.go_on.set()
    assert (await system.next_sent()).text == "result: early"


async def test_stopping_an_open_effect_reports_its_outcome_as_unknown(waiting):
    system = await waiting()
    await parked(system)
    await system.ask("/stop")
    assert "outcome unknown" in (await system.next_sent()).text


def let_a_day_pass(system, client):
    """Redis expires keys by its own clock, so age them by hand."""
    age = """for _, key in ipairs(redis.call('KEYS', 'loopline:*')) do
      local left = redis.call('PTTL', key)
      if left > 0 then redis.call('PEXPIRE', key, left - ARGV[1]) end
    end"""
    client.eval(age, 0, DAY * 1000)
    system.clock.ahead_ms += DAY * 1000


@pytest.mark.parametrize("others_talk", [False, True])
async def test_a_run_waits_for_30_days_under_a_retention_of_2_and_wakes_whole(
    waiting, redis_server, others_talk
):
    system = await waiting(days=30, retention_days=2, lease_seconds=0.5)
    await parked(system)
    if others_talk:
        await system.ask("hello")
    await system.worker.stop()
    await system.bot.stop()

    for _ in range(30):
        if others_talk:
            # Their run has shortened the shared keys' lifetimes, and the sweeper renews them.
            await system.store.run(SWEEP, limit=10)
            await system.store.call("DEL", "loopline:sweep")
        assert (await runs.load_run(system.store, system.run_id)).status == "waiting"
        let_a_day_pass(system, redis_server.client)
        await system.store.call("DEL", "loopline:sweep")
    assert [run.id for run in await runs.open_runs(system.store, OWNER)] == [system.run_id]
    assert f"loopline:run:{system.run_id}" in await system.store.call(
        "ZRANGE", f"loopline:owned:{OWNER}", 0, -1
    )

    await system.start_bot()
    await system.start_worker()
    assert (await system.next_sent()).text == "result: nothing came"
    assert system.model.requests[-1].entries[0].text == "order it"


async def test_a_paused_run_keeps_its_chat_in_order(start):
    class Down(Hook):
        async def before_round(self, run, request):
            if not system.clock.ahead_ms:
                raise Pause(Wait.of("repair", "1", await system.store.now_ms() + 60_000))

    system = await start(lease_seconds=0.5)
    system.runtime.add_hook(Down())
    system.run_id = (await system.say("one", chat="telegram:-5")).run_id
    await parked(system)
    await system.say("two", "telegram:2", "telegram:-5")
    await system.settled()
    assert system.model.requests == []

    system.clock.ahead_ms = 60_000
    assert [(await system.next_sent("telegram:-5")).text for _ in range(2)] == ["echo: one", "echo: two"]
