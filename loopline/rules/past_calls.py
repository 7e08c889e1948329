"""The calls that were made, and how each was decided.

The audit trail has every effect, card and denial. Calls that only read are in the runs' timelines, and their
whole arguments in the transcripts.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from loopline.rules.trying import Request, route_of, sender_of
from loopline_core.approvals import Demand, Roster
from loopline_core.logs import Redactor
from loopline_core.store import Store, approvals, history, runs, trail
from loopline_core.store.history import History, Step
from worker.machine.texts import excerpt
from worker.policy.decision import Allow, Ask, Decision, Deny
from worker.runs.timeline import DETAIL_CHARS

ERASED = "its arguments were erased by /forget all"
REFUSED = "something other than a rule refused it"
CUT = "its long arguments are no longer in the conversation"


@dataclass(frozen=True)
class PastCall:
    request: Request
    decision: Decision
    """An `Ask` has no demands once its approval is past the retention."""


@dataclass
class Past:
    calls: dict[str, list[PastCall]] = field(default_factory=dict)
    """By call id. An edit gives a call a second set of arguments."""
    lost: Counter[str] = field(default_factory=Counter)


async def past_calls(store: Store, roster: Roster, since: datetime) -> Past:
    past, since_ms = Past(), int(since.timestamp() * 1000)
    await _from_trail(store, roster, since_ms, past)
    async for run in history.newest_runs(store):
        if (run.record.ended_ms or since_ms) >= since_ms:
            await _from_run(store, run, since_ms, past)
    return past


async def _from_trail(store: Store, roster: Roster, since_ms: int, past: Past) -> None:
    async for entry in trail.entries(store, since_ms):
        facts, arguments = entry.facts, entry.words.get("arguments")
        kind, call_id = facts.get("kind"), facts.get("call", "")
        is_denial = kind == "result" and facts.get("status") == "denied" and "texts" in facts
        # An approved call was met at its card.
        if not (kind == "ask" or (call_id not in past.calls and (kind == "call" or is_denial))):
            continue
        earlier = past.calls.get(call_id)
        if arguments is None or (is_denial and "rule" not in facts):
            past.lost[ERASED if arguments is None else REFUSED] += earlier is None
            past.calls[call_id] = []
            continue
        request = Request(
            tool=facts["tool"],
            arguments=arguments,
            sender=sender_of(facts["requester"], roster, store.settings),
            route=route_of(facts["chat"], store.settings),
            at=_time(entry.link.at_ms),
            untrusted="untrusted" in facts,
        )
        decision: Decision = Deny(facts.get("rule", ""), "") if is_denial else Allow(facts.get("rule", ""))
        if kind == "ask":
            approval = await approvals.load(store, facts["approval"])
            decision = Ask(approval.request.all_demands if approval else ())
            concerns = tuple(demand for demand in decision.demands if demand.kind == "concern")
            if approval is None and earlier and isinstance(earlier[-1].decision, Allow):
                # It had begun, so the tool itself asked.
                concerns = (Demand(),)
            request = replace(request, concerns=concerns)
        elif kind == "call" and facts.get("subject"):
            # Its card came before `since`.
            decision = Ask(())
        # A tool may begin, and then ask for approval itself. That is one call.
        edits = [each for each in earlier or () if isinstance(each.decision, Ask)]
        edits = [each for each in edits if each.request.arguments != arguments]
        past.calls[call_id] = [*edits, PastCall(request, decision)]


async def _from_run(store: Store, run: History, since_ms: int, past: Past) -> None:
    message, written = run.record.request, None
    for step in run.steps:
        if step.call_id in past.calls:
            # The run knows more of the person and the chat than the trail does.
            past.calls[step.call_id] = [
                replace(each, request=replace(each.request, sender=message.sender, route=message.route))
                for each in past.calls[step.call_id]
            ]
        elif step.kind == "call" and step.at_ms >= since_ms:
            arguments: str | None = step.detail
            if len(step.detail) > DETAIL_CHARS:
                written = written or await _written_calls(store, run.record.conversation)
                arguments = written.get((step.name, step.detail))
            past.calls[step.call_id] = [] if arguments is None else [await _past(store, run, step, arguments)]
            past.lost[CUT] += arguments is None


async def _past(store: Store, run: History, step: Step, arguments: str) -> PastCall:
    message = run.record.request
    request = Request(
        tool=step.name,
        arguments=arguments,
        sender=message.sender,
        route=message.route,
        at=_time(step.at_ms),
        untrusted=step.untrusted,
    )
    # Format 1 had no trail, so its approved calls are met here.
    for approval in await approvals.load_all(store, run.fields.get("cards", "").split()):
        if approval.request.call_id == step.call_id:
            return PastCall(request, Ask(approval.request.all_demands))
    return PastCall(request, Allow())


async def _written_calls(store: Store, conversation: str) -> dict[tuple[str, str], str]:
    """Each call's arguments, by its tool and the excerpt that a timeline has."""
    redact = Redactor(store.settings)
    entries = await runs.load_transcript(store, conversation)
    return {
        (call.name, excerpt(redact(call.arguments), DETAIL_CHARS)): call.arguments
        for entry in entries
        for call in entry.calls
    }


def _time(at_ms: int) -> datetime:
    return datetime.fromtimestamp(at_ms / 1000, UTC)
