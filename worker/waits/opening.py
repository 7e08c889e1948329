"""Turning what a tool returned into the waits that keep its call open."""

from loopline_core.store import history, retry_while_store_down
from loopline_core.waits import CHILD, Wait
from worker.machine.events import Suspended
from worker.machine.state import Call
from worker.outside.carrying import written_by_model
from worker.outside.replies import defused
from worker.runs.run import Run
from worker.tools.results import Delegation, Suspension
from worker.waits.children import child_messages


async def suspended(run: Run, call: Call, value: Delegation | Suspension) -> Suspended:
    now_ms = await retry_while_store_down(run.runtime.store.now_ms)
    if isinstance(value, Suspension):
        if not value.joinable:
            run.stage(history.annotate(run.id, alone="1"))
        deadline_ms = now_ms + round(value.seconds * 1000)
        id = f"{call.id}.{value.step}" if value.step else call.id
        about = defused(value.about, **written_by_model(run, value.about), literal=True)
        return Suspended(call.id, (Wait.of(value.kind, id, deadline_ms, about),), acted=not value.step)
    children, seconds = child_messages(run, value), run.seconds_left
    deadline = None if seconds is None else now_ms + round(seconds * 1000)
    return Suspended(call.id, tuple(Wait.of(CHILD, child.run_id, deadline) for child in children), children)
