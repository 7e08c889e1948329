"""The worker's side of an approval: writing the card, and reading the decision."""

import json
from collections.abc import Mapping
from typing import Any

from loopline_core.approvals import Approval, ApprovalRequest
from loopline_core.literal import visible
from loopline_core.records import new_id
from loopline_core.store import Write, access, approvals, patiently
from worker.machine import wording
from worker.machine.state import Call, Result
from worker.run import Run
from worker.tool import Tool

ALREADY_WAITING = Result(
    status="skipped",
    text="Not run: this exact call is already waiting for approval on an earlier card. Point the user to it.",
)


def grant_for(tool: Tool, arguments: Mapping[str, Any]) -> str:
    """What pressing Always allows."""
    if tool.always_means_same_arguments:
        return f"{tool.name} {json.dumps(arguments, sort_keys=True)}"
    return tool.name


def request_for(run: Run, call: Call) -> ApprovalRequest:
    toolbox, arguments = run.runtime.toolbox, call.request.parsed_arguments()
    # A deploy may have taken the tool away since the call was planned. The executor will say so.
    tool = toolbox.get(call.name)
    policy = toolbox.policy(call.name)
    offers_always = policy.offers_always and call.reason != wording.DISTRUSTED
    return ApprovalRequest(
        id=new_id(),
        run_id=run.id,
        call_id=call.id,
        route=run.request.route,
        requester=run.sender,
        tool=call.name,
        arguments=_shown(run, arguments),
        reason=visible(run.runtime.redact(f"{call.reason} {tool.warning if tool else ''}".strip())),
        approvers=policy.approvers,
        self_approve=policy.self_approve,
        always=grant_for(tool, arguments) if tool and offers_always else None,
    )


async def open_card(run: Run, request: ApprovalRequest) -> Write:
    ttl = min(run.runtime.settings.approval_ttl, run.runtime.store.retention_ms / 2000)
    reachable = await patiently(lambda: _reachable(run, request))
    return approvals.open_approval(request, ttl=ttl, scope_id=run.scope_id, reachable=reachable)


async def _reachable(run: Run, request: ApprovalRequest) -> bool:
    """Whether anyone who may decide could see the card. Who is in a group is not ours to know."""
    if request.may_decide(request.requester):
        return True
    if request.route.private and request.route.line:
        return False
    deciders = request.approvers or (*run.runtime.settings.owners, *await access.owners(run.runtime.store))
    here = ("*", f"{request.route.channel}:")
    return any(person.startswith(here) and person != request.requester.id for person in deciders)


async def pointing_to_earlier_card(run: Run, call: Call) -> Call:
    """Refuse a second request for a call that already waits, and point the chat to its card."""
    shown = _shown(run, call.request.parsed_arguments())
    for approval in await approvals.waiting_in(run.runtime.store, run.request.route.session_id):
        earlier = approval.request
        if earlier.tool == call.name and json.loads(earlier.arguments) == json.loads(shown):
            run.post("notice", f"That {call.name} call is still waiting on its card.", approval_id=earlier.id)
            return call.finished(ALREADY_WAITING)
    return call


def refusal(approval: Approval) -> Result | None:
    """The tool result for a call that was not approved."""
    if approval.status in ("approved", "always"):
        return None
    return Result(status="denied", text=f"Not run. {approval.standing} Do not ask again in this run.")


def _shown(run: Run, arguments: Mapping[str, Any]) -> str:
    return visible(run.runtime.redact(json.dumps(arguments, indent=2, ensure_ascii=False)))
