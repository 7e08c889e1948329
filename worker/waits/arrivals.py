"""What arrived for a run's calls while no worker had it."""

from loopline_core.store import StoreUnavailable, mailbox
from loopline_core.waits import APPROVAL, CHILD
from worker.machine.events import Requeued, Returned, Suspended
from worker.machine.state import Call, CallResult
from worker.outside.carrying import marked_result
from worker.policy.verdicts import verdicts
from worker.runs.executor import failure, fit
from worker.runs.hooks import Hook
from worker.runs.run import Run
from worker.tools.results import Marked, ToolError, as_text
from worker.waits.children import child_results, marked_report
from worker.waits.opening import suspended

GONE = ToolError("the tool is no longer installed")


async def arrivals(run: Run) -> list[Returned | Requeued | Suspended]:
    """A call that was cut off with its worker is among them if its result has arrived all the same."""
    calls = [call for call in run.state.calls if call.status in ("waiting", "started")]
    if not calls:
        return []
    mail, events = await mailbox.read(run.runtime.store, run.id), list[Returned | Requeued | Suspended]()
    for call in calls:
        if call.waits_for(CHILD):
            events.append(await _report(run, call))
        elif call.is_postponed:
            if all(wait.key in mail for wait in call.waits):
                events.append(Requeued(call))
        elif kind := next((kind for kind in run.runtime.wait_kinds if f"{kind} {call.id}" in mail), None):
            events.append(await _result(run, call, kind, mail[f"{kind} {call.id}"]))
        elif call.waits and not call.waits_for(APPROVAL) and all(wait.key in mail for wait in call.waits):
            events.append(Returned(call.id, failure(call, GONE).but(outside=())))
        elif call.status == "started" and (kept := await kept_open(run, call)):
            events.append(kept)
    return [*events, *await verdicts(run, [call for call in calls if call.waits_for(APPROVAL)])]


async def kept_open(run: Run, call: Call) -> Suspended | None:
    """The wait of a call that was cut off, if its result may yet arrive."""
    for hook in run.runtime.hooks_with(Hook.on_cut_off):
        if suspension := await hook.on_cut_off(run, call):
            return await suspended(run, call, suspension)
    return None


async def _result(run: Run, call: Call, kind: str, text: str) -> Returned:
    value = None
    try:
        value = await run.runtime.wait_kinds[kind](run, call, text or None)
        if isinstance(value, CallResult):
            result, value = value, Marked(value.text, value.outside or ())
        else:
            result = CallResult(status="ok", text=as_text(value))
    except StoreUnavailable:
        raise
    except Exception as error:
        result, value = failure(call, error), error
    return await _returned(run, call, result, value)


async def _report(run: Run, call: Call) -> Returned:
    tool, children = run.runtime.toolbox.get(call.name), await child_results(run, call)
    try:
        if tool is None:
            raise GONE
        report = await tool.collect(run, children)
        result = CallResult(status="ok", text=as_text(report))
    except StoreUnavailable:
        raise
    except Exception as error:
        result = failure(call, error)
        # The error may quote a child.
        report = result.text
    return await _returned(run, call, result, await marked_report(run, children, report))


async def _returned(run: Run, call: Call, result: CallResult, value: object) -> Returned:
    return Returned(call.id, await fit(run, call, marked_result(run, call, result, value)))
