"""Commands, access and limits."""

import asyncio
import json

import pytest

from bot.intake.strangers import offer_pairing
from bot.registry import bot_for
from loopline import tool
from loopline_core.access import admit
from loopline_core.configuration import build_settings, load_settings
from loopline_core.logs import Redactor
from loopline_core.messages import Sender
from loopline_core.settings.fields import SettingsError
from loopline_core.store import Store
from loopline_core.store.keys import Key
from tests.support.scripted import call
from tests.support.waiting import until
from worker.runs.hooks import Hook

GROUP = "telegram:-5"


def never(request):
    return asyncio.Event().wait()


async def test_reset_in_the_middle_of_a_run_cancels_what_came_before_and_spares_what_follows(start):
    system = await start()
    system.model.will(never)
    await system.say("old")
    await until(lambda: system.model.requests)
    await system.say("queued")
    await system.say("/new", dedup_key="telegram:reset")
    await system.say("fresh")
    await system.say("/new", dedup_key="telegram:reset")

    assert "new conversation" in (await system.next_sent()).text
    assert (await system.next_sent()).text == "echo: fresh"
    assert [entry.text for entry in system.model.requests[-1].entries] == ["fresh"]
    await system.settled()
    assert len(system.channel.sent) == 2


async def test_no_call_starts_after_stop_even_if_the_worker_has_not_heard(start, monkeypatch):
    done = []

    @tool(effect="write")
    async def save(name: str) -> str:
        done.append(name)
        await system.say("/stop")
        return "saved"

    monkeypatch.setattr("loopline_core.store.leases.Leases.tell_run", lambda *news: None)
    system = await start(save, lease_seconds=600)
    system.model.will([call("save", name="a"), call("save", name="b")])
    assert await system.ask("go") == "Stopped."
    await system.settled()
    assert done == ["a"]
    assert next(entry.text for entry in await system.transcript() if entry.role == "tool") == "saved"


async def test_stop_abandons_a_running_effect_and_says_that_its_outcome_is_unknown(start):
    started = asyncio.Event()

    @tool(effect="write")
    async def save() -> None:
        started.set()
        await asyncio.Event().wait()

    system = await start(save)
    system.model.will(call("save"))
    await system.say("go")
    await started.wait()
    assert "Working for User 1" in await system.ask("/status")
    assert await system.ask("/stop") == "Stopped."
    told = (await system.next_sent()).text
    assert "`save`" in told and "cut off midway" in told.lower()
    assert await system.ask("/stop") == "Nothing is running."


async def test_in_a_group_only_the_requester_or_an_owner_cancels(start):
    system = await start()
    system.model.will(never)
    await system.say("mine", user="telegram:2", chat=GROUP)
    await until(lambda: system.model.requests)
    assert "someone else's" in await system.ask("/stop", user="telegram:3", chat=GROUP)
    assert "Someone else has a run" in await system.ask("/reset", user="telegram:3", chat=GROUP)
    assert await system.ask("/stop", chat=GROUP) == "Stopped."


async def test_empty_input_and_commands_need_no_model(start):
    system = await start()
    assert "/help" in await system.ask(" \n")
    assert "no command /rest" in await system.ask("/rest")
    assert "Loopline" in await system.ask("/start")
    assert "/allow" in await system.ask("/help")
    assert "/allow" not in await system.ask("/help", user="telegram:2")
    assert system.model.requests == []
    assert await system.ask("/tmp is full") == "echo: /tmp is full"


async def test_a_stranger_is_told_their_id_once_until_allowed_and_after_being_revoked(start):
    system, stranger = await start(allowed_users=""), "telegram:2"
    assert "/allow telegram:2" in await system.ask("secret plan", user=stranger)
    await system.say("/allow 2", user=stranger)
    await system.settled()
    assert (len(system.sent_to(stranger)), system.model.requests) == (1, [])

    await system.ask("/allow telegram:2")
    assert await system.ask("hi", user=stranger) == "echo: hi"
    assert "for owners" in await system.ask("/allow 3", user=stranger)
    assert "is an owner" in await system.ask("/revoke 1")
    assert "Give one id" in await system.ask("/allow @someone")
    await system.ask("/revoke 2")
    assert "not open to you" in await system.ask("hi", user=stranger)


async def test_the_pairing_code_makes_one_owner(start):
    system = await start(owners="", allowed_users="")
    code = await offer_pairing(system.store)
    assert await offer_pairing(system.store) == code, "every bot prints the same"
    assert "not open to you" in await system.ask("pair-" + "0" * 32, user="telegram:3")

    assert "now my owner" in await system.ask(f"/start {code}", user="telegram:2")
    assert "not open to you" in await system.ask(code, user="telegram:4")
    assert "may talk" in await system.ask("/allow 5", user="telegram:2")
    assert (await offer_pairing(system.store), system.model.requests) == (None, [])


@pytest.mark.parametrize(
    ("person", "allowed", "admitted"),
    [
        (Sender(id="slack:U1"), "", False),
        (Sender(id="slack:U1"), "slack:*", True),
        (Sender(id="slack:U1"), "telegram:*", False),
        (Sender(id="slack:U1", guest=True), "slack:*,*", False),
        (Sender(id="slack:U1", guest=True), "slack:U1", True),
        (Sender(id="slack:U1", owner=True), "slack:U12", False),
        (Sender(id="slack:REVOKED"), "*", False),
    ],
)
async def test_access_is_closed_by_default(person, allowed, admitted, make_settings):
    store = Store(make_settings(allowed_users=allowed, owners=()))
    await store.call("HSET", Key.ACCESS, "slack:REVOKED", "revoked")
    assert await admit(store, person) == (person if admitted else None)
    await store.close()


def test_every_command_fits_telegrams_menu():
    known_commands = bot_for(build_settings()).commands.values()
    assert all(known.name.islower() and 3 <= len(known.description) <= 256 for known in known_commands)


async def test_a_message_past_the_size_or_the_inbox_depth_is_refused_in_words(start):
    system = await start(worker=False, max_message_chars=10, max_inbox_depth=2)
    assert "11 characters" in await system.ask("x" * 11)
    assert [(await system.say("x" * 10)).verdict for _ in range(3)] == ["accepted", "accepted", "inbox_full"]
    assert "did not take that one" in (await system.next_sent()).text
    assert await system.ask("/stop") == "Stopped."


async def test_a_flood_is_refused_once_and_holds_up_nobody_else(start):
    system, flooder = await start(max_messages_per_minute=3, concurrency=1), "telegram:2"
    verdicts = [(await system.say("spam", user=flooder)).verdict for _ in range(50)]
    assert verdicts == ["accepted"] * 3 + ["too_fast"] * 47
    assert [await system.ask(f"{n}") for n in range(5)] == [f"echo: {n}" for n in range(5)], (
        "owners are exempt"
    )
    await system.settled()
    assert sum("in a minute" in entry.text for entry in system.sent_to(flooder)) == 1


async def test_a_deep_inbox_gets_one_turn_at_a_time_among_the_others(start):
    system = await start(worker=False, concurrency=1)
    for _ in range(20):
        await system.say("spam", user="telegram:2", joins=False)
    await system.say("mine")
    await system.start_worker()
    await system.settled()
    assert [request.entries[-1].text for request in system.model.requests[:3]] == ["spam", "mine", "spam"]


async def test_broken_unicode_is_answered(start):
    system = await start()
    assert await system.ask("half \ud83d, nul \0, whole 😀") == "echo: half �, nul \0, whole 😀"


async def test_commands_count_towards_the_rate_but_stopping_is_never_refused(start):
    system, user = await start(worker=False, max_messages_per_minute=2), "telegram:2"
    await system.say("work", user=user)
    verdicts = [(await system.say("/timezone Berlin", user=user)).verdict for _ in range(2)]
    for _ in range(10):
        await system.say("/stop", user=user)
    await system.delivered()
    assert verdicts == ["command", "too_fast"]
    assert [entry.text for entry in system.sent_to(user)][2:] == ["Stopped."]


def test_a_secret_is_hidden_in_json_and_in_a_redis_url():
    key = 'pa"ss\\wörd-1'
    redact = Redactor(
        build_settings(brave_api_key=key, redis_url="unix:///run/redis?db=1&password=hunter2hunter2")
    )
    for text in (key, json.dumps(key), json.dumps(key, ensure_ascii=False), "hunter2hunter2"):
        assert redact(text).strip('"') == "[secret]"


async def test_stop_does_not_wait_for_a_slow_attachment(start):
    reading = asyncio.Event()

    class SlowReader(Hook):
        async def on_message(self, run, message, entry):
            if message.text == "a long PDF":
                reading.set()
                await asyncio.Event().wait()
            return entry

    system = await start()
    system.runtime.add_hook(SlowReader())
    await system.say("a long PDF")
    await reading.wait()
    await system.worker.stop()
    reading.clear()
    await system.start_worker()
    assert (await system.next_sent()).text == "echo: a long PDF", "a handover in the middle loses nothing"

    system.runtime.add_hook(SlowReader())
    await system.say("a long PDF")
    await reading.wait()
    assert [await system.ask("/stop"), await system.ask("hello")] == ["Stopped.", "echo: hello"]


@pytest.mark.parametrize("url", ["redis://:hunter#two@127.0.0.1", "redis://:hunter[two@127.0.0.1"])
def test_a_malformed_redis_url_is_refused_without_its_password(url, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REDIS_URL", url)
    with pytest.raises(SettingsError, match=r"REDIS_URL.*percent-encoded") as refusal:
        load_settings()
    assert "hunter" not in str(refusal.value)
