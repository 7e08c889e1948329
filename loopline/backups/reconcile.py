"""Work in progress at backup time may have finished since. Restore does not repeat it, and tells the user."""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, field

from loopline_core.approvals import ApprovalRequest
from loopline_core.messages import Route
from loopline_core.store.backup.unfinished import PendingWork, Unfinished
from loopline_core.waits import APPROVAL
from worker.machine import guards
from worker.machine.state import Call, CallResult, State

UNKNOWN = CallResult(
    status="unknown",
    text="Outcome unknown: this run was restored from a backup, and the call may have taken effect after "
    "that was taken. Check before repeating it, and tell the user.",
)
GIVEN_UP = CallResult(
    status="skipped",
    text="Not run: this run was restored from a backup while the call waited. You may make it again.",
)
RESTORED = "I was restored from a backup taken at {taken}, and know nothing of what happened after that."
CARD = "A card that was waiting here may have been used since: check before you approve it."
UNSENT = "You may already have had what I just sent."
WORK = "I am going on with the requests that were open, and will ask before I change anything."


@dataclass
class Doubts:
    """What may have happened since the backup, for the operator's report."""

    calls: list[tuple[str, str]] = field(default_factory=list)
    """The run's id and the tool's name."""
    cards: list[ApprovalRequest] = field(default_factory=list)
    requests: int = 0
    reports: list[str] = field(default_factory=list)
    """What the plugins tell the operator."""
    unsent: int = 0


async def reconcile(work: Unfinished, pending: Sequence[PendingWork], taken: str) -> Doubts:
    runs, unsent = await work.runs(), await work.unsent()
    requests = [*(run.request for run in runs), *await work.messages()]
    reports = [each.report for each in pending if each.requests]
    doubts = Doubts(cards=await work.cards(), requests=len(requests), reports=reports, unsent=len(unsent))
    for run in runs:
        if run.state:
            state, approved = State.load(run.state), await work.approved_calls(run)
            calls = [call for call in state.calls if _may_have_run(call, approved)]
            # What these wait for, such as a sign-in, may never come: its link is in no backup.
            postponed = [call for call in state.calls if call.is_postponed]
            await work.time_out(run, {wait.key for call in postponed for wait in call.waits})
            state = state.with_calls(*(call.finished(GIVEN_UP) for call in postponed))
            state = state.with_calls(*(call.finished(UNKNOWN) for call in calls))
            for call in calls:
                state = guards.distrust(state, call.name)
                doubts.calls.append((run.id, call.name))
            await work.set_state(run, state.dump())

    doubted: dict[str, set[str]] = defaultdict(set)
    for request in requests:
        doubted[request.route.session_id].add(request.dedup_key)
    for each in pending:
        for route, dedup_key in each.requests:
            doubted[route.session_id].add(dedup_key)
    for session_id, dedup_keys in doubted.items():
        await work.require_approval(session_id, dedup_keys)
    for session_id in {entry.route.session_id for entry in unsent}:
        await work.mark_next_send_unknown(session_id)

    asking = {card.run_id for card in doubts.cards}
    await _tell_chats(
        work,
        RESTORED.format(taken=taken),
        {
            UNSENT: [entry.route for entry in unsent],
            CARD: [card.route for card in doubts.cards],
            WORK: [request.route for request in requests if request.run_id not in asking],
            **{each.warning: [route for route, _ in each.requests] for each in pending},
        },
    )
    await work.release_leases()
    return doubts


def _may_have_run(call: Call, approved: Set[str]) -> bool:
    if call.waits_for(APPROVAL):
        return call.id in approved
    return (call.status in ("queued", "started") or call.is_postponed) and (
        call.approved or not (call.read_only or call.needs_approval)
    )


async def _tell_chats(work: Unfinished, opening: str, warnings: dict[str, list[Route]]) -> None:
    """One notice in each chat that any warning is for."""
    chats: dict[str, tuple[Route, list[str]]] = {}
    for warning, routes in warnings.items():
        for session_id, route in {route.session_id: route for route in routes}.items():
            chats.setdefault(session_id, (route, [opening]))[1].append(warning)
    for route, sentences in chats.values():
        await work.tell(route, " ".join(sentences))
