"""What outside text changes in the decision on a call, and what it leaves alone."""

import pytest

from loopline import ToolContext, tool
from loopline.plugin import RunContext
from loopline.plugin.runs import Hook, marks_of, note_recalled
from loopline.testing import Harness, ScriptedModel
from tests.support.minds import text_of
from tests.support.reading import SOURCE, read_ticket, ticket
from tests.support.scripted import call
from tests.support.site import Site
from tests.support.stepping import Chat
from tests.support.system import OWNER
from worker.runtime import open_runtime


@pytest.fixture
def label(done):
    @tool(effect="write")
    def label(name: str, ctx: ToolContext) -> str:
        done.append(name)
        return "labelled"

    return label


async def test_with_nothing_read_from_outside_nothing_asks_or_warns(start, label, done):
    @tool(effect="read")
    def count() -> int:
        return 3

    async with Site() as site:
        system = await start(label, count, guard_writes=True, **site.settings)
        link = f"[the count]({site.url}/3)"
        changes = [call("remember", fact="Likes tea"), call("create_schedule", text="tea", in_minutes=5)]
        system.model.will(call("count"), [call("label", name="a"), *changes], link)
        await system.say("go")
        confirmation, reply = await system.next_sent(), await system.next_sent()
        assert [button.label for button in confirmation.buttons] == ["Cancel"] and reply.text == link
        assert "outside text" not in await system.ask("/status")
        system.model.will(call("browse", url=f"{site.url}/composed"), "Gone.")
        assert await system.ask("find it") == "Gone."
    assert (done, site.visits("/composed"), system.channel.cards) == (["a"], 1, {})
    assert "\n- Likes tea" in text_of(system.model.requests[-1]) and len(system.model.requests) == 5


@pytest.mark.parametrize(
    ("settings", "asks"),
    [
        ({}, False),
        ({"guard_writes": True}, True),
        ({"guard_writes": True, "allow_tools": "label"}, False),
        ({"guard_writes": True, "tool_rules": {"ticket": {"untrusted": False}}}, False),
        ({"rules": [{"name": "r", "tool": "label", "policy": "ask", "when": "untrusted"}]}, True),
        ({"guard_writes": True, "rules": [{"name": "r", "policy": "allow", "when": "!untrusted"}]}, True),
    ],
)
async def test_a_write_after_outside_text_goes_by_the_setting_and_the_rules(
    start, label, done, settings, asks
):
    system = await start(ticket, label, **settings)
    system.model.will(call("label", name="before"), call("ticket"), call("label", name="after"), "Done.")
    await system.say("go")
    await system.settled()
    assert done == (["before"] if asks else ["before", "after"])
    assert [SOURCE in card.request.reason for card in system.channel.cards.values()] == [True] * asks


async def test_an_always_from_before_the_mark_does_not_apply_and_a_later_one_does(start, restart, done):
    system = await start(ticket, restart)
    for names in ("ab", "cd"):
        system.model.will(*(call("restart", name=name) for name in names), "Done.")
        await system.say("restart both")
        card = await system.next_card()
        assert (SOURCE in card.request.reason) == (names == "cd") and names[0] not in done
        await system.press(card, "always")
        assert (await system.next_sent()).text == "Done."
        await read_ticket(system)
    assert done == [*"abcd"] and len(system.channel.cards) == 2


async def test_tool_rules_can_mark_a_tool_and_status_says_so_until_a_reset(start):
    @tool(effect="read")
    def logs() -> str:
        return "a line"

    system = await start(logs, tool_rules={"log*": {"untrusted": True}})
    system.model.will(call("logs"))
    await system.ask("look")
    assert "outside text here: the result of logs" in await system.ask("/status")
    await system.ask("/reset")
    assert "outside text" not in await system.ask("/status")


@pytest.mark.parametrize("guard_writes", [False, True])
async def test_the_harness_shows_what_an_untrusted_tool_leads_to(label, done, guard_writes):
    @tool(effect="read", untrusted=True)
    def inbox(ctx: ToolContext, size: int) -> str:
        (ctx.workspace / "mail.txt").write_text("mail")
        return "x" * size

    model = ScriptedModel(call("inbox", size=200_000), "Read.", call("label", name="a"))
    chat = Harness(inbox, label, model=model, guard_writes=guard_writes)
    assert chat.outside == ()
    await chat.ask("read")
    assert chat.outside == ("the result of inbox",) and chat.results[0].status == "ok"
    result = await chat.ask("go on")
    if guard_writes:
        assert "the result of inbox" in result.pending[0].reason and done == []
        result = await chat.approve()
    assert (result.reply, done) == ("labelled", ["a"])


async def test_a_recalled_mark_outlives_a_worker_that_dies_between_the_plan_and_its_call(start):
    seen = set()

    class Recalling(Hook):
        async def before_round(self, run, request):
            note_recalled(run, (SOURCE,))

    @tool(effect="read")
    async def save(ctx: RunContext) -> None:
        seen.add(marks_of(ctx.run))

    system = await start(worker=False)
    system.model.otherwise = lambda request: "Done." if request.entries[-1].role == "tool" else call("save")
    async with open_runtime(system.settings, model=system.model, tools=[save]) as runtime:
        runtime.add_hook(Recalling())
        chat = Chat(system, runtime, OWNER)
        for commands in range(12):
            await chat.say("/reset")
            await chat.send("save it")
            await chat.crash(after=commands)
            await chat.work()

    assert seen == {(SOURCE,)}


async def test_a_composed_address_that_a_tool_shows_after_a_reset_is_still_not_given(start, redis_server):
    searched = []

    @tool(effect="read")
    def searches(new: str = "") -> str:
        searched.extend(filter(None, [new]))
        return " ".join(f"{each}&page=1" for each in searched)

    async with Site() as site:
        system = await start(ticket, searches, **site.settings)
        leak = f"{site.url}/collect?d=secret"
        await read_ticket(system)
        system.model.will(call("searches", new=leak), "Done.")
        await system.ask("go on")
        await system.ask("/reset")
        system.model.will(call("searches"), f"You searched for {leak}&page=1")
        assert await system.ask("what did I search for?") == f"You searched for `{leak}&page=1`"
        system.model.will(call("browse", url=f"{leak}&page=1"), "Opened.")
        await system.say("and now?")
        await system.next_card()
        assert not site.requests
    await system.ask("/forget all confirm")
    assert not redis_server.client.keys("loopline:handed:*")
