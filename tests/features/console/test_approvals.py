import pytest

from loopline_core.store import trail
from tests.features.console.finance import ANN, ASKER, BO, OUTSIDER, ask_refund, saying, serve_finance
from tests.support.console import page_with
from tests.support.scripted import call
from tests.support.system import OWNER


async def test_an_edit_and_two_votes_run_the_call_and_reach_the_chat_and_the_trail(console, done):
    served = await serve_finance(console, done)
    system, ann, asker = served.system, await served.sign_in(ANN), await served.sign_in(ASKER)
    first = await ask_refund(served)

    page = await ann.get()
    for words in (
        "Large refunds need two people.",
        "Rule: large",
        "0 of 2",
        "+ balance 100",
        "Expires in",
    ):
        assert words in page.text("mine")
    assert "never arrived" in page.text() and "private words" not in page.source
    await system.ask("hi", ANN)
    own = await asker.get()
    assert "Nothing needs you" in own.text("mine") and "Can approve: User 3 , telegram:4" in own.text(
        "others"
    )
    assert [f"/runs/{first.request.run_id}" in each.source for each in (own, page)] == [True, False]
    assert (await asker.post(f"/approvals/{first.request.id}/approve")).status == 403

    for typed, why in [("900", "changed nothing"), ("lots", "Write a number"), ("9000", "Use the bank.")]:
        refused = await ann.submit(page, "/edit", argument0=typed)
        assert (refused.status, refused.form("/edit").fields["argument0"]) == (422, typed)
        assert why in refused.text(refused.form("/edit").get("id"))
    await ann.submit(page, "/edit", argument0="400")
    await system.card_shows(first, "edited")
    second = await system.next_card()
    assert second.request.id in (await ann.get(f"/approvals/{first.request.id}")).source
    assert (await ann.submit(page, "/approve")).status == 409

    voted = await ann.submit(await ann.get(), "/approve")
    assert "Edited by User 3" in voted.text("others") and "1 of 2 approved" in voted.text("others")
    assert done == []
    await system.press(await system.copy_of(second, BO), user=BO)
    await system.card_shows(second, "approved")
    await system.settled()
    assert done == [(400, "A1")]
    assert "Approved by User 3 and User 4." in (await asker.get()).text("recent")
    votes = [each.facts async for each in trail.entries(system.store) if each.facts["kind"] == "vote"]
    assert [each["user"] for each in votes] == [ANN, BO]


async def test_a_denial_with_a_reason_and_nobody_else_sees_or_decides(console, done):
    served = await serve_finance(console, done)
    ann, strangers = await served.sign_in(ANN), [await served.sign_in(each) for each in (OUTSIDER, OWNER)]
    card = await ask_refund(served)
    path = f"/approvals/{card.request.id}"

    for visitor in strangers:
        assert (await visitor.get(path)).status == (await visitor.post(f"{path}/deny")).status == 404
        assert "refund" not in (await visitor.get()).text().lower()
    page = await ann.get(path)
    assert "500 characters" in (await ann.submit(page, "/deny", reason="x" * 501)).text()
    await ann.submit(page, "/deny", reason="It was delivered.")

    assert (await served.system.card_shows(card, "denied")).denial == "It was delivered."
    assert done == [] and "refund" not in (await strangers[0].get()).text().lower()
    assert (await ann.get("/approvals/%00é")).status == 404


@pytest.mark.slow
async def test_a_card_arrives_in_the_stream_with_its_source_and_always_works(
    console, done, restart, monkeypatch
):
    monkeypatch.setattr("loopline.features.console.pages.approvals.LIVE_SECONDS", 0.05)
    served = await serve_finance(console, done, restart)
    system, asker, owner = served.system, await served.sign_in(ASKER), await served.sign_in()
    system.model.will(call("read_ticket"), saying("As you confided.", call("restart", name="<b>web</b>")))

    async with asker.watch("/approvals") as events:
        await system.say("go", ASKER)
        card, page = await system.next_card(), await page_with(events, "Restart: <b>web</b>")
    assert "outside text: " in page.text() and "read_ticket" in page.text()
    assert page.tree.findtext(".//title").startswith("(1) ")
    seen = (await owner.get()).text("mine")
    assert "confided" in page.text() and "Restart" in seen and "confided" not in seen

    await asker.submit(page, "/always")
    await system.card_shows(card, "always")
