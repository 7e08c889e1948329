"""Child runs: making their messages, and reading how they ended."""

import asyncio
from collections.abc import Sequence

from loopline_core import marks
from loopline_core.messages import RuntimeMessage
from loopline_core.records import new_id
from loopline_core.store import runs
from worker.machine.state import Call
from worker.outside.carrying import written_by_model
from worker.outside.links import Given
from worker.outside.reading import in_entries
from worker.runs.run import Run
from worker.tools.results import Child, ChildResult, Delegation, Marked, ToolError


def child_messages(run: Run, delegation: Delegation) -> tuple[RuntimeMessage, ...]:
    if run.is_child:
        raise ToolError("a child run cannot delegate")
    if not delegation.children:
        raise ToolError("there was nothing to delegate")
    return tuple(_message(run, child) for child in delegation.children)


def _message(parent: Run, child: Child) -> RuntimeMessage:
    request, run_id = parent.request, new_id()
    return RuntimeMessage(
        channel=request.channel,
        session_id=f"{request.session_id}/child/{run_id}",
        user_scope_id=request.user_scope_id,
        sender=request.sender,
        text=child.text,
        route=request.route,
        dedup_key=f"{request.channel}:child:{run_id}",
        joins=False,
        run_id=run_id,
        profile=child.profile.but(model=child.profile.model or parent.model_name),
        parent_run_id=parent.id,
        trace=request.trace,
        **written_by_model(parent, child.text),
    )


async def marked_report(run: Run, results: Sequence[ChildResult], report: str | Marked) -> Marked:
    """A report on children's answers carries their marks, and just the addresses that they were given."""
    own = report if isinstance(report, Marked) else Marked(report)
    read = [await runs.load_transcript(run.runtime.store, each.conversation_id) for each in results]
    outside = marks.merged(*(in_entries(run, entries) for entries in read), own.outside)
    links = [*(own.links or ()), *(link for entries in read for link in Given(run, entries).among(own.text))]
    return Marked(own.text, outside, tuple(dict.fromkeys(links)) if outside else None)


async def child_results(run: Run, call: Call) -> list[ChildResult]:
    records = await asyncio.gather(
        *(runs.load_run(run.runtime.store, child.run_id) for child in call.children)
    )
    return [
        ChildResult(
            run_id=record.id,
            conversation_id=record.conversation,
            label=record.request.profile.label,
            outcome=record.outcome or "cancelled",
            text=record.reply,
        )
        for record in records
        if record
    ]
