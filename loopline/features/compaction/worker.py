"""Keeping every request within its model's budget. No stored turn is dropped without a good summary."""

import asyncio
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import structlog

from loopline.features.compaction import clearing, shortening
from loopline.features.compaction.summaries import summarise
from loopline.plugin import Runtime
from loopline.plugin.core import Entry
from loopline.plugin.runs import (
    LONG_REQUEST,
    MIN_BUDGET,
    Halt,
    Hook,
    ModelError,
    ModelReply,
    ModelRequest,
    Plateaus,
    Run,
    Stage,
    Tool,
    budget_of,
    chars_that_fit,
    is_summary,
    lower_budget,
    marked,
    request_position,
    run_of,
    summary_entry,
    total_size,
)

log = structlog.get_logger()

# The rest of the budget is for what later hooks add, such as facts, and for the answer.
FULL_AT = 0.8
AFTER_REFUSAL = 0.6
SUMMARY_CHARS = 8000
SUMMARY_SECONDS = 120
TRUNCATED = (
    "The model's server read just {tokens:,} tokens of that request and dropped the rest, so the answer may "
    "miss something. I will keep requests under {chars:,} characters. To allow more, raise the server's "
    "context length (for Ollama, OLLAMA_CONTEXT_LENGTH) and restart Loopline."
)


@dataclass
class Attempts:
    """What a run has learned from its earlier requests. Sizes are in characters."""

    room: int = sys.maxsize
    fallback_room: int = sys.maxsize
    request_size: int = 0
    guessed_too_long: bool = False
    summary_failed: bool = False


class Compaction(Hook):
    # After the system prompt is whole, and before anything is added to the entries.
    stage = Stage.HISTORY

    def __init__(self) -> None:
        self._plateaus = Plateaus()

    async def before_round(self, run: Run, request: ModelRequest) -> ModelReply | None:
        budget = int(budget_of(run.runtime, request.model) * FULL_AT)
        attempts, fixed, size = run.local(Attempts), _fixed_size(request), total_size(run.transcript)
        room = min(max(budget - fixed, budget // 4), attempts.room)
        if run.profile.kind == "compact":
            return await _on_demand(run, room)
        longest = min(shortening.MAX_ARGUMENT_CHARS, room // 2)
        if size > longest and (shrunk := shortening.shrink_arguments(run.transcript, longest)):
            _rewrite(run, shrunk)
            size, request.entries = total_size(run.transcript), shrunk
        # Before a run's first round, so that it keeps what it reads itself.
        is_repeatable = partial(_is_repeatable, run)
        if not run.state.rounds and (
            shorter := clearing.in_one_step(run.transcript, size, room, is_repeatable)
        ):
            _rewrite(run, shorter)
            size, request.entries = total_size(run.transcript), list(run.transcript)
        if size > room:
            await _compact(run, room)
            size = total_size(run.transcript)
            request.entries = list(run.transcript)
        # A fallback is temporary, so shorten the request for it and leave the stored transcript whole.
        room = min(room, attempts.fallback_room)
        if _restore_request(run, request) or size > room:
            request.entries = shortening.squeeze(request.entries, run.id, room)
            size = total_size(request.entries)
        attempts.request_size = fixed + size
        return None

    async def on_model_error(self, run: Run, request: ModelRequest, error: ModelError) -> bool:
        if error.kind != "context_too_long" and not _may_be_too_long(run, request, error):
            return False
        if all(run_of(entry) == run.id and len(entry.context) < 1000 for entry in request.entries):
            # The request itself is too long, and that is never shortened.
            return False
        attempts, size, fixed = run.local(Attempts), total_size(request.entries), _fixed_size(request)
        runtime, model, room = run.runtime, request.model, int(size * AFTER_REFUSAL)
        if error.unexplained:
            # A guess, so it is made once, and lowers no other conversation's budget.
            attempts.room, attempts.guessed_too_long = room, True
            return True
        chosen = model or runtime.settings.planner_model
        if error.model in runtime.settings.fallback_models and error.model != chosen:
            model = error.model
            budget = int(budget_of(runtime, model) * FULL_AT)
            attempts.fallback_room = min(room, max(budget - fixed, budget // 4))
            if size + fixed > budget:
                return True
        else:
            attempts.room = room
        refused = size + fixed
        if refused > 2 * MIN_BUDGET and lower_budget(runtime, model, int(refused * FULL_AT)):
            log.warning("context_refused", model=model, budget=budget_of(runtime, model))
        return True

    async def after_round(self, run: Run, request: ModelRequest, reply: ModelReply) -> None:
        if reply.usage.estimated:
            return
        size, tokens = run.local(Attempts).request_size, reply.usage.input_tokens
        fits = self._plateaus.chars_that_fit(run.conversation_id, size, tokens)
        fits = fits or chars_that_fit(request, size, tokens)
        # A fallback's small window says nothing about the model that was asked for.
        model = reply.model if reply.model in run.runtime.settings.fallback_models else request.model
        if fits and lower_budget(run.runtime, model, fits):
            words = TRUNCATED.format(tokens=tokens, chars=budget_of(run.runtime, model))
            log.warning("context_truncated", model=reply.model, advice=words)
            if run.sender.owner and not run.is_child:
                run.post("notice", words)


async def _compact(run: Run, room: int) -> None:
    """Aim for half of the room, so that the prompt's prefix then stays as it is for many turns."""
    target, end = room // 2, shortening.last_start(run.transcript)
    shrunk = clearing.cleared(run.transcript, end, target, partial(_is_repeatable, run))
    shrunk = shortening.shrink_results(shrunk, target)
    _, kept = shortening.cut(shrunk, run.id, target // 2)
    gain = total_size(shrunk) - total_size(kept) - total_size(list(filter(is_summary, shrunk[:1])))
    # With little to gain, what is too long is the request or the latest round, and a summary would not help.
    if total_size(shrunk) <= target or gain < room // 10:
        if shrunk != run.transcript:
            _rewrite(run, shrunk)
    elif not run.local(Attempts).summary_failed:
        try:
            await _summarise(run, shrunk, target // 2, min(SUMMARY_CHARS, target // 2))
        except ModelError as error:
            run.local(Attempts).summary_failed = True
            log.warning("compaction_failed", run_id=run.id, cause=str(error))


async def _on_demand(run: Run, room: int) -> ModelReply:
    before = total_size(run.transcript)
    keep = min(before, room) // 4
    old, _ = shortening.cut(run.transcript, run.id, keep)
    if total_size(old) < MIN_BUDGET // 4:
        words = "This conversation is too short to need compacting."
    else:
        try:
            await _summarise(run, run.transcript, keep, min(SUMMARY_CHARS, total_size(old) // 2))
        except ModelError as error:
            raise Halt(f"I could not write a summary, so nothing has changed. {error}", "failed") from error
        words = f"Compacted the conversation from {before:,} to {total_size(run.transcript):,} characters."
    return ModelReply(Entry(role="assistant", text=words))


async def _summarise(run: Run, entries: Sequence[Entry], keep: int, limit: int) -> None:
    old, kept = shortening.cut(entries, run.id, keep)
    try:
        with run.timing("llm_ms"):
            # Leave the run time to answer in.
            async with asyncio.timeout(min(SUMMARY_SECONDS, (run.seconds_left or float("inf")) / 2)):
                # From the stored entries, whose results are not yet shrunk.
                summary = await summarise(run, run.transcript[: len(old)], max(limit, 200))
    except TimeoutError:
        raise ModelError("The utility model took too long.") from None
    _rewrite(run, [summary_entry(summary), *kept])


def _is_repeatable(run: Run, name: str) -> bool:
    """Asking a person, sleeping and delegating count as reads, and yet are not to be done twice."""
    tool = run.runtime.toolbox.get(name)
    if tool is None or tool.alone or tool.collect is not Tool.collect:
        return False
    return run.runtime.toolbox.policy(name).read_only


def _rewrite(run: Run, entries: Sequence[Entry]) -> None:
    log.info("compacted", run_id=run.id, before=total_size(run.transcript), after=total_size(entries))
    run.rewrite(entries)


def _fixed_size(request: ModelRequest) -> int:
    return len(request.system) + sum(tool.size for tool in request.tools)


def _may_be_too_long(run: Run, request: ModelRequest, error: ModelError) -> bool:
    """No list of the words for an overflow is complete. Images are likelier, and another hook tries that."""
    if not error.unexplained or request.images or run.local(Attempts).guessed_too_long:
        return False
    return total_size(request.entries) > LONG_REQUEST


def _restore_request(run: Run, request: ModelRequest) -> bool:
    """While a run waited for approval, another's compaction may have summarised its request."""
    entries = request.entries
    if not (entries and is_summary(entries[0])) or request_position(entries, run.id) is not None:
        return False
    speaker = "" if run.request.route.private else run.sender.label
    words = Entry(role="user", text=run.runtime.redact(run.request.text), speaker=speaker)
    entries.insert(1, marked(words, run.id))
    return True


def setup(runtime: Runtime) -> None:
    runtime.add_hook(Compaction())
