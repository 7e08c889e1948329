"""The courier, with a channel that fails to order."""

import asyncio
import time

import pytest

from bot.channel import Channel, MaybeSent, Refused, Timings, TryLater
from loopline_core.store import approvals, outbox
from loopline_core.store.keys import Key
from tests.support.freezing import Frozen
from tests.support.scripted import call
from tests.support.system import OWNER
from tests.support.waiting import until


class Scripted(Channel):
    """Each word is a part. `trouble[word]` lists what its attempts meet: an error, or an event to await."""

    name = "telegram"
    timings = Timings(resend_pauses=(0.01,))

    def __init__(self, **trouble):
        self.trouble = trouble
        self.attempts = []
        self.arrived = set()

    async def render(self, entry, approval):
        assert entry.text != "unrenderable"
        return entry.text.split()

    async def send(self, send, part):
        self.attempts.append(f"{part} again" if send.resend else part)
        if self.trouble.get(part):
            step = self.trouble[part].pop(0)
            if isinstance(step, Exception):
                raise step
            await step.wait()
        return part

    async def find(self, send):
        return "found" if send.index in self.arrived else None

    async def update_card(self, approval):
        raise NotImplementedError


@pytest.fixture
def sending(start):
    async def send_all(channel, *texts, **settings):
        system = await start(channel=channel, worker=False, **settings)
        for text in texts:
            await post(system, text)
        return system

    return send_all


async def post(system, text, user=OWNER):
    await system.store.apply(outbox.notice(system.message("", user).route, text))


async def causes(system):
    await system.delivered()
    return [each.cause for each in await outbox.undelivered(system.store)]


async def test_retry_after_delays_its_own_chat_and_marks_nothing(sending):
    channel, began = Scripted(b=[TryLater("slow down", 0.3)]), time.monotonic()
    system = await sending(channel, "a b", "c")
    assert not await causes(system)
    assert channel.attempts == ["a", "b", "b", "c"] and time.monotonic() - began >= 0.3

    channel.trouble["d"] = [TryLater("slow down", 600)]
    await post(system, "d")
    await post(system, "other", "telegram:2")
    await until(lambda: {"d", "other"} <= set(channel.attempts))


async def test_an_outage_of_any_length_loses_nothing(sending):
    channel = Scripted(a=[TryLater("no connection")] * 12)
    assert not await causes(await sending(channel, "a"))
    assert channel.attempts == ["a"] * 13


async def test_what_is_refused_or_cannot_be_rendered_is_set_aside_and_blocks_nothing(sending):
    channel = Scripted(a=[Refused("no, token-0123456789")])
    system = await sending(channel, "a b", "unrenderable", " ", "c", api_token="token-0123456789")
    rendering, refusal = await causes(system)
    assert channel.attempts == ["a", "c"]
    assert "rendered" in rendering and refusal.startswith("no, ") and "0123456789" not in refusal


async def test_a_resend_stays_marked_through_a_rate_limit_and_the_next_part_is_not(sending):
    channel = Scripted(b=[ValueError("a bug"), TryLater("slow down")])
    assert not await causes(await sending(channel, "a b c"))
    assert channel.attempts == ["a", "b", "b again", "b again", "c"]


async def test_a_part_that_is_found_is_not_resent(sending):
    channel = Scripted(b=[MaybeSent()])
    channel.arrived = {1}
    assert not await causes(await sending(channel, "a b c"))
    assert channel.attempts == ["a", "b", "c"]


async def test_resends_are_bounded_and_the_later_parts_still_go(sending):
    channel = Scripted(a=[MaybeSent()] * 99)
    channel.max_unknown_outcomes = 2
    assert await causes(await sending(channel, "a b")) == ["part 1 had an unknown outcome 2 times"]
    assert channel.attempts == ["a", "a again", "b"]


async def test_a_bot_that_lost_its_lease_sends_no_more(sending):
    first, second = Scripted(b=[stuck := asyncio.Event()]), Scripted(c=[held := asyncio.Event()])
    system = await sending(first, "a b c", "d")
    await until(lambda: "b" in first.attempts)
    old_bot = system.bot
    stopping = asyncio.create_task(old_bot.stop())
    await system.start_bot(second)

    async def lapse():
        await system.store.call("ZADD", Key.DELIVERIES + "telegram", "XX", 0, OWNER)
        return second.attempts

    await until(lapse)
    await until(lambda: "c" in second.attempts)
    stuck.set()
    await stopping
    held.set()
    await system.delivered()
    assert (first.attempts, second.attempts) == (["a", "b"], ["b again", "c", "d"])


async def test_shutdown_finishes_the_send_in_flight_and_hands_over_the_rest_unmarked(sending):
    first, second = Scripted(a=[answered := asyncio.Event()]), Scripted()
    system = await sending(first, "a b", lease_seconds=600)
    await until(lambda: first.attempts)
    stopping = asyncio.create_task(system.bot.stop())
    await asyncio.sleep(0)
    answered.set()
    await stopping
    await system.start_bot(second)
    await system.delivered()
    assert (first.attempts, second.attempts) == (["a"], ["b"])


async def test_shutdown_does_not_sit_out_a_long_retry_after(sending):
    first, second = Scripted(a=[TryLater("slow down", 600)]), Scripted()
    system = await sending(first, "a", lease_seconds=600, shutdown_grace=600)
    await until(lambda: first.attempts)
    await asyncio.wait_for(system.bot.stop(), 30)
    await system.start_bot(second)
    await system.delivered()
    assert second.attempts == ["a"]


async def test_a_card_is_drawn_again_when_a_frozen_bot_wakes_and_draws_an_old_state(start, restart):
    system = await start(restart, lease_seconds=2)
    system.model.will(call("restart", name="web"), "Done.")
    await system.say("restart it")
    card = await system.next_card()
    await system.delivered()
    frozen = Frozen(system, "update_card")
    await system.store.apply([approvals.redraw(card.request.id)])
    await frozen.loses_lease_of(OWNER)
    await system.press(card)
    await system.card_shows(card, "approved")
    await system.settled()

    await frozen.wakes()

    await system.card_shows(card, "approved")
