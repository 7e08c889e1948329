"""The Runs, Usage, Audit and Health pages, over plain HTTP."""

import csv
import json
from datetime import UTC, datetime, timedelta

import pytest

from loopline import tool
from loopline_core.messages import Profile
from loopline_core.outgoing import Outgoing
from loopline_core.store import outbox
from loopline_core.store.keys import Key
from tests.features.console.finance import ANN, ASKER, BO
from tests.features.console.week import GROUP, PRICES, PRIVATE, priced, serve_week
from tests.support.scripted import call
from tests.support.system import OWNER
from worker.models.interface import ModelError
from worker.tools.results import Child, Delegation


async def listed(visitor, **query):
    page = await visitor.get("/runs", **query)
    assert page.status == 200
    return [row.get("id").removeprefix("run-") for row in page.tree.xpath("//tbody/tr")]


def leaked(source):
    return [word for word in PRIVATE if word in source]


async def test_runs_are_found_and_read_just_by_those_who_may(console, done):
    served, private, shared = await serve_week(console, done)
    owner, asker, bo = [await served.sign_in(user) for user in (OWNER, ASKER, BO)]
    today = datetime.now(UTC).date()

    assert [await listed(each) for each in (owner, asker, bo)] == [[shared, private], [private], [shared]]
    assert await listed(owner, person=ASKER, outcome="failed", trigger="chat") == [private]
    assert await listed(owner, q="PARCEL refund", **{"from": today - timedelta(1)}) == [shared]
    assert await listed(owner, q="look_up") == await listed(owner, q=private) == [private]
    assert await listed(owner, to=today - timedelta(2)) == await listed(owner, trigger="scheduled") == []
    assert await listed(asker, q="zebra narwhal") == [private]
    for word in ("zebra", "narwhal", "madeup"):
        assert await listed(owner, q=word) == await listed(owner, q=word, person=ASKER) == []
    assert await listed(bo, q=private) == await listed(bo, q="zebra", person=ASKER) == []

    own, seen = await asker.get(f"/runs/{private}"), await owner.get(f"/runs/{private}")
    assert "The narwhal is gone." in own.text("error") and "No tapir for okapi" in own.text("timeline")
    assert "Cost 0.24" in seen.text("facts") and "refund Done" in seen.text("facts")
    assert "(40% cached)" in seen.text("facts")
    assert "Approved by User 3 and User 4." in seen.text("timeline")
    assert leaked(seen.source) == leaked((await owner.get("/runs")).source) == []
    assert "Refunded the parcel." in (await owner.get(f"/runs/{shared}")).text("reply")

    assert (await bo.get(f"/runs/{private}")).status == (await bo.post(f"/runs/{private}/stop")).status == 404
    assert (await asker.get(f"/runs/{shared}")).status == 404
    for path in ("/audit", "/audit/export.csv", "/audit/verify", "/health"):
        assert (await bo.get(path)).status == 403
    assert (await bo.post("/health/retry", id="1")).status == 403
    assert "just your own" in (await bo.get("/usage", person=ASKER)).text()
    for query in ({"from": "soon"}, {"before": "x"}, {"q": "a b c d e f g h i"}):
        assert (await owner.get("/runs", **query)).status == 422

    everyones, bos = await owner.get("/usage"), await bo.get("/usage")
    assert "User 2 220 40% 0.24" in everyones.text("by-person")
    assert "big 440 40% 0.48" in everyones.text("by-model")
    assert "Message 220 40% 0.24" in bos.text("by-trigger") and "User 2" not in bos.source


async def test_the_audit_page_says_who_approved_what_at_what_cost_and_exports_and_verifies(console, done):
    served, private, _ = await serve_week(console, done)
    owner, store = await served.sign_in(), served.system.store

    page = await owner.get("/audit", topic="approved", tool="ref*")
    assert "User 3 approved refund for User 2" in page.text("entries")
    assert page.text("tally") == "2 entries , from 1 run that cost 0.24 ."
    assert "1 entry" in (await owner.get("/audit", topic="approved", person=ANN, total="yes")).text("tally")
    assert "No entry matches" in (await owner.get("/audit", to="2001-01-01")).text()
    everything = await owner.get("/audit")
    (large,) = everything.tree.xpath(f"//tr[.//a[contains(@href, '{private}')]]")
    assert "6 entries" in large.text_content() and "approved by User 3, User 4" in large.text_content()
    assert "User 1 signed in to the console" in everything.text("entries")
    sheet, data = [await owner.http.get(f"{owner.root}/audit/export.{each}") for each in ("csv", "json")]
    assert "=1+1" in everything.text() and leaked(everything.source + sheet.text + data.text) == []
    rows = list(csv.DictReader(sheet.content.decode("utf-8-sig").splitlines()))
    assert [int(row["number"]) for row in rows] == [row["number"] for row in json.loads(data.text)]
    votes = [
        (row["user"], row["run"], row["run_cost"], row["private"]) for row in rows if row["kind"] == "vote"
    ]
    assert votes == [(ANN, private, "0.24", "yes"), (BO, private, "0.24", "yes")]

    served.system.model.will(call("refund", amount=900))
    await served.system.say("Again", ASKER, GROUP)
    await served.system.press(await served.system.next_card(), "deny", ANN, reason="=SUM(A1)")
    denial = await owner.http.get(f"{owner.root}/audit/export.csv?topic=denied&person={ANN}")
    assert next(csv.DictReader(denial.text.splitlines()))["reason"] == "'=SUM(A1)"
    assert '"amount": 900' in (await owner.get("/audit", topic="denied", person=ANN)).text("entries")

    form = await owner.get("/audit/verify")
    assert "trail verifies" in (await owner.submit(form, "/verify")).text("verdict")
    assert (await owner.submit(form, "/verify", head="nonsense")).status == 422
    await store.call("XDEL", Key.TRAIL, (await store.call("XRANGE", Key.TRAIL, "-", "+"))[2][0])
    assert "Entry 3 is missing" in (await owner.submit(form, "/verify")).text("verdict")


@pytest.mark.slow
async def test_an_owner_follows_a_runs_child_and_stops_it_in_its_sleep(console):
    @tool(effect="read")
    def delegate() -> Delegation:
        return Delegation([Child(text="Read the logs", profile=Profile(kind="helper"))])

    served = await console(delegate, **PRICES)
    system, owner = served.system, await served.sign_in()
    system.model.will(call("delegate"), priced("Fine."), call("wait", seconds=600, reason="for the deploy"))
    run_id = (await system.say("Check later", ASKER, GROUP)).run_id

    await system.settled()
    asleep = await owner.get(f"/runs/{run_id}")
    assert "Wait Asleep Until" in asleep.text("timeline")
    assert "Child run Read the logs Answered" in asleep.text("timeline") and "Cost 0.12" in asleep.text(
        "facts"
    )
    assert await listed(owner, outcome="open") == [run_id]
    assert "/runs/" not in (await system.say("/status", ASKER, GROUP)).text
    await owner.submit(asleep, "/stop")
    await system.settled()
    assert "Stopped by User 1, in the console." in [each.text for each in system.sent_to(GROUP)]
    assert "already ended" in (await owner.submit(asleep, "/stop")).text("flash")
    assert (await listed(owner, outcome="open"), await listed(owner, outcome="cancelled")) == ([], [run_id])


async def test_with_a_public_address_endings_and_status_link_to_the_run(start):
    system = await start(public_url="https://bot.example.com/x")
    url = "https://bot.example.com/x/console/runs/"
    assert await system.ask("hi") == "echo: hi"
    system.model.will(ModelError("No."), call("wait", seconds=600, reason="later"))
    failed = (await system.say("Forwarded", context="Some page")).run_id
    assert (await system.next_sent()).text.endswith(f"Run [{failed}]({url}{failed})")
    asleep = (await system.say("Sleep")).run_id
    await system.settled()
    assert f"\n{url}{asleep}\n" in (await system.say("/status")).text
    assert await system.store.call("KEYS", "loopline:console*") == []


async def test_health_shows_the_system_and_retries_a_reply_once(console):
    served = await console()
    system, owner = served.system, await served.sign_in()
    await system.ask("hi")
    route = system.message("", ASKER).route
    lost = [Outgoing(kind=kind, route=route, text="A zebra") for kind in ("file", "reply")]
    await system.store.apply([write for each in lost for write in outbox.set_aside(each, "blocked")])

    page = await owner.get("/health")
    assert "pid" in page.text("workers") and "telegram 1 bot" in page.text("channels")
    assert "Answered scripted" in page.text("model") and "Working" in page.text("store")
    assert "blocked" in page.text("undelivered") and leaked(page.source) == []
    await owner.submit(page, "/retry")
    assert (await system.next_sent(ASKER)).text == "A zebra"
    assert (await owner.submit(page, "/retry")).status == 409
    assert (await owner.post("/health/retry", id=lost[0].id)).status == 422
    await owner.submit(page, "/dismiss", id=lost[0].id)
    assert await outbox.undelivered(system.store) == []
