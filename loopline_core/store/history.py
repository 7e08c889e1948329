"""What runs did. A run's steps are fields of its own hash, so they expire and are erased with it."""

import asyncio
from collections.abc import AsyncIterator
from typing import Literal, NamedTuple

from loopline_core.approvals import Approval
from loopline_core.records import Record, Text
from loopline_core.store import approvals
from loopline_core.store.client import Store
from loopline_core.store.keys import Key
from loopline_core.store.runs import RunRecord, load_fields, parse_run
from loopline_core.store.scripts import Write

STEP = "step:"
PAGE = 200


class Step(Record):
    kind: Literal["round", "summary", "call", "result", "wait", "takeover"]
    at_ms: int
    """When it began."""
    ms: int = 0
    name: Text = ""
    """The model, the tool or the kind of wait."""
    call_id: str = ""
    status: str = ""
    detail: Text = ""
    """The start of a call's arguments or of its error, or what a wait is for."""
    untrusted: bool = False
    """The call followed outside text."""
    effect: bool = False
    """For a result: the call may have changed something, or was denied."""
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    estimated: bool = False
    cost: float | None = None


class History(NamedTuple):
    record: RunRecord
    steps: list[Step]
    child_ids: list[str]
    fields: dict[str, str]
    """As stored, with those of `annotate`."""


def add_step(run_id: str, step: Step) -> Write:
    return ("add_step", run_id, f"{STEP}{step.at_ms} {step.kind} {step.call_id}", step.dump())


def annotate(run_id: str, **notes: str) -> Write:
    """Keep a plugin's own fields in a run's record, to expire and be erased with it."""
    return ("HSET", Key.RUN + run_id, *(word for pair in notes.items() for word in pair))


def note_takeovers(run_id: str, count: int, at_ms: int) -> Write:
    """Record a takeover at its first checkpoint. A worker that died before any checkpoint gets no step."""
    step = Step(kind="takeover", at_ms=at_ms, detail=str(count))
    return ("add_step", run_id, f"{STEP}takeover {count}", step.dump())


def note_wait(run_id: str, key: str, step: Step) -> Write:
    """Record a wait when the run first parks on it."""
    return ("add_step", run_id, f"{STEP}wait {key}", step.dump())


async def load(store: Store, run_id: str) -> History | None:
    fields = await load_fields(store, run_id)
    if "request" not in fields:
        return None
    steps = [Step.load(value) for name, value in fields.items() if name.startswith(STEP)]
    steps.sort(key=lambda step: step.at_ms)
    return History(parse_run(fields), steps, fields.get("children", "").split(), fields)


async def load_all(store: Store, run_ids: list[str]) -> list[History]:
    return list(filter(None, await asyncio.gather(*(load(store, run_id) for run_id in run_ids))))


async def newest_runs(store: Store) -> AsyncIterator[History]:
    async for run_ids in _pages(store, Key.RUNS):
        for history in await load_all(store, run_ids):
            yield history


async def newest_approvals(store: Store) -> AsyncIterator[Approval]:
    async for approval_ids in _pages(store, Key.AUDIT):
        for approval in reversed(await approvals.load_all(store, approval_ids)):
            yield approval


async def runs_starting_with(store: Store, prefix: str) -> list[str]:
    return [run_id async for page in _pages(store, Key.RUNS) for run_id in page if run_id.startswith(prefix)]


async def _pages(store: Store, index: str) -> AsyncIterator[list[str]]:
    # New entries push the rest down, so a page can repeat the end of the one before.
    seen: set[str] = set()
    start = 0
    while ids := await store.call("ZREVRANGE", index, start, start + PAGE - 1):
        yield [each for each in ids if each not in seen]
        seen.update(ids)
        start += PAGE
