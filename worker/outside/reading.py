"""What a run's model has read from outside."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from loopline_core import marks
from loopline_core.marks import Marks
from loopline_core.store import history
from loopline_core.transcript import Entry

if TYPE_CHECKING:
    from worker.runs.run import Run


@dataclass
class _Read:
    entered: Marks = ()
    recalled: Marks = ()
    given: frozenset[str] = frozenset()
    earlier: tuple[Sequence[Entry], Marks] = ((), ())
    """The entries ahead of the latest message, and their marks."""


def marks_of(run: Run) -> Marks:
    """Everything from outside that is in the model's view. Empty while it has read nothing of the kind."""
    # A round's calls hold what was recalled for its plan, which a worker that takes the run over never saw.
    planned = (call.outside for call in run.state.calls)
    return marks.merged(*planned, run.local(_Read).recalled, in_entries(run, run.transcript), entered(run))


def entered(run: Run) -> Marks:
    """What came in with this run's own messages and results, as against earlier runs'."""
    return marks.merged(run.turn.record.outside, run.local(_Read).entered)


def note_entered(run: Run, new: Marks) -> None:
    """It is stored no later than the text is."""
    if new:
        run.local(_Read).entered = marks.merged(run.local(_Read).entered, new)
        run.stage(history.annotate(run.id, outside="\n".join(entered(run))))


def note_recalled(run: Run, old: Marks) -> None:
    """For a hook that adds marked text to a request and not to the transcript. The reply keeps the mark."""
    run.local(_Read).recalled = marks.merged(run.local(_Read).recalled, old)


def note_given(run: Run, text: str) -> None:
    """For a hook that adds the operator's or a person's text to a request. Its addresses count as given."""
    run.local(_Read).given |= {text}


def given_by_hooks(run: Run) -> frozenset[str]:
    return run.local(_Read).given


def with_recalled(run: Run, reply: Entry) -> Entry:
    recalled = run.local(_Read).recalled
    return reply.but(outside=recalled) if recalled else reply


def in_entries(run: Run, entries: Sequence[Entry]) -> Marks:
    read, is_own = run.local(_Read), partial(is_own_tool, run)
    latest = next((at for at in reversed(range(len(entries))) if entries[at].role == "user"), 0)
    # A turn asks many times, and comparing the earlier entries is far quicker than reading them again.
    if read.earlier[0] != (earlier := entries[:latest]):
        read.earlier = earlier, marks.of_entries(earlier, is_own)
    return marks.merged(read.earlier[1], marks.of_entries(entries[latest:], is_own))


def is_own_tool(run: Run, name: str) -> bool:
    """Whether the tool is installed, and never returns outside text."""
    tool = run.runtime.toolbox.get(name)
    return bool(tool and not tool.passes_on and not run.runtime.toolbox.is_untrusted(tool))
