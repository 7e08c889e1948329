import asyncio

import pytest

from loopline import tool
from loopline.features.spending import store as usage
from loopline.features.spending.store import DAY_MS, Spend, describe_reset
from loopline_core.messages import Profile
from loopline_core.records import now_ms
from loopline_core.settings.fields import SettingsError
from loopline_core.store import counters
from loopline_core.transcript import Entry
from tests.support.scripted import call
from tests.support.system import OWNER
from tests.support.waiting import until
from worker.models.interface import ModelReply, Usage
from worker.runs.hooks import Hook
from worker.services.metering import CapReached
from worker.services.utility_model import ask_utility
from worker.tools.results import Child, Delegation

OTHER = "telegram:2"
PRICED = {"models": {"big": {"input_price": 2, "output_price": 10, "cached_price": 0.5}}}


@tool(effect="read")
def look(at: str) -> str:
    """Look at something."""
    return f"saw {at}"


@tool(effect="read")
def delegate() -> Delegation:
    """Ask two helpers."""
    return Delegation([Child(text=text, profile=Profile(kind="helper")) for text in "ab"])


def reply(model="big", **used):
    return ModelReply(Entry(role="assistant", text="done"), usage=Usage(**used), model=model)


async def spent(system, user=OWNER):
    return (await usage.on_day(system.store, user, now_ms()))[0]


async def test_usage_shows_cost_and_estimates_and_everyones_to_owners_alone(start):
    system = await start(**PRICED, daily_tokens_per_user=5_000_000)
    system.model.will(
        reply(input_tokens=1_000_000, cached_tokens=400_000, output_tokens=100_000),
        reply("unpriced", input_tokens=70, output_tokens=7, estimated=True),
    )
    await system.ask("one")
    await system.ask("two", OTHER)

    owners, others = await system.ask("/usage"), await system.ask("/usage", OTHER)
    assert "You today: 1,100,000 of 5,000,000 tokens (40% of input cached), costing 2.40." in owners
    assert "Everyone today: 1,100,077 tokens (40% of input cached; 77 estimated), costing 2.40." in owners
    assert "You today: 77 of 5,000,000 tokens (77 estimated)." in others
    assert "Everyone" not in others


async def test_a_persons_cap_stops_a_run_between_rounds_and_holds_on_another_worker(start):
    system = await start(look, daily_tokens_per_user=30)
    system.model.will(call("look", at="a"), call("look", at="b"))
    words = await system.ask("go")
    assert words.startswith("Your daily limit of 30 tokens is used up. It resets at 00:00 UTC, in ")

    await system.worker.stop()
    await system.start_worker()
    assert "used up" in await system.ask("continue")
    assert len(system.model.requests) == 2
    assert await system.ask("hi", OTHER) == "echo: hi"


async def test_the_overall_cost_cap_stops_everyone(start):
    system = await start(**PRICED, daily_cost=1)
    system.model.will(reply(output_tokens=100_000))
    await system.ask("one")
    assert (await system.ask("two", OTHER)).startswith("This bot's daily cost limit of 1.00 is used up.")


async def test_yesterday_counts_towards_the_month_and_not_the_cap(start):
    system = await start(daily_tokens=100)
    await system.store.apply(usage.add(OWNER, Spend(tokens=500), now_ms() - DAY_MS))
    assert await system.ask("hi") == "echo: hi"
    assert "You in the last 30 days: 515 tokens." in await system.ask("/usage")


async def test_children_count_against_their_requester(start):
    system = await start(delegate)
    system.model.will(call("delegate"))
    await system.ask("go", OTHER)
    assert (await spent(system, OTHER)).tokens == 4 * 15


async def test_a_stopped_request_is_estimated_so_stop_is_no_way_round_a_cap(start):
    system = await start()
    system.model.will(lambda request: asyncio.Event().wait())
    await system.say("word " * 800)
    await until(lambda: system.model.requests)
    await system.ask("/stop")
    await system.settled()
    spend = await spent(system)
    assert spend.tokens == spend.estimated_tokens > 1000


async def test_what_a_stopped_request_had_streamed_is_counted_too(start, monkeypatch):
    async def write_and_hang(request, listener):
        listener("thinking_delta", "hmm " * 5000)
        listener("delta", "word" * 5000)
        await asyncio.Event().wait()

    class Watching(Hook):
        def on_event(self, run, event):
            seen.append(event.type)

    system, seen = await start(), []
    system.runtime.add_hook(Watching())
    monkeypatch.setattr(system.model, "complete", write_and_hang)
    await system.say("write a book")
    await until(lambda: "delta" in seen)
    await system.ask("/stop")
    await system.settled()
    assert (await spent(system)).tokens > 10_000


async def test_erasing_oneself_does_not_reset_a_cap(start):
    system = await start(daily_tokens_per_user=10)
    await system.ask("hi")
    await system.ask("/forget all confirm")
    assert "used up" in await system.ask("hi")


async def test_a_cost_cap_refuses_a_model_that_it_could_not_count(start):
    with pytest.raises(SettingsError, match="the model small has no prices"):
        await start(**PRICED, utility_model="small", daily_cost_per_user=1)


@pytest.mark.parametrize(
    ("left_ms", "words"), [(1, "in 1 min"), (3_600_001, "in 1 h 1 min"), (DAY_MS, "in 24 h 0 min")]
)
def test_the_wait_for_the_reset_is_rounded_up(left_ms, words):
    assert describe_reset(5 * DAY_MS - left_ms) == f"at 00:00 UTC, {words}"


async def test_background_work_counts_and_respects_the_caps(start):
    system = await start(learn_facts=True, learn_after=0, daily_tokens_per_user=30, lease_seconds=1)
    system.model.will("hello", "{}")
    await system.ask("I live in Oslo")

    async def learned():
        return (await spent(system)).tokens == 30

    await until(learned)
    with pytest.raises(CapReached, match="resets") as reached:
        await ask_utility(system.runtime, "Summarise.", "text", user_id=OWNER)
    assert reached.value.until_ms % DAY_MS == 0 < reached.value.until_ms
    assert len(system.model.requests) == 2


async def test_with_spending_off_nothing_is_capped_and_metrics_still_have_the_cost(start):
    system = await start(**PRICED, daily_tokens=1, disabled_plugins="spending")
    system.model.otherwise = lambda request: reply(output_tokens=100_000)
    assert [await system.ask("one"), await system.ask("two")] == ["done", "done"]
    assert (await spent(system), (await counters.load(system.store))["cost"]) == (Spend(), {("big",): 2})
