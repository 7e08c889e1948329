import asyncio
import re

from bot.channel import Refused
from loopline.features.console import LINK, SESSION
from loopline_core.store import outbox
from loopline_core.store.backup.snapshots import backup_filter
from tests.support.api import add_key
from tests.support.console import Html
from tests.support.system import RecordingChannel
from tests.support.waiting import until

NOTES = "tests.support.notes_plugin"
MEMBER = "telegram:2"


async def test_a_link_survives_previews_works_once_and_returns_to_the_page(console, redis_server):
    served = await console(worker=False)
    link, first, second = await served.link(MEMBER), await served.stranger(), await served.stranger()

    asked = await first.get("/usage", days="7")
    assert (asked.status, "/console" in asked.text()) == (401, True)
    assert (await second.http.head(link)).status_code == 200
    offers = [Html((await each.http.get(link)).text) for each in (first, second)]
    assert "User 2" in offers[0].text()

    entered = await first.submit(offers[0], "/sign-in")
    assert entered.tree.get_element_by_id("main").get("data-address") == "/console/usage?days=7"
    assert "used up" in (await second.submit(offers[1], "/sign-in")).text()
    # The link in the chat still leads someone who is signed in to the console.
    assert [(await each.http.get(link)).status_code for each in (first, second)] == [200, 401]

    await served.system.delivered()
    redis, wanted = redis_server.client, backup_filter(served.system.settings)
    keys = redis.keys("loopline:console-*")
    assert len(keys) == 2 and not any(map(wanted, keys)) and all(redis.ttl(key) > 0 for key in keys)
    stored = str([(key, redis.get(key) if redis.type(key) == "string" else "") for key in redis.keys()])  # noqa: SIM118
    assert not any(secret in stored for secret in (link.partition("=")[2], *first.http.cookies.values()))


async def test_a_link_is_given_just_to_a_person_in_private(console, redis_server):
    served = await console(worker=False)
    program = await served.stranger()
    key = await add_key(served.system, "ci", "ask")

    assert "direct message" in await served.system.ask("/console", MEMBER, "telegram:-5")
    reply = await program.http.post("/ask", json={"question": "/console"}, headers=key)
    assert "is for people" in reply.json()["reply"]
    assert redis_server.client.keys(LINK.prefix + "*") == []


async def test_with_no_port_the_chat_says_what_to_set(start):
    assert "LOOPLINE_HTTP_PORT" in await (await start(worker=False)).ask("/console")


async def test_an_undelivered_link_is_not_kept_for_operators_to_read(start):
    class Refusing(RecordingChannel):
        async def send(self, send, part):
            raise Refused("blocked")

    system = await start(channel=Refusing(), worker=False, public_url="https://bot.example.com")
    token = re.search(r"token=(\w+)", (await system.say("/console", MEMBER)).text)[1]
    assert token not in str(await until(lambda: outbox.undelivered(system.store)))


async def test_revoking_ends_sessions_links_and_streams_for_good(console):
    served = await console(worker=False, plugins=NOTES)
    member, spare = await served.sign_in(MEMBER), await served.link(MEMBER)
    async with member.watch("/notes") as events:
        assert (await anext(events))[0] == "page"
        await served.system.ask(f"/revoke {MEMBER}")
        assert [name async for name, _ in events] == ["gone"]

    await served.system.ask(f"/allow {MEMBER}")
    await served.link(MEMBER)
    assert "session has ended" in (await member.get()).text()
    assert (await member.http.get(spare)).status_code == 401


async def test_signing_out_here_and_everywhere(console, redis_server):
    served = await console(worker=False)
    laptop, phone, tablet = [await served.sign_in(MEMBER) for _ in range(3)]

    assert "signed out" in (await laptop.submit(await laptop.get(), "/sign-out")).text()
    assert len(redis_server.client.keys(SESSION.prefix + "*")) == 2
    await phone.submit(await phone.get(), "/sign-out", everywhere="yes")
    pages = await asyncio.gather(laptop.get(), phone.get(), tablet.get())
    assert [page.status for page in pages] == [401] * 3
