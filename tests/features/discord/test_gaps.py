"""What people write while no bot listens."""

import asyncio
from datetime import timedelta

import pytest

from loopline.features.discord import BOOKMARK
from loopline_core.store import StoreUnavailable, inbox
from loopline_core.store.backup.snapshots import backup_filter
from tests.support.discord_chats import BOT
from tests.support.waiting import until

slow = pytest.mark.slow


def heard(system):
    """In the conversation that was last answered."""
    return [entry.text for entry in system.model.requests[-1].entries if entry.role == "user"]


async def test_a_new_bot_reads_what_was_missed_once_and_in_order(platform, server, launch):
    system, direct, channel = await launch(), server.private(2), server.group()
    thread = channel.open_thread(channel.say("a topic"))
    await direct.ask("before")
    await system.settled()
    await system.bot.kill()
    server.private(1).say("the owner's first words")
    thread.mention("in a thread")
    for number in range(250):
        channel.mention(f"m{number}") if number % 100 == 0 else channel.say("chatter")
    direct.say("missed")
    server.fail("history", "reset", times=3)
    await system.start_bot(platform.open_channel)
    channel.mention("live")
    for chat, last in ((direct, "missed"), (thread, "in a thread"), (channel, "live")):
        await until(lambda: f"echo: {last}" in chat.texts)  # noqa: B023
    await system.settled()
    assert direct.texts == ["echo: before", "echo: missed"]
    assert server.private(1).texts == ["echo: the owner's first words"]
    channel.mention("last")
    await until(lambda: "echo: last" in channel.texts)
    assert heard(system) == ["m0", "m100", "m200", "live", "last"]


async def test_a_message_survives_a_bot_that_dies_while_the_store_is_away(platform, launch, monkeypatch):
    system, chat, attempts = await launch(), platform.group(), []

    async def out_of_reach(*given, **options):
        attempts.append(given)
        await asyncio.sleep(0.02)
        raise StoreUnavailable("down")

    with monkeypatch.context() as outage:
        outage.setattr(inbox, "accept", out_of_reach)
        chat.mention("one")
        # Later than the overlap, so that a bookmark that moved too soon would lose the first.
        platform.server.skip(seconds=60)
        chat.say("chatter")
        chat.mention("two")
        await until(lambda: len(attempts) > 3)
        await system.bot.kill()
    await system.start_bot(platform.open_channel)
    await until(lambda: "echo: two" in chat.texts)
    assert heard(system) == ["one", "two"]


@slow
@pytest.mark.parametrize("resumable", [True, False])
async def test_a_cut_connection_loses_nothing(server, launch, resumable):
    system, chat = await launch(), server.private(2)
    await chat.ask("before")
    await server.gateway.cut(resumable=resumable)
    chat.say("during")
    await until(lambda: server.gateway.listening)
    chat.say("after")
    await until(lambda: "echo: after" in chat.texts)
    assert heard(system) == ["before", "during", "after"]
    assert (server.gateway.identified, server.gateway.resumed) == ((1, 1) if resumable else (2, 0))


@slow
async def test_one_bot_listens_and_another_takes_over(platform, server, launch):
    system, chat = await launch(lease_seconds=1), server.private(2)
    await chat.ask("one")
    first = system.bot
    await system.start_bot(platform.open_channel)
    await chat.ask("two")
    await asyncio.sleep(1.2)
    assert server.gateway.identified == 1
    await first.kill()
    assert (await chat.ask("three")).text == "echo: three"
    assert server.gateway.identified == 2 and len(server.gateway.listening) == 1


@slow
async def test_a_server_that_was_out_of_service_is_read_when_it_returns(server, launch):
    server.gateway.server_is_down = True
    await launch()
    channel, direct = server.group(), server.private()
    await direct.ask("first")
    channel.mention("meanwhile")
    server.skip(seconds=60)
    await direct.ask("later")
    server.gateway.bring_server_back()
    assert (await channel.next_message()).text == "echo: meanwhile"


@slow
async def test_messages_past_the_queues_limit_come_from_history(server, launch, monkeypatch):
    monkeypatch.setattr("loopline.features.discord.gateway.MAX_WAITING", 4)
    system, chat = await launch(), server.private()
    await chat.ask("first")
    reads = server.counts["history"]
    for number in range(12):
        chat.say(f"m{number}")
    await until(lambda: "echo: m11" in chat.texts)
    assert heard(system)[1:] == [f"m{number}" for number in range(12)] and server.counts["history"] > reads


@slow
async def test_history_brings_nothing_stale(platform, server, launch, monkeypatch):
    chat = server.group()
    server.gateway.identified = 1
    chat.mention("before the bot first ran")
    monkeypatch.setattr("loopline.features.discord.history.OVERLAP", 0)
    await asyncio.sleep(0.01)
    system = await launch(allowed_users="")
    await until(lambda: server.gateway.listening)
    assert "not open to you" in (await chat.ask("@bot as a stranger", 2)).text
    await chat.ask(f"@bot /allow <@{2}>")
    await system.settled()
    await system.bot.kill()
    await system.store.apply(BOOKMARK().set(str(chat.log[0].id)))
    await system.start_bot(platform.open_channel)
    assert (await chat.ask("@bot allowed", 2)).text == "echo: allowed"
    await system.settled()

    await system.bot.kill()
    chat.mention("too old")
    monkeypatch.setattr("loopline.features.discord.history.LOOK_BACK", timedelta())
    await asyncio.sleep(0.01)
    await system.start_bot(platform.open_channel)
    await until(lambda: server.gateway.identified == 4)
    await chat.ask("@bot new")
    assert heard(system) == ["allowed", "new"] and chat.log[-1].author == BOT


def test_a_backup_leaves_the_bookmark_out(make_settings):
    assert not backup_filter(make_settings())(BOOKMARK().name)
