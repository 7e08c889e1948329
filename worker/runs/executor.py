"""The executor: run one call under its time limit, and return an event for the machine."""

import asyncio
import os
from contextlib import nullcontext
from typing import Any

import structlog

from loopline_core.approvals import Demand
from loopline_core.records import well_formed
from loopline_core.store import retry_while_store_down
from worker.machine import texts
from worker.machine.events import Requeued, Returned, Suspended
from worker.machine.state import Call, CallResult, digest
from worker.outside.carrying import marked_result
from worker.policy.call_checks import BadCall, resolve
from worker.policy.cards import refuse_if_already_waiting
from worker.policy.decision import Ask, Deny
from worker.policy.gate import denial_of, grant_for, last_check
from worker.runs.context import context_for, showing_progress
from worker.runs.hooks import Hook
from worker.runs.run import Run
from worker.services.workspace.watching import mark_saved_result, watched
from worker.tools.context import NO_CALLBACKS, RunContext
from worker.tools.results import (
    Delegation,
    Later,
    NeedsApproval,
    OutcomeUnknown,
    Suspension,
    ToolError,
    as_text,
)
from worker.tools.tool import Tool
from worker.waits.opening import suspended

log = structlog.get_logger()


async def execute(run: Run, call: Call) -> Returned | Requeued | Suspended:
    try:
        outcome = await _attempt(run, call)
    except Exception as error:
        outcome = failure(call, error)
    if isinstance(outcome, Ask):
        if run.is_child:
            outcome = BadCall("Not run: the tool needs approval, but a child run cannot ask for it.").result
        elif refused := (await retry_while_store_down(lambda: refuse_if_already_waiting(run, call))).result:
            outcome = refused
        else:
            return Requeued(call.asking(*outcome.demands))
    if isinstance(outcome, Suspended):
        return outcome
    if outcome.outside is None:
        outcome = outcome.but(outside=(), links=())
    return Returned(call.id, await fit(run, call, outcome))


async def _attempt(run: Run, call: Call, doubt: Demand | None = None) -> CallResult | Ask | Suspended:
    """`doubt` is the tool's own demand, on a second attempt. An Always may have lifted it."""
    tool, arguments = resolve(run, call.request)
    verdict = await last_check(
        run, call.but(demands=(*call.demands, doubt)) if doubt else call, tool, arguments
    )
    if isinstance(verdict, Deny):
        return denial_of(verdict)
    if isinstance(verdict, Ask):
        return verdict
    lifted = doubt is not None
    context = context_for(run, call, approved=verdict.approved or lifted, approved_by=verdict.voters)
    for hook in run.runtime.hooks_with(Hook.on_context):
        context = await hook.on_context(run, call, context)
    try:
        with showing_progress(run, call, context) as shown:
            return await watched(
                run, call, tool, arguments, lambda: _invoke(run, call, tool, arguments, shown)
            )
    except NeedsApproval as need:
        if context.approved:
            raise BadCall(
                "Not run: the tool needs approval, but it asked again after being approved."
            ) from None
        reason = well_formed(str(need)) or "The tool asks for approval."
        return await _attempt(
            run,
            call,
            Demand(reason=reason, grant=f"{grant_for(tool, arguments, bool(call.outside))} ({reason})"),
        )


async def _invoke(
    run: Run, call: Call, tool: Tool, arguments: dict[str, Any], context: RunContext
) -> CallResult | Suspended:
    policy = run.runtime.toolbox.policy(call.name)
    seconds, usual = policy.timeout, min(run.timeout, run.runtime.settings.tool_timeout)
    extension = run.extended_by(seconds) if policy.has_own_timeout and seconds > usual else nullcontext()
    limit = asyncio.timeout(seconds)
    try:
        with run.timing("tool_ms"), run.runtime.watchdog.watching(call.name, seconds), extension:
            async with limit:
                value = await tool.invoke(arguments, context)
        for hook in run.runtime.hooks_with(Hook.on_return):
            value = await hook.on_return(run, call, value)
        if isinstance(value, Later):
            raise OutcomeUnknown(NO_CALLBACKS)
        if isinstance(value, Delegation | Suspension):
            return await suspended(run, call, value)
        return marked_result(run, call, CallResult(status="ok", text=as_text(value)), value)
    except NeedsApproval:
        raise
    except (Exception, SystemExit) as error:
        too_slow = OutcomeUnknown(f"It passed its time limit of {seconds:g} s.")
        return marked_result(run, call, failure(call, too_slow if limit.expired() else error), error)


def failure(call: Call, error: BaseException) -> CallResult:
    match error:
        case BadCall():
            return error.result
        case ToolError():
            return CallResult(status="failed", text=f"Error: {error}", retriable=error.retriable)
        case OutcomeUnknown() if call.rerunnable:
            return CallResult(status="failed", text=f"Error: the call was cut off. {error}", retriable=True)
        case OutcomeUnknown():
            return CallResult(status="unknown", text=f"{texts.OUTCOME_UNKNOWN.text} {error}")
    # The exception's text may quote what people wrote, so the log gets it at debug level alone.
    log.warning("tool_raised", tool=call.name, call_id=call.id, error=type(error).__name__)
    log.debug("tool_traceback", call_id=call.id, exc_info=error)
    return CallResult(status="failed", text=f"Error: {type(error).__name__}: {error}")


async def fit(run: Run, call: Call, result: CallResult) -> CallResult:
    """Hide secrets, and keep the head and tail of a long result. The whole is saved in the workspace."""
    text, limit = run.runtime.redact(result.text), run.runtime.settings.max_result_chars
    if len(text) <= limit:
        return result.but(text=text)
    # Named for its content, so that the stall guard sees a repeated result as one.
    name = f"result-{digest(text)}.txt"
    await mark_saved_result(run, call, result, name)
    try:
        await asyncio.to_thread(_save, run, name, text)
        notice = f"\n[Cut from {len(text):,} characters. The whole is in the workspace as {name}]\n"
    except OSError as error:
        notice = f"\n[Cut from {len(text):,} characters. The whole could not be saved: {error.strerror}]\n"
    half = (limit - len(notice)) // 2
    return result.but(text=text[:half] + notice + text[-half:])


def _save(run: Run, name: str, text: str) -> None:
    # The shell can leave a link under this name, and writing through it would escape the workspace.
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW | os.O_NONBLOCK
    with os.fdopen(os.open(run.workspace / name, flags, 0o600), "w", encoding="utf-8") as file:
        file.write(text)
