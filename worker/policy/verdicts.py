"""What people decided about a waiting run's calls: their votes, their denials and their edits."""

import json
from collections.abc import Sequence
from typing import Any

from loopline_core.approvals import Approval, Edit
from loopline_core.records import now_ms
from loopline_core.store import Write, approvals
from worker.machine.events import Requeued, Returned
from worker.machine.state import Call, CallResult
from worker.machine.texts import NOT_IN_THIS_RUN, NOT_THIS_CALL, excerpt
from worker.policy.call_checks import BadCall, checked
from worker.policy.cards import shown
from worker.policy.gate import roster_for
from worker.policy.variables import defaults_of
from worker.runs.run import Run

VALUE_CHARS = 60
CHANGES_CHARS = 400
GONE = CallResult(status="denied", text="Not run: its approval is no longer on record.")


class BadEdit(Exception):
    """Says why, to whoever made it."""


async def verdicts(run: Run, asking: Sequence[Call]) -> list[Returned | Requeued]:
    found = await approvals.of_run(run.runtime.store, run.id) if asking else []
    latest = {approval.request.call_id: approval for approval in found}
    events, writes = list[Returned | Requeued](), list[Write]()
    for call in asking:
        if (approval := latest.get(call.id)) is None:
            events.append(Returned(call.id, GONE))
        elif approval.status != "waiting":
            _announce(run, approval)
            events.append(verdict(call, approval))
        elif edit := approval.edit:
            try:
                events.append(Requeued(await with_edit(run, call, edit)))
                writes.append(approvals.close(approval.request.id, "edited", edit.by))
                _announce(run, approval.but(status="edited", decided_by=edit.by))
            except BadEdit as problem:
                writes += approvals.refuse_edit(approval, edit, excerpt(run.runtime.redact(str(problem))))
                writes += await _closing_if_met(run, approval)
    run.stage(*writes)
    return events


async def _closing_if_met(run: Run, approval: Approval) -> list[Write]:
    """A change of rules may have made its votes enough while the edit held it open."""
    approval = approval.but(edit=None).counted(await roster_for(run), now_ms())
    return approvals.settle(approval) if approval.is_met else []


def verdict(call: Call, approval: Approval) -> Returned | Requeued:
    """For an approval that has closed."""
    if approval.status in ("approved", "always"):
        return Requeued(call.but(approved=True, votes=call.votes + approval.votes))
    advice = NOT_THIS_CALL if approval.denial else NOT_IN_THIS_RUN
    return Returned(call.id, CallResult(status="denied", text=f"Not run. {approval.standing}{advice}"))


async def with_edit(run: Run, call: Call, edit: Edit) -> Call:
    """A new call with the same id and requester. It has no votes, and is checked and decided afresh."""
    before = call.request.parsed_arguments()
    # The editor saw secrets hidden. A value that they left as it was keeps its secret.
    seen = json.loads(shown(run, before))
    given = json.loads(edit.arguments).items()
    after = {
        name: before[name] if name in before and _same(seen.get(name), new) else new for name, new in given
    }
    fresh = Call(id=call.id, request=call.request.but(arguments=json.dumps(after, ensure_ascii=False)))
    try:
        if tool := run.runtime.toolbox.get(call.name):
            tool.validate(after)
        fresh = await checked(run, fresh)
    except (BadCall, ValueError, RecursionError) as error:
        raise BadEdit(str(error)) from None
    if fresh.result:
        raise BadEdit(fresh.text.removeprefix("Not run: "))
    if fresh.fingerprint == call.fingerprint:
        raise BadEdit("it changes nothing.")
    changes = _changes(run, before, fresh.request.parsed_arguments(), defaults_of(tool, {}) if tool else {})
    return fresh.but(edited_by=edit.by.label, changes=changes)


def _changes(run: Run, before: dict[str, Any], after: dict[str, Any], defaults: dict[str, Any]) -> str:
    def value(arguments: dict[str, Any], name: str) -> str:
        values = defaults | arguments
        text = json.dumps(values[name], ensure_ascii=False) if name in values else "(unset)"
        return excerpt(run.runtime.redact(text), VALUE_CHARS)

    changed = (name for name in before | after if not _same(before.get(name, ...), after.get(name, ...)))
    return excerpt(
        "; ".join(f"{name} {value(before, name)} → {value(after, name)}" for name in changed), CHANGES_CHARS
    )


def _same(one: object, other: object) -> bool:
    """In Python, 1 equals true."""
    return json.dumps(one, sort_keys=True, default=repr) == json.dumps(other, sort_keys=True, default=repr)


def _announce(run: Run, approval: Approval) -> None:
    request, by = approval.request, approval.decided_by.id if approval.decided_by else None
    run.emit("approval_result", approval_id=request.id, tool=request.tool, status=approval.status, by=by)
