"""A checkpoint's audit entries: each effect as it starts and ends, and each call that a rule denied."""

from collections.abc import Sequence

from loopline_core.store import Write, audit
from worker.machine.events import Event, Requeued
from worker.machine.state import Call
from worker.runs.run import Run


def entries(run: Run, event: Event, finished: Sequence[Call], started: Sequence[Call]) -> list[Write]:
    was_started = {call.id: call for call in run.state.calls_that_are("started") if _is_recorded(call)}
    held = was_started.get(event.call_id) if isinstance(event, Requeued) else None
    writes = [_entry(run, "result", held, status="held")] if held else []
    for call in finished:
        assert call.result
        if call.id in was_started or call.approved or call.interrupted:
            writes.append(_entry(run, "result", call, status=call.result.status))
        elif call.ended("denied") and call.reason is None:
            writes.append(_entry(run, "result", call, with_arguments=True, status="denied", rule=call.ruling))
    postponed = {call.id for call in run.state.calls if call.is_postponed}
    for call in filter(_is_recorded, started):
        rule = ", ".join(demand.rule for demand in call.demands if demand.rule) or call.ruling
        voters = " ".join(dict.fromkeys(vote.by.id for vote in call.votes))
        status = "again" if call.id in postponed else ""
        writes.append(
            _entry(run, "call", call, with_arguments=True, status=status, rule=rule, subject=voters)
        )
    return writes


def _is_recorded(call: Call) -> bool:
    return call.approved or not call.read_only


def _entry(run: Run, kind: str, call: Call, *, with_arguments: bool = False, **facts: str) -> Write:
    return audit.record(
        kind,
        words={"arguments": run.runtime.redact(call.request.arguments)} if with_arguments else None,
        user=run.sender.id,
        requester=run.sender.id,
        scope=run.scope_id,
        chat=run.request.route.session_id,
        run=run.id,
        call=call.id,
        tool=call.name,
        digest=call.fingerprint,
        untrusted="true" if call.outside else "",
        **facts,
    )
