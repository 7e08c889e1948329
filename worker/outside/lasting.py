"""For tools whose change outlasts the conversation. After outside text, no such change is silent."""

from collections.abc import Callable
from typing import Any

from loopline_core.approvals import Demand
from loopline_core.marks import Marks
from worker.outside.reading import entered
from worker.runs.run import Run
from worker.tools.context import RunContext


def lasting_guard(reason: str) -> Callable[[Run, dict[str, Any]], Demand | None]:
    """Asks if outside text came in during this run, or if there is no chat. Otherwise the tool announces
    its change, with a way to undo it."""
    return lambda run, arguments: Demand(reason=reason) if entered(run) or not run.in_chat else None


def read_before(ctx: RunContext) -> Marks:
    """What the model had read from outside when it made this call. Its round may have brought more since."""
    return next((call.outside for call in ctx.run.state.calls if call.id == ctx.call_id), ())
