"""A message that others overtook on its way from the platform."""

import asyncio

import pytest

from bot.intake.intake import SENT_BEFORE_STOP
from loopline_core.store import inbox
from tests.support.system import OWNER, RecordingChannel
from tests.support.waiting import until

GROUP, ANN, BO = "telegram:-5", "telegram:2", "telegram:3"


async def read_by_the_model(system):
    await system.start_worker()
    await system.settled()
    return [entry.text for entry in system.model.requests[-1].entries if entry.role == "user"]


async def test_it_goes_ahead_of_later_ones_and_those_with_no_order_keep_their_turn(start):
    system = await start(worker=False)
    # An earlier release stored no order.
    arrivals = {"old": None, "c": (8, 1), "command": None, "a": (7, 9), "d": (8, 2), "b": (7, 10)}
    for text, order in arrivals.items():
        await system.say(text, order=order)

    assert await read_by_the_model(system) == ["old", "a", "b", "c", "command", "d"]


async def test_it_follows_a_later_one_that_a_run_has_taken(start):
    system = await start()
    assert await system.ask("second", order=(7, 2)) == "echo: second"
    assert await system.ask("first", order=(7, 1)) == "echo: first"


@pytest.mark.parametrize("held", ["first", "second"])
async def test_a_download_changes_nothing_in_the_order(start, held):
    downloaded = asyncio.Event()

    class Slow(RecordingChannel):
        async def complete(self, message):
            await downloaded.wait()
            return message

    system = await start(channel=Slow(), worker=False)
    for text, order in (("second", (7, 2)), ("first", (7, 1))):
        await system.say(text, order=order, pending=text == held)
    downloaded.set()

    assert await read_by_the_model(system) == ["first", "second"]


@pytest.mark.parametrize("command", ["/stop", "/reset"])
async def test_a_late_stop_cancels_what_was_sent_before_it_and_spares_the_rest(start, command):
    system = await start(worker=False)
    for text, order in (("before", (7, 1)), ("after", (7, 3)), (command, (7, 2))):
        await system.say(text, order=order)

    assert await read_by_the_model(system) == ["after"]


@pytest.mark.parametrize("command", ["/stop", "/reset"])
async def test_one_that_its_stop_overtook_is_not_acted_on_and_its_sender_is_told_once(start, command):
    system = await start()
    await system.ask(command, order=(7, 4))
    await system.ask("/stop", order=(7, 2))
    for _ in range(2):
        await system.say("delete it", order=(7, 3), dedup_key="telegram:late")

    assert (await system.next_sent()).text == SENT_BEFORE_STOP
    assert await system.ask("go on", order=(7, 5)) == "echo: go on"
    assert len(system.model.requests) == 1


@pytest.mark.parametrize(("stopper", "verdict"), [(ANN, "stopped"), (OWNER, "stopped"), (BO, "accepted")])
async def test_a_stop_reaches_the_late_messages_of_those_whom_it_may_stop(start, stopper, verdict):
    system = await start(worker=False)
    await system.say("/stop", stopper, GROUP, order=(7, 2))

    assert (await system.say("late", ANN, GROUP, order=(7, 1))).verdict == verdict


async def test_a_refused_reset_stops_no_late_message(start):
    system = await start(worker=False)
    await system.say("mine", BO, GROUP, order=(7, 1))
    assert "Someone else" in await system.ask("/reset", ANN, GROUP, order=(7, 3))

    receipt = await system.say("late", ANN, GROUP, order=(7, 2))
    await until(lambda: inbox.has_waiting(system.store, GROUP, receipt.run_id))
