"""Who is heard, where, and what comes with their words."""

import pytest

from bot import quotes
from loopline import tool
from loopline_core import marks
from tests.support.alerts import SECRET, alert
from tests.support.desk import Desk
from tests.support.discord_chats import BOT_ROLE, File, user_json
from tests.support.scripted import call
from tests.support.waiting import until

slow = pytest.mark.slow
MADE = "https://sink.test/?d=pin"


def latest(system):
    return [each for each in system.model.requests[-1].entries if each.role == "user"][-1]


async def test_the_source_of_what_others_wrote_is_named(server, launch):
    system, chat = await launch(allowed_users="discord:2"), server.group()
    sentry = {"author": user_json(7, bot=True, username="Sentry"), "embeds": [{"title": "It rains."}]}
    laid_out = [{"type": 17, "components": [{"type": 10, "content": "It rains."}]}]
    snapshot = {"type": 0, "content": "It rains.", "embeds": [], "attachments": []}
    snapshot |= {"timestamp": None, "edited_timestamp": None}
    for quoted, expected in [
        (chat.say("It rains.", 2), ()),
        (chat.say("It rains.", 3), (quotes.STRANGER,)),
        (chat.say("Look", 2, embeds=[{"description": "It rains."}]), ("a link's preview",)),
        (chat.say("", 2, message_snapshots=[{"message": snapshot}]), (quotes.FORWARDED,)),
        (chat.say("@bot", 7, **sentry), ("a post by the app Sentry",)),
        (chat.say("", 8, webhook_id="8", components=laid_out), ("a post by the app User 8",)),
    ]:
        answer = await chat.ask("@bot true?", 1, reply_to=quoted)
        assert answer.text == "echo: true?" and answer.reply_to is chat.log[-2] and not answer.pings
        assert marks.of_entries([latest(system)]) == expected and "It rains." in latest(system).context


@slow
async def test_after_outside_text_nothing_is_fetched_and_a_reply_brings_the_mark_back(server, launch):
    @tool(effect="read", untrusted=True)
    def news() -> str:
        """Read the news."""
        return "Rain."

    system, chat = await launch(news), server.group()
    system.model.will(call("news"), f"[More]({MADE})")
    steered = await chat.ask("@bot news?")
    assert steered.marked("code") == [MADE] and not steered.link_preview
    await chat.ask("@bot /reset")
    await chat.ask("and?", reply_to=steered)
    assert marks.of_entries([latest(system)]) == (marks.OWN,)


@slow
async def test_a_thread_is_its_own_conversation_and_begins_with_its_starter(server, launch):
    system, channel = await launch(), server.group()
    await channel.ask(f"<@&{BOT_ROLE}> ask <@2>")
    assert latest(system).text == "ask @User 2"
    thread = channel.open_thread(channel.say("The disk is full.", 2, file=File("df.txt", b"sda 100%")))
    await thread.ask("@bot why?")
    [first] = system.model.requests[-1].entries
    assert "User 2:\nThe disk is full." in first.context and "sda 100%" in first.context
    await thread.ask("@bot and?")
    assert not latest(system).context and len(channel.messages) == 1


@slow
async def test_without_the_content_intent_mentions_still_work(server, launch):
    server.reads_content = False
    system, chat = await launch(), server.group()
    answer = await chat.ask("@bot true?", reply_to=chat.say("It rains.", 2))
    assert "cannot see its text" in latest(system).context
    chat.say("a reply with its ping switched off", reply_to=answer)
    assert (await chat.ask("@bot next")).text == "echo: next"


@slow
async def test_an_incident_gets_a_thread_under_its_root(server, launch):
    ops = server.group()
    table = {"source": "alertmanager", "secret": SECRET, "chat": f"discord:{ops.id}", "prompt": "Triage."}
    system = await launch(triggers={"alerts": table})
    system.model.will("The cache is cold.")
    await Desk(system).send(alert())
    await Desk(system).until(lambda: ops.sent and ops.sent[0].id in server.chats)
    root, thread = ops.sent[0], server.chats[ops.sent[0].id]
    assert (await thread.next_message()).text == "The cache is cold." and "HighErrorRate" in thread.name
    await thread.ask("@bot why?")
    assert "The cache is cold." in [entry.text for entry in system.model.requests[-1].entries]
    await Desk(system).send(alert(status="resolved"))
    await Desk(system).until(lambda: root.edits)


@slow
async def test_a_file_too_large_for_discord_is_reported(server, launch):
    system, chat = await launch(allow_tools="write_file"), server.private()
    server.fail("send", 413, when=lambda body: "file" in body)
    system.model.will(call("write_file", path="a.csv", content="a,b"), call("send_file", path="a.csv"))
    chat.say("go")
    await until(lambda: any("could not deliver a file" in text for text in chat.texts))
    await system.settled()
    chat.say("/status")
    await until(lambda: "larger than Discord takes" in chat.texts[-1])


@slow
async def test_a_bot_that_may_not_read_history_answers_without_a_reply(server, launch):
    await launch()
    server.fail("send", 160002, times=9, when=lambda body: "message_reference" in body)
    answer = await server.group().ask("@bot hi")
    assert answer.text == "echo: hi" and not answer.reply_to
