"""What every chat platform must do, through its real client library against a strict local server.

Matrix's is a real Synapse. Its turn and Discord's are in the slow set.
"""

import asyncio
import time
from dataclasses import replace

import pytest

from bot.channel import RESEND_MARK
from loopline import tool
from loopline_core.store import StoreFull, StoreUnavailable, closed_chats, inbox, outbox, runs
from loopline_core.store.keys import Key
from tests.support.platforms import on_every_platform
from tests.support.scripted import call
from tests.support.waiting import until
from worker.tools.decorator import tool_of

pytestmark = [on_every_platform, pytest.mark.usefixtures("no_previews")]


@pytest.fixture
def three_parts(platform):
    return [letter * (1500 if platform.name == "discord" else 3000) for letter in "abc"]


@pytest.fixture
def restart():
    @tool(effect="sensitive")
    def restart(name: str) -> str:
        """Restart a service."""
        done.append(name)
        return "restarted"

    done = restart.done = []
    return restart


async def test_a_private_message_gets_one_plain_answer(platform, launch):
    system, chat = await launch(), platform.private()
    chat.say("héllo 👋")
    answer = await chat.next_message()
    await system.settled()
    assert chat.texts == ["echo: héllo 👋"] and len(chat.sent) == 1
    assert not (answer.edits or answer.link_preview or platform.server.refusals)


async def test_in_a_group_the_bot_answers_when_mentioned_and_knows_who_spoke(platform, launch):
    system, chat = await launch(), platform.group()
    chat.say("among ourselves", user=platform.user(3))
    chat.mention("for you", user=platform.user(2))
    await chat.next_message()
    await system.settled()
    assert chat.texts == ["echo: for you"]
    assert [entry.speaker for entry in system.model.requests[0].entries if entry.role == "user"] == ["User 2"]


async def test_a_stranger_is_told_their_id_and_reaches_no_model(platform, launch):
    system, chat = await launch(allowed_users=""), platform.private(2)
    chat.say("hi")
    assert f"{platform.name}:{platform.user(2)}" in (await chat.next_message()).text
    assert not system.model.requests


async def test_messages_enter_once_and_in_order_though_some_come_twice(platform, launch):
    system, chat = await launch(), platform.private()
    sent = [chat.say(f"m{number}") for number in range(8)]
    await chat.next_message()
    platform.resend(chat, sent[0])
    chat.say("last")
    await until(lambda: "echo: last" in chat.texts)
    said = [entry.text for entry in system.model.requests[-1].entries if entry.role == "user"]
    assert said == [*(f"m{number}" for number in range(8)), "last"]


async def test_a_message_is_not_acknowledged_until_it_is_stored(platform, launch, monkeypatch):
    system, chat, attempts = await launch(), platform.private(), []

    async def out_of_reach(*given, **options):
        attempts.append(given)
        await asyncio.sleep(0.02)
        raise StoreUnavailable("down")

    if platform.name == "slack":
        platform.server.outbound.ack_seconds = 0.1
    with monkeypatch.context() as outage:
        outage.setattr(inbox, "accept", out_of_reach)
        chat.say("hi")
        await until(lambda: len(attempts) > 1)
        assert platform.server.unconfirmed and not chat.sent
    await chat.next_message()
    await system.settled()
    assert chat.texts == ["echo: hi"]


async def test_a_card_outlives_the_bot_and_runs_its_call_once_for_the_right_person(platform, launch, restart):
    system, chat = await launch(restart), platform.group()
    system.model.will(call("restart", name="web `x` <b>"))
    chat.mention("go", user=platform.user(2))
    card = await chat.next_message()
    assert "web `x` <b>" in platform.code(card)[0]
    assert list(card.buttons) == ["Approve", "Deny", "Always", "Edit", "Deny with reason"]
    approve = platform.button_of(card, "Approve")
    await system.settled()
    await system.bot.stop()
    await system.start_bot(platform.open_channel)

    await approve(platform.user(3)).answered()
    assert not restart.done
    await approve(platform.user(2)).answered()
    await approve(platform.user(2)).answered()
    assert (await chat.next_message()).text == "result: restarted"
    await until(lambda: "Approved by User 2" in card.text)
    assert restart.done == ["web `x` <b>"] and not card.buttons


async def test_arguments_too_long_for_a_card_come_whole_in_a_file(platform, launch, restart):
    system, chat = await launch(restart), platform.private()
    system.model.will(call("restart", name=(name := "x" * 6000 + "; rm -rf /")))
    chat.say("go")
    file, card = (await chat.next_message()).file, await chat.next_message()
    assert card.text.startswith("Restart?\n") and file.data.startswith(b"Restart\n")
    assert name in file.data.decode() and "Approve" in card.buttons
    assert file.name in card.text and file.name[len("arguments-") : -len(".txt")] in str(card.buttons)


async def test_where_files_are_refused_long_arguments_and_replies_come_as_messages(platform, launch, restart):
    platform.refuse_files()
    system, chat = await launch(restart), platform.private()
    words = [f"w{number}" for number in range(5000)]
    system.model.will(call("restart", name="x" * 5000), " ".join(words))
    chat.say("go")
    card = await until(lambda: next((each for each in chat.messages if "Approve" in each.buttons), None))
    assert "x" * 5000 in "".join(code for each in chat.messages for code in platform.code(each))
    before = len(chat.messages)
    await platform.button_of(card, "Approve")(platform.user(1)).answered()
    await until(lambda: words[-1] in chat.texts[-1])
    assert " ".join(chat.texts[before:]).split() == words
    assert not await outbox.undelivered(system.store)


async def test_a_card_shows_no_secret_in_what_always_would_allow(platform, launch, restart):
    exact = replace(tool_of(restart), always_means_same_arguments=True)
    system, chat = await launch(exact, api_token="token-0123456789"), platform.private()
    system.model.will(call("restart", name="token-0123456789"))
    chat.say("go")
    card = await chat.next_message()
    assert "Always allows this exact call" in card.text and "0123456789" not in card.text


async def test_reset_withdraws_a_card_and_forgets_the_conversation(platform, launch, restart):
    system, chat = await launch(restart), platform.private()
    system.model.will(call("restart", name="web"))
    chat.say("my plan")
    approve = platform.button_of(card := await chat.next_message(), "Approve")
    chat.say("/reset")
    await until(lambda: "Withdrawn" in card.text)
    await approve(platform.user(1)).answered()
    chat.say("hello")
    await until(lambda: "echo: hello" in chat.texts)
    assert "my plan" not in [entry.text for entry in system.model.requests[-1].entries]
    assert not restart.done


async def test_the_models_text_cannot_ping_anyone_or_grow_buttons(platform, launch):
    system, chat = await launch(), platform.group()
    text = "<!channel> <@U2> @everyone @someone_else [x](tg://user?id=2) https://example.com **b**"
    text += " @alice_a/@bobby_b @\u202acarol_c @&#13;david_d @e\u030alena_e @\u0333\u033ffrank_f"
    system.model.will(text, text)
    if platform.bad_markup:
        platform.server.fail(platform.send, skip=1, **platform.bad_markup)
    for _ in ("formatted", "plain"):
        chat.mention("go")
        answer = await chat.next_message()
        assert not (platform.pings(answer) or answer.buttons or answer.link_preview)


async def test_awkward_markdown_is_formatted_and_a_rate_limit_does_not_make_it_plain(platform, launch):
    system, chat = await launch(), platform.private()
    system.model.will("**Done**: a_b and x < 3, ** unclosed\n```py\nprint(1)\n```")
    platform.server.fail(platform.send, 429, retry_after=0.4)
    began = time.monotonic()
    chat.say("go")
    answer = await chat.next_message()
    assert time.monotonic() - began >= 0.4 and platform.server.counts[platform.send] == 2
    assert answer.text.startswith("Done: a_b and x < 3, ** unclosed")
    assert (platform.bold(answer), platform.code(answer)) == (["Done"], ["print(1)"])


async def test_refused_markup_is_resent_as_plain_text(platform, launch):
    if not platform.bad_markup:
        pytest.skip("This platform refuses no markup.")
    system, chat = await launch(), platform.private()
    system.model.will("**Read** [this](https://example.com/a) & <that>")
    platform.server.fail(platform.send, **platform.bad_markup)
    chat.say("go")
    answer = await chat.next_message()
    assert all(piece in answer.text for piece in ("Read this", "https://example.com/a", "& <that>"))
    assert not platform.bold(answer) and RESEND_MARK not in answer.text


async def test_a_long_code_block_is_split_into_code_blocks_that_add_up(platform, launch):
    system, chat = await launch(), platform.private()
    code = "\n".join(f"    line_{number:03} = '<*{number:03}*> 😀'  # end" for number in range(280))
    system.model.will(f"```python\n{code}\n```")
    chat.say("go")
    await chat.next_message()
    await system.settled()
    assert len(code) > 9000 and len(chat.messages) > 2
    assert all(platform.code(part) == [part.text] for part in chat.messages)
    assert "\n".join(chat.texts) == code


async def test_a_very_long_reply_comes_as_a_file(platform, launch):
    system, chat = await launch(), platform.private()
    system.model.will(answer := "\n".join(f"- point {number}" for number in range(3000)))
    chat.say("go")
    await until(lambda: chat.messages and chat.messages[-1].file)
    assert chat.messages[-1].file.data.decode() == answer


async def test_a_connection_dropped_after_part_two_repeats_nothing_unmarked(platform, launch, three_parts):
    system, chat = await launch(), platform.private()
    system.model.will("\n\n".join(three_parts))
    platform.server.fail(platform.send, "drop", skip=1)
    chat.say("go")
    await chat.next_message()
    await system.settled()
    marked = [text for text in chat.texts if text.startswith(RESEND_MARK)]
    assert [text for text in chat.texts if text not in marked] == three_parts
    # Telegram alone cannot show that the part arrived.
    assert [text[-1] for text in marked] == (["b"] if platform.name == "telegram" else [])
    assert len(system.model.requests) == 1


async def test_another_bot_finishes_a_reply_whose_bot_died_in_the_middle(platform, launch, three_parts):
    system, chat = await launch(lease_seconds=600), platform.private()
    system.model.will("\n\n".join(three_parts))
    fault = platform.server.fail(platform.send, "hang", skip=1)
    chat.say("go")
    await until(lambda: fault.fired)
    await system.bot.kill()
    # The dead bot's lease runs out.
    [session] = await system.store.call("ZRANGE", Key.DELIVERIES + platform.name, 0, -1)
    await system.store.call("ZADD", Key.DELIVERIES + platform.name, 0, session)
    await system.start_bot(platform.open_channel)
    await system.settled()
    assert [(RESEND_MARK in text, text[-1]) for text in chat.texts] == [
        (False, "a"),
        # Matrix drops a repeat by its transaction id, so it needs no mark.
        (platform.name != "matrix", "b"),
        (False, "c"),
    ]


async def test_a_chat_that_shut_the_bot_out_is_set_aside_and_blocks_no_other(platform, launch):
    system, closed, other = await launch(), platform.private(2), platform.private(3)
    platform.shut_out(closed)
    closed.say("hi")
    other.say("hi")
    await other.next_message()
    [lost] = await until(lambda: outbox.undelivered(system.store))
    assert lost.entry.text == "echo: hi" and lost.cause
    assert platform.server.counts[platform.send] == 2


@pytest.mark.parametrize("word", ["hello", "/help", "a press"])
async def test_a_closed_chat_costs_no_request_until_it_is_heard_from(platform, launch, restart, word):
    system, chat = await launch(restart), platform.private()
    system.model.will(call("restart", name="web"))
    chat.say("go")
    approve = platform.button_of(await chat.next_message(), "Approve")
    await system.settled()
    [run] = await runs.open_runs(system.store, f"{platform.name}:{chat.id}")
    route = run.request.route
    if taking_effect := platform.shut_out(chat):
        await taking_effect
    for text in "abc":
        await system.store.apply(outbox.notice(route, text))
        await system.delivered()
    await system.settled()
    kept = [each.entry.text for each in await outbox.undelivered(system.store)]
    assert kept == ["c", "b", "a"]
    assert (platform.server.counts[platform.send], len(system.model.requests)) == (2, 1)

    platform.let_in(chat)
    approve(platform.user(1)) if word == "a press" else chat.say(word)

    await chat.next_message()
    assert not await closed_chats.why_closed(system.store, route)


async def test_a_card_that_was_deleted_does_not_close_its_chat(platform, launch, restart):
    if platform.name == "matrix":
        pytest.skip("A deleted message takes no reaction. tests/features/matrix withdraws such a card.")
    system, chat = await launch(restart), platform.private()
    system.model.will(call("restart", name="web"))
    chat.say("go")
    approve = platform.button_of(card := await chat.next_message(), "Approve")
    await system.settled()
    card.deleted = True
    approve(platform.user(1))
    await until(lambda: "result: restarted" in chat.texts)


async def test_a_file_reaches_the_model_and_its_download_holds_up_nobody(platform, launch):
    system, slow, other = await launch(lease_seconds=0.5), platform.private(2), platform.private(3)
    stuck = platform.server.fail(platform.download, "hang")
    platform.say_with_file(slow, "slow", platform.File("a.txt", b"never", "text/plain"))
    await until(lambda: stuck.fired)
    platform.say_with_file(other, "read it", platform.File("notes.txt", b"the code is 42", "text/plain"))
    await other.next_message()
    assert any("the code is 42" in entry.context for entry in system.model.requests[0].entries)

    await system.bot.kill()
    await system.start_bot(platform.open_channel)
    assert (await slow.next_message()).text == "echo: slow"
    assert any("never" in entry.context for entry in system.model.requests[-1].entries)


async def test_a_file_over_the_limit_gets_a_clear_reply_and_the_chat_goes_on(platform, launch):
    await launch(max_file_bytes=1000)
    chat = platform.private()
    platform.say_with_file(chat, "", platform.File("big.txt", b"x" * 1001, "text/plain"))
    await until(lambda: any("big.txt" in text for text in chat.texts))
    chat.say("hello")
    await until(lambda: "echo: hello" in chat.texts)
    assert not platform.server.counts[platform.download]


async def test_a_file_that_the_store_has_no_room_for_says_so(platform, launch):
    system, chat = await launch(), platform.private()
    store_call = system.store.call

    async def refuse_the_file(*command, **options):
        if b"no room for this" in command:
            raise StoreFull("Redis is full")
        return await store_call(*command, **options)

    system.store.call = refuse_the_file
    platform.say_with_file(chat, "", platform.File("a.txt", b"no room for this", "text/plain"))
    assert "I could not read a.txt: my store is full" in (await chat.next_message()).text


async def test_a_file_that_the_agent_sends_arrives_in_the_chat(platform, launch):
    system, chat = await launch(allow_tools="write_file"), platform.private()
    system.model.will(call("write_file", path="out.csv", content="a,b"), call("send_file", path="out.csv"))
    chat.say("go")
    file = (await chat.next_message()).file
    assert (file.name, file.data) == ("out.csv", b"a,b")
