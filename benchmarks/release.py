"""Loopline beside an earlier release. Both are up and take turns, so that other load falls on both alike."""

from collections import defaultdict
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import measures
from benchmarks.report import LABELS, number
from benchmarks.stage import staged

ROUNDS = 9


async def report(checkout: Path) -> str:
    sides = (None, checkout)
    taken: list[dict[str, list[float]]] = [defaultdict(list) for _ in sides]

    def note(side: int, figures: measures.Figures) -> None:
        for name, value in figures.items():
            taken[side][name].append(value)

    # One at a time, since processes that share libraries each show less memory.
    for side in (0, 1) * 3:
        async with staged("loopline", sides[side]) as stage:
            note(side, await measures.idle(stage))
    for tools in (False, True):
        async with AsyncExitStack() as exits:
            stages = [
                await exits.enter_async_context(staged("loopline", each, tools=tools)) for each in sides
            ]
            if not tools:
                turns = (partial(stage.seconds_for, [None]) for stage in stages)
                for side, ms in enumerate(await measures.by_turns_ms(*turns)):
                    note(side, {"turn_ms": ms})
            measure = (
                partial(measures.working_turns, chats=300) if tools else partial(measures.crowd, chats=1000)
            )
            for side in (0, 1) * ROUNDS:
                note(side, await measure(stages[side]))

    lines = ["| Measure | Loopline | The release | Change |", "|---" * 4 + "|"]
    for name in ("turn_ms", "crowd_s", "cpu_ms", "idle_mb", "working_cpu_ms"):
        (label, unit), (ours, theirs) = LABELS[name], (median(each[name]) for each in taken)
        lines.append(
            f"| {label} | {number(ours, unit)} | {number(theirs, unit)} | {ours / theirs - 1:+.0%} |"
        )
    return "\n".join(lines)
