"""Reading runs for a page."""

import asyncio
import json
from collections.abc import Iterable
from typing import NamedTuple

from loopline.plugin import Store
from loopline.plugin.channels import Approval
from loopline.plugin.core import Record, Sender
from loopline.plugin.storage import approvals, history, runs, timelines

FIELDS = ("request", "conversation", "status", "outcome", "reply", "ledger", "waits", "cancelled", "outside")
FIELDS_SHOWN = (*FIELDS, "takeovers", "opened_ms", "ended_ms", "stopped_by", "effects", "children")


class Total(Record):
    """With its children's."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    estimated: bool = False
    cost: float | None = None


class Summary(NamedTuple):
    record: runs.RunRecord
    total: Total
    tools: list[str]
    """Those that it started. A name that the model made up starts nothing, so these are not its words."""
    effects: list[tuple[str, str, int]]
    """Each tool and status, with its count."""
    stopped_by: Sender | None

    @property
    def error(self) -> str:
        """The ending of a run that gave no answer."""
        record = self.record
        return "" if record.outcome == "answered" else record.reply.removesuffix(f"Run `{record.id}`")


class Event(NamedTuple):
    at_ms: int
    ms: int | None
    """None until it ends."""
    step: history.Step | None = None
    result: history.Step | None = None
    approval: Approval | None = None
    child: Summary | None = None


async def load_summaries(store: Store, ids: Iterable[str]) -> dict[str, Summary]:
    found = await asyncio.gather(*(_summary(store, id) for id in dict.fromkeys(ids)))
    return {each.record.id: each for each in found if each}


async def _summary(store: Store, run_id: str) -> Summary | None:
    fields = await runs.load_fields(store, run_id, (*FIELDS_SHOWN, *timelines.SUMS))
    if "request" not in fields:
        return None
    tools, own = await timelines.sums(store, run_id, fields)
    children = await asyncio.gather(*(timelines.sums(store, id) for id in fields.get("children", "").split()))
    for _, spent in children:
        own.update(spent)
    stopped_by = Sender.load(fields["stopped_by"]) if "stopped_by" in fields else None
    counts = sorted(json.loads(fields.get("effects", "{}")).items())
    effects = [(*name.rsplit(" ", 1), count) for name, count in counts]
    total = Total.model_validate({**own, "estimated": bool(own["estimated"])})
    return Summary(runs.parse_run(fields), total, tools, effects, stopped_by)


async def load_events(store: Store, run_id: str, upto: int | None, limit: int) -> tuple[int, list[Event]]:
    """How many there are, and those that end at the number `upto`, or at the last."""
    numbered = await timelines.events(store, run_id, upto, limit)
    count, rows = numbered or await _earlier_releases(store, run_id)
    asked = await approvals.load_all(store, [row[1] for row in rows if row[0] == "approval"])
    cards = {each.request.id: each for each in await approvals.counted(store, asked)}
    children = await load_summaries(store, [row[1] for row in rows if row[0] == "child"])
    events = []
    for kind, value, *rest in rows:
        if kind == "step":
            events.append(_step_event(history.Step.load(value), *rest))
        elif card := cards.get(value):
            events.append(Event(card.asked_ms, _since(card.asked_ms, card.decided_ms), approval=card))
        elif child := children.get(value):
            began = child.record.opened_ms
            events.append(Event(began, _since(began, child.record.ended_ms), child=child))
    events.sort(key=lambda event: event.at_ms)
    return count, events if numbered else events[:upto][-limit:]


async def _earlier_releases(store: Store, run_id: str) -> tuple[int, list[tuple[str, ...]]]:
    """All of the events of a run that has not numbered them."""
    if (run := await history.load(store, run_id)) is None:
        return 0, []
    results = {step.call_id: step.dump() for step in run.steps if step.kind == "result"}
    started = {step.call_id for step in run.steps if step.kind == "call"}
    steps = [step for step in run.steps if step.kind != "result" or step.call_id not in started]
    rows: list[tuple[str, ...]] = [("step", step.dump(), results.get(step.call_id, "")) for step in steps]
    rows += [("approval", id) for id in run.fields.get("cards", "").split()]
    rows += [("child", id) for id in run.child_ids]
    return len(rows), rows


async def latest_request(store: Store) -> tuple[str, history.Step] | None:
    """The latest that a run made of a model, with the run's id."""
    return await timelines.latest_round(store)


def _step_event(step: history.Step, stored_result: str | None) -> Event:
    result = history.Step.load(stored_result) if stored_result else None
    if step.kind == "result":
        return Event(step.at_ms, 0, step, step)
    if step.kind in ("call", "wait"):
        return Event(step.at_ms, _since(step.at_ms, result.at_ms if result else None), step, result)
    return Event(step.at_ms, step.ms, step)


def _since(began_ms: int, ended_ms: int | None) -> int | None:
    return max(ended_ms - began_ms, 0) if ended_ms else None
