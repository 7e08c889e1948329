"""The primary is lost in each way while people write: nothing is lost or repeated, and answers resume."""

import asyncio
import time
from itertools import count, pairwise

import pytest

from loopline import tool
from loopline_core.configuration import build_settings
from loopline_core.store import live, open_store, retry_while_store_down
from loopline_core.tasks import in_background
from tests.support.scripted import call
from tests.support.sentinel import NAME, SentinelGroup
from tests.support.system import OWNER, System
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def ask_for_failover(group):
    """The old primary stays well, and keeps one replica for a second or two."""
    old = group.primary
    group.sentinels[0].client.sentinel_failover(NAME)
    return old


def freeze_with_its_sentinel(group):
    old = group.freeze_primary()
    group.sentinels[0].freeze()
    return old


LOSSES = {
    "killed": SentinelGroup.kill_primary,
    "frozen": freeze_with_its_sentinel,
    "cut off": SentinelGroup.cut_off_primary,
    "replaced": ask_for_failover,
}


@pytest.fixture
def group():
    with SentinelGroup() as started:
        yield started


async def lose(group, how):
    await asyncio.to_thread(group.wait_for_failover, await asyncio.to_thread(LOSSES[how], group))


async def payments_across(group, how, home, **settings):
    """Each in its own chat: the accepted ones, those made, those answered, and the longest silence."""
    accepted, paid, paid_at = [], [], []

    @tool(effect="write")
    async def pay(chat: str) -> str:
        paid.append(chat)
        paid_at.append(time.monotonic())
        await asyncio.sleep(0.2)
        return "paid"

    def mind(request):
        last = request.entries[-1]
        return call("pay", chat=last.text.split()[-1]) if last.role == "user" else f"It is {last.text}"

    async def keep_writing():
        for number in count(100):
            message = system.message(f"pay telegram:{number}", f"telegram:{number}")
            # As a platform does, until the message is acknowledged.
            await retry_while_store_down(lambda message=message: system.intake.receive(message))
            accepted.append(message.session_id)
            if enough.is_set():
                return
            await asyncio.sleep(0.05)

    people = {"owners": OWNER, "allowed_users": "telegram:*", "learn_facts": False}
    async with System(build_settings(redis_url=group.url, home=home, **people, **settings), [pay]) as system:
        system.model.otherwise, enough = mind, asyncio.Event()
        await system.start_bot()
        await system.start_worker()
        writing = asyncio.create_task(keep_writing())
        await until(lambda: len(system.channel.sent) > 10)
        await lose(group, how)
        system.channel.events.clear()
        so_far = len(accepted)
        await until(lambda: len(accepted) > so_far + 10 and system.sent_to(accepted[so_far + 10]))
        assert system.channel.events, "the subscription has moved too"
        enough.set()
        await writing
        await retry_while_store_down(system.settled)
        answers = [(each.route.session_id, each.text) for each in system.channel.sent]
    return accepted, paid, answers, max(b - a for a, b in pairwise(paid_at))


@pytest.mark.parametrize("how", LOSSES)
async def test_each_accepted_message_has_one_effect_and_one_answer(group, how, tmp_path):
    accepted, paid, answers, silence = await payments_across(group, how, tmp_path)
    print(f"\n{how}: {len(accepted)} messages, and no effect for {silence:.1f} s")
    assert sorted(paid) == accepted
    assert sorted(answers) == [(chat, "It is paid") for chat in accepted]


async def test_without_the_wait_a_primary_that_is_cut_off_loses_messages_or_repeats_effects(group, tmp_path):
    accepted, paid, _, _ = await payments_across(group, "cut off", tmp_path, redis_replicas=0)
    assert len(paid) > len(set(paid)) or set(paid) < set(accepted)


async def test_no_confirmed_write_is_lost_while_the_old_primary_still_has_a_replica(group):
    confirmed = []

    async def keep_writing():
        for number in count():
            await retry_while_store_down(lambda number=number: store.call("SADD", "numbers", number))
            confirmed.append(str(number))

    async with open_store(build_settings(redis_url=group.url)) as store:
        async with in_background(keep_writing()):
            await lose(group, "replaced")
            so_far = len(confirmed)
            await until(lambda: len(confirmed) > so_far + 10)
        assert set(confirmed) <= group.client.smembers("numbers")


async def test_a_quiet_subscription_leaves_a_primary_that_still_answers(group):
    heard = []
    async with (
        open_store(build_settings(redis_url=group.url)) as store,
        live.subscription(store, ["news"], heard.append),
    ):
        await lose(group, "cut off")
        await until(lambda: group.client.publish("news", "moved"), live.QUIET_SECONDS / 3)
        await until(lambda: heard == ["moved"])


async def test_a_replica_may_die(group):
    async with open_store(build_settings(redis_url=group.url)) as store:
        group.replicas[0].kill()
        async with asyncio.timeout(30):
            await retry_while_store_down(lambda: store.call("SET", "a", 1))
    assert group.replicas[1].client.get("a") == "1"
