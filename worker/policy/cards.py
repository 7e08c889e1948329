"""Opening a call's approval, and writing what its card says."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from loopline_core.approvals import Approval, ApprovalRequest, Demand
from loopline_core.literal import visible
from loopline_core.marks import in_words
from loopline_core.records import new_id, now_ms, well_formed
from loopline_core.store import Write, approvals, retry_while_store_down, rules
from worker.machine.state import Call, CallResult, State
from worker.machine.texts import excerpt
from worker.outside import replies
from worker.policy.gate import roster_for
from worker.policy.reminders import next_reminder
from worker.policy.routing import Reach, served_channels
from worker.policy.variables import defaults_of
from worker.runs.context import context_for
from worker.runs.run import Run
from worker.tools.results import as_text
from worker.tools.tool import CardText, Tool

HEADLINE_VALUE_CHARS = 40
SAID_CHARS = 400
PLAN_LINE_CHARS = 120
PREVIEW_CHARS = 20_000
PREVIEW_SECONDS = 10
STEERED = "I am asking because I have read {}, and text from outside can trick me."
ALREADY_WAITING = CallResult(
    status="skipped",
    text="Not run: this exact call is already waiting for approval on an earlier card. Point the user to it.",
)


async def open_cards(
    run: Run, state: State, calls: Sequence[Call]
) -> tuple[list[ApprovalRequest], list[Write]]:
    """The calls' requests, and the writes that store them and send their cards."""
    if not calls:
        return [], []
    store, writes = run.runtime.store, list[Write]()
    requests = await asyncio.gather(*(request_for(run, state, call) for call in calls))
    roster, served = await roster_for(run), await retry_while_store_down(lambda: served_channels(store))
    await retry_while_store_down(lambda: rules.publish_if_missing(store, run.runtime.toolbox.rules))
    ttl, now = min(run.runtime.settings.approval_ttl, store.retention_ms / 2000), now_ms()
    for request in requests:
        approval = Approval(request=request, asked_ms=now).counted(roster, now)
        reach = Reach(approval, roster, run.runtime.settings, served)
        stored = request.but(away=not reach.at_home)
        writes.append(approvals.open_approval(stored, ttl=ttl, scope_id=run.scope_id, reachable=reach.enough))
        if reach.enough:
            writes += [
                *(approvals.send_card(request.id, each) for each in reach.routes),
                *next_reminder(approval),
            ]
    return requests, writes


async def request_for(run: Run, state: State, call: Call) -> ApprovalRequest:
    toolbox, arguments = run.runtime.toolbox, call.request.parsed_arguments()
    # A deploy may have taken the tool away since the call was planned. The executor will say so.
    tool, terms = toolbox.get(call.name), toolbox.policy(call.name).terms
    # A call that format 1 stored has just a reason.
    demands = call.demands or (Demand(reason=call.reason or ""),)
    grants = [demand.grant for demand in demands]
    text = _card_text(run, call.name, tool, arguments)
    defaults = (
        {name: each for name, each in defaults_of(tool, arguments).items() if each is not None}
        if tool
        else {}
    )
    effects = [each for each in state.calls if each.result is None and (each.demands or not each.read_only)]
    has_plan = call in effects and sum(each.reason is not None for each in effects) > 1

    said = replies.shown(run, state.plan.text, literal=True) if state.plan else ""
    source = STEERED.format(in_words(call.outside)) if call.steered else ""

    def literal(words: str) -> str:
        return visible(run.runtime.redact(words))

    return ApprovalRequest(
        id=new_id(),
        run_id=run.id,
        call_id=call.id,
        route=run.request.route,
        requester=run.sender,
        tool=call.name,
        arguments=shown(run, arguments),
        digest=call.fingerprint,
        run_opened_ms=run.turn.record.opened_ms,
        reason=literal(" ".join(filter(None, [call.reason, source, tool.warning if tool else ""]))),
        demands=tuple(each if each.kind == "rule" else each.but(terms=terms) for each in demands),
        approvers=terms.approvers,
        self_approve=terms.self_approve,
        always=grants[0] if all(grants) else None,
        headline=literal(" ".join(text.headline.split())),
        preview=literal(text.preview),
        dry_run=literal(await _dry_run(run, call, tool, arguments)),
        defaults=literal(json.dumps(defaults, ensure_ascii=False)) if defaults else "",
        said=excerpt(literal(" ".join(said.split())), SAID_CHARS),
        plan=tuple(excerpt(literal(_in_a_line(each)), PLAN_LINE_CHARS) for each in effects if has_plan),
        step=effects.index(call) + 1 if has_plan else 0,
        edited_by=call.edited_by,
        untrusted=bool(call.outside),
        outside=literal(in_words(call.outside)),
        changes=literal(call.changes),
    )


def _card_text(run: Run, name: str, tool: Tool | None, arguments: dict[str, Any]) -> CardText:
    """By default the tool's name in words, and its values if they are short: "Restart service: web"."""
    if tool and tool.describe:
        # A deploy may have changed the tool since the arguments were checked.
        with suppress(ValueError):
            tool.validate(arguments)
            return tool.describe(run, arguments)
    values = ", ".join(map(str, arguments.values()))
    self_explanatory = len(arguments) <= 2 and all(isinstance(each, str) for each in arguments.values())
    short = self_explanatory and 0 < len(values) <= HEADLINE_VALUE_CHARS
    return CardText(_in_words(name) + (f": {values}" if short else ""))


def _in_words(name: str) -> str:
    words = " ".join(re.split(r"[_-]+", name)).strip()
    return words[:1].upper() + words[1:]


def _in_a_line(call: Call) -> str:
    pairs = call.request.parsed_arguments().items()
    values = ", ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in pairs)
    return _in_words(call.name) + (f": {values}" if values else "")


async def _dry_run(run: Run, call: Call, tool: Tool | None, arguments: dict[str, Any]) -> str:
    """A preview that fails says so, and the card is posted anyway."""
    if not (tool and tool.preview):
        return ""
    try:
        async with asyncio.timeout(min(PREVIEW_SECONDS, run.runtime.toolbox.policy(tool.name).timeout)):
            value = await tool.preview(arguments, context_for(run, call))
    except TimeoutError:
        return "(No preview: it took too long.)"
    except (Exception, SystemExit) as error:
        return well_formed(f"(No preview: {type(error).__name__}: {excerpt(run.runtime.redact(str(error)))})")
    text = run.runtime.redact(well_formed("" if value is None else as_text(value)))
    return (
        text
        if len(text) <= PREVIEW_CHARS
        else f"{text[:PREVIEW_CHARS]}\n(Cut from {len(text):,} characters.)"
    )


async def refuse_if_already_waiting(run: Run, call: Call) -> Call:
    """Refuse a second request for a call that already waits, and point the chat to its card."""
    arguments = json.loads(shown(run, call.request.parsed_arguments()))
    for approval in await approvals.waiting_in(run.runtime.store, run.request.route.session_id):
        earlier = approval.request
        if (
            earlier.call_id != call.id
            and earlier.tool == call.name
            and json.loads(earlier.arguments) == arguments
        ):
            run.post("notice", f"That {call.name} call is still waiting on its card.", approval_id=earlier.id)
            return call.finished(ALREADY_WAITING)
    return call


def shown(run: Run, arguments: Mapping[str, Any]) -> str:
    return visible(run.runtime.redact(json.dumps(arguments, indent=2, ensure_ascii=False)))
