import asyncio

import pytest
from structlog.testing import capture_logs

from loopline.features.memory import store as memory
from loopline.features.memory.records import Episode, Fact
from loopline_core.records import now_ms
from tests.features.memory.using import background_done
from tests.support.minds import GROUP, OTHER, prompt_for
from tests.support.system import OWNER
from worker.models.interface import ModelError
from worker.services.index import Collection, index_of
from worker.services.index.vectors import pack


def recalled(system):
    context = system.model.requests[-1].entries[-1].context
    return [line[2:] for line in context.splitlines() if line.startswith("- ")]


async def seed(system, *requests, reply="done"):
    for number, request in enumerate(requests):
        fields = {"run_id": f"old{number}", "conversation_id": f"{OWNER}#old", "at_ms": now_ms()}
        episode = Episode(request=request, outcome="answered", reply=reply, outside=(), **fields)
        await system.store.apply(memory.add_episode(system.store, OWNER, episode, memory.Memory()))


async def test_an_episode_returns_with_its_outcome_in_its_own_scope_alone(begin):
    system = await begin()
    system.model.will(ModelError("The disk was full."))
    await system.ask("migrate the billing database")
    await system.ask("name a colour")
    await system.ask("/reset")
    await system.worker.stop()
    await system.start_worker()

    await system.ask("how did the billing migration go?")
    (line,) = recalled(system)
    assert "migrate the billing database → failed: The disk was full." in line
    assert "disk" not in str(await system.transcript())
    assert "disk" not in await prompt_for(system, "how did the billing migration go?", user=OTHER)
    assert "disk" not in await prompt_for(system, "how did the billing migration go?", chat=GROUP)

    # The question above and what it recalled are in the prompt as they were, so neither comes again.
    assert (await prompt_for(system, "billing migration again")).count(line) == 1
    assert recalled(system) == []


async def test_the_sessions_of_one_scope_share_episodes(begin):
    system = await begin()
    here, there = ({"chat": f"{GROUP}/{topic}", "user_scope_id": GROUP} for topic in "ab")
    await system.ask("the printer is jammed", **here)
    assert "User 1: the printer is jammed" in await prompt_for(system, "printer news?", **there)
    await system.ask("the kettle leaks", **here)
    assert "the kettle leaks" in await prompt_for(system, "kettle news?", **there)


@pytest.mark.parametrize(
    ("changes", "count"), [({}, 5), ({"recall_items": 2}, 2), ({"recall_tokens": 200}, 1)]
)
async def test_recall_keeps_to_its_limits(begin, changes, count):
    system = await begin(**changes)
    await seed(system, *(f"发票问题 {number}" for number in range(12)), reply="x" * 300)
    await system.ask("发票怎么样了")
    assert len(recalled(system)) == count


async def test_preferences_stand_in_the_prompt_and_other_facts_are_recalled_when_relevant(begin):
    system = await begin()
    facts = [
        Fact(text="Answer in French", number=1),
        Fact(text="Their boat is called Wren", number=2, standing=False),
    ]
    facts += [Fact(text=f"{number:025}", number=number, standing=False) for number in range(3, 200)]
    await system.store.apply(memory.save_facts(OWNER, *facts))
    prompt = await prompt_for(system, "name a colour")
    assert "Answer in French" in prompt and "Wren" not in prompt
    await system.ask("what is my boat called?")
    assert recalled(system) == ["Fact: Their boat is called Wren"]


async def test_with_embeddings_an_episode_is_found_by_its_meaning(begin, monkeypatch):
    class Embedder:
        name = "by topic"

        async def embed(self, texts):
            return pack([[1, 0] if "car" in text or "vehicle" in text else [0, 1] for text in texts])

        async def close(self):
            pass

    monkeypatch.setattr("worker.services.index.collections.open_embedder", lambda settings: Embedder())
    system = await begin()
    await system.ask("my car broke down")
    await system.ask("name a colour")
    await system.ask("/reset")
    await background_done(system)
    await system.ask("vehicle status?")
    (line,) = recalled(system)
    assert "my car broke down" in line


@pytest.mark.parametrize("event", ["recall_failed", "recall_slow"])
async def test_a_run_goes_on_without_recall_and_logs_that(begin, monkeypatch, event):
    async def search(*arguments, **keywords):
        await (asyncio.Event().wait() if event == "recall_slow" else asyncio.sleep(0))
        raise OSError

    monkeypatch.setattr(Collection, "search", search)
    system = await begin(recall_timeout=0.05 if event == "recall_slow" else 30)
    await seed(system, "migrate the billing database")
    with capture_logs() as logs:
        assert await system.ask("billing?") == "Noted."
    assert event in [line["event"] for line in logs]


async def test_a_turn_reads_no_episode_twice_and_a_lone_conversation_uses_no_index(begin, monkeypatch):
    read, load = [], memory.load_episodes

    async def counting(*arguments, **keywords):
        read.extend(episodes := await load(*arguments, **keywords))
        return episodes

    monkeypatch.setattr(memory, "load_episodes", counting)
    system = await begin()
    for number in range(3):
        await system.ask(f"question {number}")
    assert not await index_of(system.runtime).collection(f"memory {OWNER}").cursor()

    await system.ask("/reset")
    for number in range(6):
        await system.ask(f"question {number}")
    assert len(read) == len(set(read)) == 4
