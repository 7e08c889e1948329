"""Changes to facts after outside text: whose a fact is, and what its card or its notice says."""

import json
from collections.abc import Sequence
from typing import Any

from loopline import ToolError
from loopline.features.memory import records, undoing
from loopline.features.memory.known import memory_of
from loopline.features.memory.records import Fact
from loopline.plugin import RunContext
from loopline.plugin.core import Button, marks
from loopline.plugin.runs import (
    Call,
    CardText,
    Hook,
    Marked,
    MarkedError,
    Run,
    digest,
    failure,
    note_recalled,
    read_before,
    run_of,
)

LASTING = "It changes what I remember in later conversations."
NAMING_A_FACT = {"remember": "replaces", "forget": "fact"}


def the_one(facts: Sequence[Fact], wanted: str) -> Fact:
    if meant := records.sure_fact(facts, wanted):
        return meant
    found = records.find_facts(facts, wanted)
    listed = "".join(f"\n#{fact.number} {fact.text}" for fact in found or facts) or " none"
    doubt = ("no fact matches", "no fact has that number", "several facts match")[min(len(found), 2)]
    outside = marks.merged(*(fact.outside for fact in found or facts))
    words = f"{doubt}; give one's number with its #. Kept:{listed}"
    raise MarkedError(Marked(words, outside, () if outside else None))


class NamingInFull(Hook):
    """Puts a fact's whole text in place of its number or some of its words. A card then shows what will go,
    and no other fact can take its place while the card waits."""

    async def before_call(self, run: Run, call: Call) -> Call:
        if call.name not in NAMING_A_FACT or not call.outside or call.result:
            return call
        name, arguments = NAMING_A_FACT[call.name], call.request.parsed_arguments()
        if call.name == "remember" and not (arguments.get(name) or "").strip():
            return call
        try:
            arguments[name] = the_one((await memory_of(run)).facts, str(arguments[name])).text
        except MarkedError as error:
            # The call's own entry holds the conversation's marks, and the next reply will hold these.
            note_recalled(run, error.marked.outside)
            return call.finished(failure(call, error))
        return call.but(request=call.request.but(arguments=json.dumps(arguments, ensure_ascii=False)))


def named(ctx: RunContext, facts: Sequence[Fact], wanted: str) -> Fact:
    if not read_before(ctx):
        return the_one(facts, wanted)
    if exact := [fact for fact in facts if fact.text == wanted]:
        return exact[0]
    raise ToolError("that fact has been changed or forgotten meanwhile")


def with_origin(ctx: RunContext, fact: Fact) -> Fact:
    run, fact = ctx.run, fact.but(read=read_before(ctx))
    if ctx.approved:
        return fact.but(origin="approved", by=" and ".join(each.label for each in ctx.approved_by))
    # With no card, no outside text had come in during this run, so a person typed all of its messages.
    typed = "\n".join(f"{each.speaker} {each.text}" for each in run.transcript if run_of(each) == run.id)
    if not fact.read or records.is_made_of(fact.text, typed):
        return fact.but(origin="asked", by=run.sender.label)
    return fact.but(origin="unconfirmed")


async def announce(ctx: RunContext, added: Fact | None, removed: Sequence[Fact]) -> None:
    """Tell the chat of a change that followed outside text and had no card."""
    if ctx.approved or [added] == list(removed) or not (read := read_before(ctx)):
        return
    others = [fact for fact in removed if not added or fact.key != added.key]
    episodes = await undoing.episodes_about(ctx.store, ctx.run.shared_scope_id, others)
    change = undoing.Change(scope_id=ctx.scope_id, added=added, removed=tuple(removed), episodes=episodes)
    change_id = digest(ctx.call_id)[:10]
    lines = [f"Remembered: {added.text}"] if added else []
    lines += [f"{'In place of' if added else 'Forgotten'}: {fact.text}" for fact in others]
    lines.append(f"Earlier I read {marks.in_words(read)}, so check that you wanted this.")
    buttons = [Button(label="Undo", command=f"/memory undo {change_id}")]
    if added and added.outside:
        lines.append(f"I will not follow it until you keep it: /memory keep #{added.number}")
        buttons.append(Button(label="Keep", command=f"/memory keep #{added.key}"))
    ctx.save(undoing.record(change_id, change, ctx.run.turn.accounts))
    ctx.run.post("notice", "\n".join([*lines, f"To undo it: {buttons[0].command}"]), buttons=tuple(buttons))


def remember_card(run: Run, arguments: dict[str, Any]) -> CardText:
    fact, replaces = records.one_line(arguments["fact"]), records.one_line(arguments.get("replaces") or "")
    return CardText("Remember this from now on", fact + (f"\n\nIn place of: {replaces}" if replaces else ""))


def forget_card(run: Run, arguments: dict[str, Any]) -> CardText:
    return CardText("Forget this fact", arguments["fact"])
