from itertools import pairwise

import pytest

from loopline import tool
from loopline.features.memory import store as memory
from loopline.features.memory.records import Fact
from loopline_core.workspaces import workspace_of
from tests.features.compaction.test_compaction import page
from tests.support.minds import text_of
from tests.support.scripted import call
from tests.support.system import OWNER


@tool(effect="write")
def deploy() -> str:
    """Deploy."""
    return "deployed " * 100


@tool(effect="read", untrusted=True)
def article() -> str:
    """Read the article."""
    return "words " * 400


async def test_old_reads_are_cleared_in_one_step_and_keep_their_marks(small):
    system = await small(page, deploy, article)
    system.model.will([call("deploy"), call("article")])
    await system.ask("deploy, and read the article")
    marks = (await system.transcript())[3].outside
    for number in range(5):
        system.model.will(call("page", number=number, size=1500))
        await system.ask(f"read page {number}")

    sent = list(map(text_of, system.model.requests))
    assert sum(not later.startswith(earlier) for earlier, later in pairwise(sent)) == 1
    deployed, cleared, *pages = (entry for entry in await system.transcript() if entry.role == "tool")
    assert cleared.text == "[Cleared to save room: 2,400 characters. Call article again if you need them.]"
    assert marks and cleared.outside == marks
    assert deployed.text.count("deployed") == 100 and all(len(each.text) > 1500 for each in pages[-2:])
    assert system.model.summariser.requests == []


async def test_a_task_keeps_what_it_has_read_while_there_is_room(small):
    system = await small(page)
    system.model.will(*(call("page", number=number, size=2000) for number in range(6)))
    await system.ask("read six pages")
    await system.ask("and what did the first one say?")
    assert "Cleared" not in text_of(system.model.requests[-1])


async def test_a_newer_fact_moves_to_the_system_prompt_in_the_request_that_summarises_its_turn(small):
    system = await small()
    await system.ask("hi")
    await system.store.apply(memory.save_facts(OWNER, Fact(text="Is vegan", number=1)))
    while not system.model.summariser.requests:
        await system.ask("word " * 800)
        assert text_of(system.model.requests[-1]).count("Is vegan") == 1
    assert "Is vegan" in system.model.requests[-1].system
    assert "vegan" not in text_of(system.model.summariser.requests[0])


@pytest.mark.slow
async def test_a_file_is_cleared_and_a_persons_answer_is_not(begin):
    system = await begin()
    system.model.budget = 40_000
    system.model.will(call("ask_user", question="What do you need?"))
    await system.ask("help me")
    await system.ask("I need " + "much " * 200)
    (workspace := workspace_of(system.settings, OWNER)).mkdir(parents=True, exist_ok=True)
    (workspace / "a.txt").write_text("line\n" * 1000)
    while "Call read_file again" not in text_of(system.model.requests[-1]):
        system.model.will(call("read_file", path="a.txt"))
        await system.ask("read it")
        assert len(system.model.requests) < 20
    assert "much " * 199 in text_of(system.model.requests[-1])
