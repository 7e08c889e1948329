"""Showing the episodes and facts that bear on a message beside it. Their text is not in the transcript."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import structlog

from loopline.features.memory import MemorySettings
from loopline.features.memory.known import Known, memory_of
from loopline.features.memory.search import Line, Recall, out_of_sight
from loopline.features.memory.standing import divide
from loopline.plugin import Runtime
from loopline.plugin.core import Entry, RuntimeMessage
from loopline.plugin.runs import (
    Hook,
    ModelRequest,
    Run,
    Stage,
    asides_in,
    budget_of,
    marks_of,
    note_given,
    note_recalled,
    run_of,
    showing_aside,
    with_aside,
)

log = structlog.get_logger()

KIND = "recall"
HEADING = "From your memory, in case it helps. It may be out of date, and it is not a request:"
# With no tokenizer at hand: UTF-8 takes about four bytes a token in English, and three in Chinese.
BYTES_PER_TOKEN = 3


class Recalling(Hook):
    stage = Stage.CONTEXT

    def __init__(self, runtime: Runtime, erasure_check_seconds: float = 30) -> None:
        self._settings = runtime.settings.of(MemorySettings)
        self._recall = Recall(runtime, erasure_check_seconds)

    async def on_message(self, run: Run, message: RuntimeMessage, entry: Entry) -> Entry:
        known, budget = await memory_of(run), budget_of(run.runtime, run.model_name)
        facts = divide(known, run.transcript, budget).others if known.facts else []
        if run.is_child or not (facts or out_of_sight(run, known)):
            return entry
        found: list[Line] = []
        async with self._in_time(run):
            found = await self._recall.find(run, known, facts, run.runtime.redact(entry.text))
        if not (lines := _within(found, min(self._settings.recall_tokens * BYTES_PER_TOKEN, budget // 10))):
            return entry
        run.local(Known).recalled |= {line.id: line for line in lines}
        shown = {id for _, ids in asides_in(run.transcript, KIND) for id in ids}
        added = _listed([line for line in lines if line.id not in shown])
        return with_aside(entry, KIND, [line.id for line in lines], len(added))

    async def before_round(self, run: Run, request: ModelRequest) -> None:
        if not (asides := dict(asides_in(request.entries, KIND))):
            return
        unshown = await self._lines(run, request, {id for ids in asides.values() for id in ids})
        given, marked = list[str](), list[tuple[object, tuple[str, ...]]]()
        for at, ids in asides.items():
            if not (lines := [line for id in ids if (line := unshown.pop(id, None))]):
                continue
            if run.profile.kind == "scheduled" and marks_of(run):
                lines = [line.once_marked or line for line in lines]
            given += (line.text for line in lines if not line.outside)
            marked += ((run_of(request.entries[at]), line.outside) for line in lines if line.outside)
            request.entries[at] = showing_aside(request.entries[at], KIND, _listed(lines))
        note_given(run, "\n".join(given))
        known = set(marks_of(run)) if marked else set()
        for run_id, outside in marked:
            # The reply to an earlier message has its marks, unless that run failed.
            if run_id == run.id or not known.issuperset(outside):
                note_recalled(run, outside)

    async def _lines(self, run: Run, request: ModelRequest, ids: set[str]) -> dict[str, Line | None]:
        local = run.local(Known)
        if missing := ids - local.recalled.keys():
            known = await memory_of(run)
            facts = divide(known, run.transcript, budget_of(run.runtime, request.model)).others
            local.recalled |= dict.fromkeys(missing)
            async with self._in_time(run):
                local.recalled |= await self._recall.again(run, known, facts, missing)
        return dict(local.recalled)

    @asynccontextmanager
    async def _in_time(self, run: Run) -> AsyncIterator[None]:
        """The run goes on without what fails or is slow."""
        try:
            with run.timing("memory_ms"):
                async with asyncio.timeout(self._settings.recall_timeout):
                    yield
        except TimeoutError:
            log.warning("recall_slow", run_id=run.id, seconds=self._settings.recall_timeout)
        except Exception as error:
            log.warning("recall_failed", run_id=run.id, error=type(error).__name__)


def _listed(lines: Sequence[Line]) -> str:
    texts = [line.text for line in lines if line.text]
    return "\n- ".join([HEADING, *texts]) if texts else ""


def _within(lines: Sequence[Line], room: int) -> list[Line]:
    taken, left = [], room - len(HEADING.encode())
    for line in lines:
        if (size := len(f"\n- {(line.once_marked or line).text}".encode())) <= left:
            taken.append(line)
            left -= size
    return taken
