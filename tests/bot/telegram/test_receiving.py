"""On Telegram a message is stored before acknowledged, once, and in order."""

import asyncio

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer, unused_port

from bot.telegram import open_channel
from bot.telegram.updates import NOT_TAKEN
from loopline_core.settings.fields import SettingsError
from loopline_core.store import open_store
from tests.support.processes import Processes
from tests.support.redis_server import RedisServer
from tests.support.system import System
from tests.support.waiting import until


async def said(system, chat):
    return [entry.text for entry in await system.transcript(f"telegram:{chat.id}") if entry.role == "user"]


async def test_a_backlog_enters_each_conversation_once_and_in_order(connect, telegram):
    chats = [telegram.private(user) for user in range(1, 9)]
    texts = [f"message {number}" for number in range(20)]
    sent = [chat.say(text) for text in texts for chat in chats]
    system = await connect()
    await until(lambda: not telegram.unconfirmed)

    telegram.redeliver(sent[0].update)

    await until(lambda: not telegram.unconfirmed)
    await system.settled()
    assert [await said(system, chat) for chat in chats] == [texts] * len(chats)


async def test_a_full_batch_that_ends_with_an_old_update_is_confirmed_whole(connect, telegram):
    old, *_ = [telegram.private().say(pinned_message={}).update for _ in range(99)]
    telegram.redeliver(old)
    await connect()

    await until(lambda: not telegram.unconfirmed)
    assert telegram.called("getUpdates")[1]["offset"] == str(old["update_id"] + 99)


async def test_updates_that_cannot_be_used_hold_up_no_other(connect, telegram, monkeypatch):
    system, chat = await connect(), telegram.private()
    receive = system.intake.receive

    async def choke(message):
        assert message.text != "poison"
        return await receive(message)

    monkeypatch.setattr(system.intake, "receive", choke)
    telegram.push("message", {"message_id": "?", "chat": None})
    chat.say(pinned_message={})

    assert await chat.ask("poison") == NOT_TAKEN
    assert await chat.ask("fine") == "echo: fine"
    await until(lambda: not telegram.unconfirmed)


async def test_a_poll_that_is_never_answered_is_repeated_from_the_same_offset(connect, telegram, timings):
    timings.update(poll=0.1, poll_deadline=0.5)
    await connect()
    chat = telegram.private()
    offset = str(chat.say("one").update["update_id"] + 1)
    await chat.next_message()
    hang = telegram.fail("getUpdates", "hang", when=lambda given: given.get("offset") == offset)
    await until(lambda: hang.fired)
    polls = telegram.counts["getUpdates"]

    assert await chat.ask("two") == "echo: two"
    assert telegram.called("getUpdates")[polls]["offset"] == offset


async def test_polling_outlasts_errors_and_a_webhook_left_behind(connect, telegram):
    telegram.webhook = {"url": "https://old.example.org"}
    for kind in (502, "drop"):
        telegram.fail("getUpdates", kind)
    await connect()

    assert await telegram.private().ask("hi") == "echo: hi"
    assert telegram.webhook is None


async def test_nothing_is_acknowledged_while_redis_is_away(connect, telegram):
    with RedisServer(durable=True) as redis:
        system, chat = await connect(redis_url=redis.url), telegram.private()
        await chat.ask("before")
        await system.settled()
        system.store.retry_seconds = 0.1
        redis.kill()
        chat.say("during")
        await until(lambda: telegram.unconfirmed[-1].offered)
        await asyncio.sleep(0.6)
        assert [each.update["message"]["text"] for each in telegram.unconfirmed] == ["during"]

        redis.start()

        await chat.shows("echo: during")
        assert await said(system, chat) == ["before", "during"]
        await asyncio.gather(system.bot.kill(), system.worker.kill())


async def test_one_bot_polls_and_a_kill_after_it_acknowledges_loses_nothing(
    make_settings, telegram, tmp_path, open_quickly
):
    settings = make_settings(**telegram.settings, lease_seconds=2)
    env = {
        "REDIS_URL": settings.redis_url.get_secret_value(),
        "LOOPLINE_OWNERS": "telegram:1",
        **telegram.env,
    }
    env |= {"LOOPLINE_LEASE_SECONDS": "2", "LOOPLINE_LOG_LEVEL": "debug", "LOOPLINE_MODEL": "none"}
    env |= {"OPENAI_BASE_URL": telegram.url}
    chat = telegram.private()
    with Processes(tmp_path, **env) as processes:
        telegram.fail("getUpdates", "reset")
        first = await (await processes.role("bot")).prints("telegram_poll_failed")
        async with System(settings) as system:
            await system.start_bot(open_quickly)
            chat.say("acknowledged")
            await until(lambda: not telegram.unconfirmed)
            assert telegram.refusals == []

            first.kill()
            await system.start_worker()

            assert (await chat.next_message()).text == "echo: acknowledged"
            assert await chat.ask("taken over") == "echo: taken over"
    assert telegram.token not in first.output and "acknowledged" not in first.output


@pytest.fixture
async def hooked(connect):
    """A system in webhook mode, and its address."""
    port = unused_port()
    system = await connect(telegram_webhook_url=f"http://127.0.0.1:{port}", http_port=unused_port())
    [(path, hook)] = system.channel.webhooks().items()

    async def handle(request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        status, body = await hook(headers, await request.read())
        return web.Response(status=status, text=body)

    application = web.Application()
    application.router.add_post(path, handle)
    async with TestServer(application, port=port) as server:
        yield system, server.make_url(path)


async def test_a_webhook_takes_updates_that_carry_the_secret_and_no_others(hooked, telegram):
    (system, url), chat = hooked, telegram.private()
    update = chat.say("hi").update
    assert (await chat.next_message()).text == "echo: hi"
    unsigned = update | {"update_id": 5}
    header, secret = "X-Telegram-Bot-Api-Secret-Token", telegram.webhook["secret_token"]

    async with aiohttp.ClientSession() as session:
        for headers, body, status in [
            ({}, {"json": unsigned}, 403),
            ({header: "wröng"}, {"json": unsigned}, 403),
            ({header: secret}, {"data": "{"}, 400),
            ({header: secret}, {"json": update}, 200),
        ]:
            async with session.post(url, headers=headers, **body) as response:
                assert response.status == status

    await system.settled()
    assert await said(system, chat) == ["hi"] and not telegram.counts["getUpdates"]


async def test_a_webhook_does_not_acknowledge_what_the_store_refuses(hooked, telegram, redis_server):
    (_, url), chat = hooked, telegram.private()
    headers = {"X-Telegram-Bot-Api-Secret-Token": telegram.webhook["secret_token"]}
    redis_server.client.config_set("maxmemory", 1)
    try:
        update = chat.say("hi").update
        async with (
            aiohttp.ClientSession() as session,
            session.post(url, headers=headers, json=update) as response,
        ):
            assert response.status == 503
    finally:
        redis_server.client.config_set("maxmemory", 0)

    assert (await chat.next_message()).text == "echo: hi"


async def test_a_slow_webhook_request_holds_up_its_own_chat_alone(hooked, telegram, monkeypatch):
    (system, _), slow, released = hooked, telegram.private(2), asyncio.Event()
    receive = system.intake.receive

    async def receive_slowly(message):
        if message.text == "first":
            await released.wait()
        return await receive(message)

    monkeypatch.setattr(system.intake, "receive", receive_slowly)
    slow.say("first")
    slow.say("second")
    assert await telegram.private(3).ask("hi") == "echo: hi"
    released.set()

    await slow.shows("second")
    await system.settled()
    assert await said(system, slow) == ["first", "second"]


async def test_a_webhook_needs_a_port(make_settings, telegram):
    async with open_store(make_settings(**telegram.settings, telegram_webhook_url="https://a.org")) as store:
        with pytest.raises(SettingsError, match="LOOPLINE_HTTP_PORT"):
            open_channel(store)


async def test_a_message_that_telegram_brings_late_takes_its_place_by_its_id(telegram, connect):
    system, chat = await connect(worker=False), telegram.private(1)
    chat.say("first")
    first = telegram.unconfirmed.pop().update
    chat.say("second")
    await until(lambda: not telegram.unconfirmed)
    telegram.redeliver(first)
    await until(lambda: not telegram.unconfirmed)
    await system.start_worker()

    await chat.next_message()
    assert [entry.text for entry in system.model.requests[0].entries] == ["first", "second"]
