from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from loopline import tool
from loopline_core.messages import Sender
from loopline_core.records import now_ms
from loopline_core.schedules import next_firing
from loopline_core.store import schedules, timezones
from tests.support.scripted import call
from tests.support.system import OWNER
from tests.support.waiting import until

BERLIN = ZoneInfo("Europe/Berlin")
GROUP = "telegram:-5"


def firings(cron, after, count):
    at, found = int(datetime.fromisoformat(after).timestamp() * 1000), []
    for _ in range(count):
        at = next_firing(cron, BERLIN, at)
        found.append(datetime.fromtimestamp(at / 1000, BERLIN).isoformat(timespec="minutes")[5:])
    return found


def test_nine_stays_nine_across_the_march_clock_change():
    assert firings("0 9 * * *", "2027-03-27T00:00Z", 2) == ["03-27T09:00+01:00", "03-28T09:00+02:00"]


def test_a_time_that_the_clocks_skip_or_repeat_fires_once():
    assert firings("30 2 * * *", "2027-03-27T12:00Z", 2) == ["03-28T03:30+02:00", "03-29T02:30+02:00"]
    assert firings("30 2 * * *", "2027-10-30T12:00Z", 2) == ["10-31T02:30+02:00", "11-01T02:30+01:00"]
    assert firings("30 2 * * *", "2027-10-31T02:10+01:00", 1) == ["11-01T02:30+01:00"]


@pytest.mark.parametrize(
    ("text", "zone"),
    [
        ("berlin", "Europe/Berlin"),
        ("New York", "America/New_York"),
        ("utc", "UTC"),
        ("GMT+2", None),
        ("..", None),
    ],
)
def test_zones_are_found_by_city_and_never_guessed(text, zone):
    assert timezones.find_zone(text) == zone


async def test_a_chosen_zone_beats_the_profiles_which_beats_the_setting(store):
    person = Sender(id="slack:U1", timezone="Asia/Tokyo")
    assert (await timezones.zone_of(store, person.but(timezone="Nowhere"))).key == "UTC"
    assert (await timezones.zone_of(store, person)).key == "Asia/Tokyo"
    await store.apply(timezones.choose(person.id, "Europe/Berlin"))
    assert await timezones.zone_of(store, person) == BERLIN


async def create(system, user=OWNER, chat=None, **arguments):
    system.model.will(call("create_schedule", **arguments), "ok")
    confirmation = await system.ask("schedule it", user, chat)
    assert (await system.next_sent(chat or user)).text == "ok"
    return confirmation


async def make_due(system, scope=OWNER, ago_ms=0):
    [schedule] = await schedules.in_scope(system.store, scope)
    await system.store.apply(schedules.save(schedule.but(due_ms=now_ms() - ago_ms)))


async def test_a_reminder_fires_once_among_workers_and_needs_no_model(start):
    system = await start(lease_seconds=2)
    await system.start_worker()
    assert " UTC: stretch" in await create(system, text="stretch", in_minutes=0.005)

    assert (await system.next_sent()).text == "⏰ Reminder: stretch"
    await system.settled()
    assert (len(system.model.requests), len(system.sent_to())) == (2, 3)
    assert "Nothing is scheduled" in await system.ask("/schedules")


async def test_a_scheduled_task_has_its_own_session_and_cannot_schedule_again(start):
    system = await start(lease_seconds=2)
    await create(system, text="summarise", in_minutes=60, is_task=True)
    system.model.will(call("create_schedule", text="summarise", in_minutes=1))
    await make_due(system)

    assert "no tool named 'create_schedule'" in (await system.next_sent()).text
    assert [entry.text for entry in system.model.requests[2].entries] == ["summarise"]
    assert await schedules.in_scope(system.store, OWNER) == []


async def test_firings_missed_while_down_become_one_that_says_it_is_late(start):
    system = await start(lease_seconds=2)
    await create(system, text="water", cron="0 9 * * *")
    await system.worker.kill()
    await make_due(system, ago_ms=3 * 86_400_000)
    await system.start_worker()

    assert "This is late" in (await system.next_sent()).text
    assert "water" in (await system.next_sent()).text
    [schedule] = await schedules.in_scope(system.store, OWNER)
    assert schedule.due_ms > now_ms()


async def test_a_new_time_zone_moves_existing_schedules(start):
    system = await start(lease_seconds=2)
    assert "09:00 UTC" in await create(system, text="water", cron="0 9 * * 1-5")
    assert "Europe/Berlin" in await system.ask("/timezone berlin")

    async def moved():
        return "09:00 Europe/Berlin" in await system.ask("/schedules")

    await until(moved)
    assert "do not know" in await system.ask("/timezone Mars")


async def test_approvals_and_current_access_apply_to_a_firing(start):
    @tool
    def deploy() -> str:
        return "deployed"

    system = await start(deploy, lease_seconds=2)
    user = "telegram:2"
    await create(system, user, text="deploy", cron="0 9 * * *", is_task=True)
    system.model.will(call("deploy"))
    await make_due(system, user)
    await system.press(await system.next_card(), user=user)
    assert (await system.next_sent(user)).text == "result: deployed"

    await system.ask("/revoke 2")
    await make_due(system, user)

    async def passed_over():
        return (await schedules.in_scope(system.store, user))[0].due_ms > now_ms()

    await until(passed_over)
    await system.settled()
    assert len(system.sent_to(user)) == 3


async def test_a_schedule_is_cancelled_by_its_creator_in_its_own_scope(start):
    system = await start()
    await create(system, "telegram:2", GROUP, text="standup", at="2030-01-31T09:00")
    [schedule] = await schedules.in_scope(system.store, GROUP)
    assert "someone else's" in await system.ask(f"/schedules cancel {schedule.id}", "telegram:3", GROUP)
    system.model.will(call("cancel_schedule", id=schedule.id))
    assert "no schedule" in await system.ask("cancel it from my private chat")

    system.model.will(call("list_schedules"), call("cancel_schedule", id=schedule.id))
    assert "Cancelled" in await system.ask("cancel it", "telegram:2", GROUP)
    assert "Thu 31 Jan 2030, 09:00 UTC" in system.model.requests[-2].entries[-1].text
    assert await system.store.call("KEYS", "*schedules*") == []


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({}, "exactly one"),
        ({"at": "2020-01-01T09:00"}, "it is now"),
        ({"at": "nine"}, "must look like"),
        ({"cron": "* * * * * *"}, "five fields"),
        ({"cron": "0 9 31 2 *"}, "never fires"),
    ],
)
async def test_a_bad_time_tells_the_model_how_to_correct_it(start, arguments, complaint):
    system = await start()
    system.model.will(call("create_schedule", text="x", **arguments))
    assert complaint in await system.ask("schedule it")


async def test_unanswered_firings_do_not_pile_up_and_stop_ends_them(start):
    @tool
    def deploy(attempt: int) -> None: ...

    system = await start(deploy, lease_seconds=1)
    await create(system, text="deploy", cron="0 9 * * *", is_task=True)
    system.model.otherwise = lambda request: call("deploy", attempt=len(system.model.requests))

    async def fired():
        return (await schedules.in_scope(system.store, OWNER))[0].due_ms > now_ms()

    for _ in range(4):
        await make_due(system)
        await until(fired)
        await system.settled()
    assert (len(system.channel.cards), await system.ask("/stop")) == (3, "Stopped.")
    await system.settled()
    assert {card.status for card in system.channel.cards.values()} == {"withdrawn"}
