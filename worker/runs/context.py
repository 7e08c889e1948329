"""Building a call's context."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from loopline_core.messages import Sender
from loopline_core.progress import ProgressLine
from worker.machine.state import Call
from worker.runs.run import Run
from worker.tools.context import RunContext


def context_for(
    run: Run, call: Call, *, approved: bool = False, approved_by: tuple[Sender, ...] = ()
) -> RunContext:
    return RunContext(
        run=run,
        sender=run.sender,
        channel=run.request.channel,
        session_id=run.request.session_id,
        scope_id=run.scope_id,
        workspace=run.workspace,
        call_id=call.id,
        approved=approved,
        approved_by=approved_by,
    )


@contextmanager
def showing_progress(run: Run, call: Call, context: RunContext) -> Iterator[RunContext]:
    def show(text: str) -> None:
        run.emit("progress", call_id=call.id, tool=call.name, text=text)

    with closing(ProgressLine(show, run.runtime.redact, run.runtime.progress_seconds)) as line:
        yield replace(context, _report=line.report)
