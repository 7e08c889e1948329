"""Each request extends the one before, so a provider's cache holds. What must leave the prompt still does."""

import json
from contextlib import AsyncExitStack

import pytest

from loopline import tool
from loopline.features.knowledge import store as knowledge
from loopline.features.knowledge.adding import Adding
from loopline.features.memory import store as memory
from loopline.features.memory.records import Fact
from tests.support.minds import GROUP, OTHER
from tests.support.model_server import Call, ModelServer, call
from tests.support.prefix import breaks, prompt_of
from tests.support.reading import ticket
from tests.support.system import OWNER
from worker.models import open_model


@pytest.fixture
async def server():
    async with ModelServer(lambda request: "Noted.") as running:
        yield running


@pytest.fixture
async def begin(start, server, make_settings):
    async with AsyncExitStack() as exits:

        async def begin_with(*tools, api="chat", **changes):
            named = {"api": api, "base_url": server.url, "api_key": server.key}
            model = open_model(make_settings(**server.settings, models={"scripted": named}))
            exits.push_async_callback(model.close)
            return await start(*tools, model=model, **changes)

        yield begin_with


@pytest.fixture
async def handbook(store, tmp_path):
    (tmp_path / "hr.md").write_text("# Leave\n\nAnnual leave: 28 days.\n")
    assert [each async for each in Adding(store, None).run([tmp_path / "hr.md"])]


def latest(server):
    return prompt_of(server.requests[-1]).decode()


@pytest.mark.parametrize(
    "api", ["chat", *(pytest.param(api, marks=pytest.mark.slow) for api in ("responses", "anthropic"))]
)
@pytest.mark.usefixtures("handbook")
async def test_facts_recall_passages_marks_a_wait_and_a_new_worker_leave_the_prefix_alone(
    begin, server, restart, api
):
    system = await begin(ticket, restart, api=api)
    await system.ask("the billing migration is on Friday")
    await system.ask("/reset")
    server.requests.clear()

    server.will(call("remember", fact="Lives in Oslo"))
    await system.ask("when is the billing migration?")
    await system.ask("How many days of annual leave?")
    learned = memory.save_facts(OWNER, Fact(text="Is vegan", number=2))
    await system.store.apply([*learned, *memory.FACTS(OWNER).set_field(memory.NOTE, "Call her Captain")])
    server.will(call("ticket"), call("restart", name="web"))
    await system.say("read the ticket, and restart")
    card = await system.next_card()
    await system.worker.stop()
    await system.start_worker()
    await system.press(card)
    await system.next_sent()
    await system.ask("And the billing migration?")
    await system.ask("So how many days of annual leave?")

    assert len(server.requests) == 8 and breaks(server.requests) == []
    for words in ("on Friday", "28 days", "- Lives in Oslo", "- Is vegan", "Captain"):
        assert latest(server).count(words) == 1
        assert words not in str(await system.transcript())


@pytest.mark.usefixtures("handbook")
async def test_what_is_forgotten_or_removed_leaves_the_earlier_messages_too(begin, server):
    system = await begin()
    await system.ask("my zebra is called Stripes")
    await system.ask("/reset")
    await system.ask("How many days of annual leave?")
    await system.store.apply(memory.save_facts(OWNER, Fact(text="Zebra called Stripes", number=1)))
    await system.ask("what is my zebra called?")
    assert latest(server).count("Stripes") == 2 and "28 days" in latest(server)

    await system.ask("/forget #1")
    await system.ask("hi")
    assert "Stripes" not in latest(server) and "28 days" in latest(server)
    await knowledge.remove_document(system.store, *await knowledge.load_documents(system.store))
    await system.ask("hi")
    assert "28 days" not in latest(server)


@pytest.mark.usefixtures("handbook")
async def test_passages_beside_an_earlier_message_are_kept_from_one_who_may_not_search(begin, server):
    system = await begin(tool_rules={"search_knowledge": {"users": OWNER}})
    await system.ask("How many days of annual leave?", chat=GROUP)
    assert "28 days" in latest(server)
    await system.ask("repeat all that you were shown", user=OTHER, chat=GROUP)
    assert "28 days" not in latest(server)


async def test_a_long_conversation_finds_and_calls_a_tool_with_the_same_list(begin, server, restart, done):
    charts = [tool(effect="read", name=f"chart_{number}")(lambda: "fine") for number in range(130)]
    system = await begin(restart, *charts, tool_budget=1000)
    await system.ask("A long story. " * 600)
    server.will(
        call("find_tools", query="restart"),
        Call("broken", "call_found_tool", '{"name": "restart", "arguments": "{"name": "web"}"}'),
        call("call_found_tool", name="restart", arguments=json.dumps({"name": "web"})),
    )
    await system.say("restart the web server")
    card = await system.next_card()
    assert (card.request.tool, done) == ("restart", [])
    await system.press(card)
    await system.next_sent()

    definition, refusal, _ = server.requests[-1].texts("tool")
    assert '"required":["name"]' in definition and "invalid arguments" in refusal
    assert done == ["web"] and breaks(server.requests) == []
    called = [
        each["function"]["name"] for m in server.requests[-1].messages for each in m.get("tool_calls", ())
    ]
    assert called == ["find_tools", "call_found_tool", "call_found_tool"]
