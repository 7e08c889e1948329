"""Reading a little of a run that may have thousands of steps. `lua/library/timeline.lua` writes them."""

import asyncio
import re
from collections import Counter
from collections.abc import Mapping

from loopline_core.store import history
from loopline_core.store.client import Store
from loopline_core.store.history import STEP, Step
from loopline_core.store.keys import Key
from loopline_core.store.runs import load_fields

MEASURES = ("input_tokens", "output_tokens", "cached_tokens", "cost", "estimated")
SUMS = ("events", "tools", *(f"total:{name}" for name in MEASURES))
"""The fields that `sums` reads."""
WAIT_OF_A_CALL = re.compile(rf"{STEP}wait \S+ (.*)")

Row = tuple[str, ...]
"""("step", its JSON, its result's JSON or ""), ("approval", id) or ("child", id)."""


async def sums(
    store: Store, run_id: str, fields: Mapping[str, str] | None = None
) -> tuple[list[str], Counter[str]]:
    """The tools that a run started, and the total of each measure that it has."""
    fields = fields or await load_fields(store, run_id, SUMS)
    totals = Counter[str]()
    if "events" in fields:
        totals.update({name: float(total) for name in MEASURES if (total := fields.get(f"total:{name}"))})
        return sorted(fields.get("tools", "").split()), totals
    # An earlier release's run has just its steps.
    steps = run.steps if (run := await history.load(store, run_id)) else []
    for step in steps:
        totals.update(step.model_dump(include=set(MEASURES), exclude_defaults=True))
    return sorted({step.name for step in steps if step.kind == "call"}), totals


async def events(store: Store, run_id: str, upto: int | None, limit: int) -> tuple[int, list[Row]] | None:
    """How many a run has, and those that end at the number `upto`, or at the last. None if not numbered."""
    if not (counted := await load_fields(store, run_id, ["events"])):
        return None
    count = int(counted["events"])
    last = count if upto is None else min(upto, count)
    numbers = range(max(last - limit + 1, 1), last + 1)
    named = await load_fields(store, run_id, [f"event:{number}" for number in (*numbers, last + 1)])
    pairs = []
    for number in numbers:
        name, _, result = named.get(f"event:{number}", "").partition("\n")
        if waiting := WAIT_OF_A_CALL.match(name):
            # A call's wait ends with its result, and an outage with whatever happens next.
            following = named.get(f"event:{number + 1}", "").partition("\n")[0]
            result = await _result_of(store, run_id, waiting[1], otherwise=following)
        pairs.append((name, result))
    steps = await load_fields(store, run_id, [name for pair in pairs for name in pair])
    return count, [
        ("step", steps[name], steps.get(result, "")) if name in steps else tuple(name.split(" ", 1))
        for name, result in pairs
        # The run may have been erased meanwhile.
        if name in steps or name.startswith(("approval ", "child "))
    ]


async def _result_of(store: Store, run_id: str, call_id: str, otherwise: str) -> str:
    """The name of the field that has a call's result, or "" while it has none."""
    if not (started := await load_fields(store, run_id, [f"call:{call_id}"])):
        return otherwise
    event = started[f"call:{call_id}"]
    return (await load_fields(store, run_id, [event])).get(event, "").partition("\n")[2]


async def latest_round(store: Store) -> tuple[str, Step] | None:
    """The latest model request among the last events of the newest runs, with its run's id."""
    run_ids = await store.call("ZREVRANGE", Key.RUNS, 0, 9)
    found = await asyncio.gather(*(events(store, run_id, None, 10) for run_id in run_ids))
    steps = [
        (run_id, Step.load(row[1]))
        for run_id, numbered in zip(run_ids, found, strict=True)
        for row in (numbered[1] if numbered else ())
        if row[0] == "step"
    ]
    rounds = (each for each in steps if each[1].kind == "round")
    return max(rounds, key=lambda each: each[1].at_ms, default=None)
