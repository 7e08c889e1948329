"""Memory's tools and setup. A tool's changes are stored with its result, so a rerun does no harm."""

from functools import partial

from loopline import ToolError, tool
from loopline.features.memory import LEARN, MemorySettings, guarding, records
from loopline.features.memory import store as memory
from loopline.features.memory.known import Known
from loopline.features.memory.learning import Learning, learn
from loopline.features.memory.recall import Recalling
from loopline.features.memory.records import MAX_FACT_CHARS, MAX_FACTS, Fact
from loopline.features.memory.standing import StandingFacts
from loopline.plugin import RunContext, Runtime
from loopline.plugin.runs import Run, as_tool, lasting_guard


@tool(effect="write", idempotent=True)
async def remember(ctx: RunContext, fact: str, replaces: str = "") -> str:
    """Remember a lasting fact or preference about the user. To correct one, give it in replaces."""
    run, store, scope_id = ctx.run, ctx.run.runtime.store, ctx.run.shared_scope_id
    text = records.one_line(run.runtime.redact(fact))
    if not 0 < len(text) <= MAX_FACT_CHARS:
        raise ToolError(f"a fact is one sentence of 1 to {MAX_FACT_CHARS} characters")
    facts = (await memory.load(store, scope_id)).facts
    new = guarding.with_origin(ctx, Fact(text=text, number=records.next_number(facts)))
    retired = [guarding.named(ctx, facts, replaces)] if replaces.strip() else []
    same = [kept for kept in facts if kept.key == new.key]
    if same and new.outside and not same[0].outside:
        # Saying it again must not take a person's own fact from them.
        new = same[0]
    if same or retired:
        new = new.but(number=(same or retired)[0].number)
    elif len(facts) >= MAX_FACTS:
        raise ToolError(f"memory is full at {MAX_FACTS} facts: ask the user which to forget")
    writes = await memory.retire_facts(store, scope_id, retired) + memory.save_facts(scope_id, new)
    await guarding.announce(ctx, new, list(dict.fromkeys([*same, *retired])))
    run.stage(*writes)
    run.local(Known).expire()
    run.emit("memo", action="remember", text=text)
    return "Saved, but it stays unconfirmed until the user presses Keep." if new.outside else "Remembered."


@tool(effect="write", idempotent=True)
async def forget(ctx: RunContext, fact: str) -> str:
    """Forget one kept fact, given in its own words."""
    run, store, scope_id = ctx.run, ctx.run.runtime.store, ctx.run.shared_scope_id
    found = guarding.named(ctx, (await memory.load(store, scope_id)).facts, fact)
    writes = await memory.forget_facts(store, scope_id, [found])
    await guarding.announce(ctx, None, [found])
    run.stage(*writes)
    run.local(Known).forgot = True
    run.local(Known).expire()
    run.emit("memo", action="forget", text=found.text)
    return "Forgotten."


def _has_a_person(run: Run) -> bool:
    """Children and scheduled runs work from text that nobody has just said."""
    return run.profile.kind == "chat" and not run.is_child


def setup(runtime: Runtime) -> None:
    settings = runtime.settings.of(MemorySettings)
    guard = lasting_guard(guarding.LASTING)
    for each, card in ((remember, guarding.remember_card), (forget, guarding.forget_card)):
        runtime.add_tools(as_tool(each, offered=_has_a_person, guard=guard, describe=card))
    runtime.add_hook(guarding.NamingInFull())
    runtime.add_timer(LEARN, partial(learn, runtime))
    runtime.add_hook(Learning(runtime))
    runtime.add_hook(StandingFacts())
    if settings.recall_items and settings.recall_tokens:
        runtime.add_hook(Recalling(runtime))
