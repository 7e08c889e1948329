"""A run as hooks and built-in tools see it."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

import structlog

from loopline_core.events import EventType, LiveEvent
from loopline_core.outgoing import Outgoing
from loopline_core.store import Write, live, outbox, runs
from loopline_core.store.runs import Ledger
from loopline_core.store.scripts import checked_writes
from loopline_core.store.turns import Turn
from loopline_core.transcript import Entry
from loopline_core.workspaces import workspace_of
from worker.machine.effects import Reply, Say
from worker.machine.state import State
from worker.outside.carrying import rewritten, written_by_model
from worker.outside.replies import defused
from worker.runs.hooks import Hook

if TYPE_CHECKING:
    from worker.runtime import Runtime

log = structlog.get_logger()

T = TypeVar("T")


class Run:
    """Its changes are staged, and stored with the next checkpoint: all of them, or after a crash none."""

    def __init__(self, runtime: Runtime, turn: Turn) -> None:
        record = turn.record
        self.runtime = runtime
        self.turn = turn
        self.id = record.id
        self.request = record.request
        self.sender = record.request.sender
        self.profile = record.request.profile
        self.scope_id = record.request.user_scope_id
        self.conversation_id = record.conversation
        self.transcript = turn.transcript
        state = State.load(record.state) if record.state else State()
        self.state = state.but(run_id="" if self.is_child else self.id)
        """As last stored."""
        self.said = record.said
        self.staged: list[Write] = []
        self._locals: dict[type, Any] = {}
        self.costs = Counter(record.ledger.model_dump())
        self._began = time.monotonic()
        self._granted_seconds = 0.0

    @property
    def shared_scope_id(self) -> str:
        """The scope of the data that follows a person among their linked accounts."""
        return self.turn.accounts[0] if self.turn.accounts else self.scope_id

    @property
    def is_child(self) -> bool:
        return self.request.parent_run_id is not None

    @property
    def in_chat(self) -> bool:
        """Whether its posts reach a chat. A child reports to its parent, and a program reads the record."""
        return self.request.route.line is not None and not self.is_child

    @property
    def model_name(self) -> str | None:
        return self.profile.model or self.turn.preferences.get("model")

    @cached_property
    def workspace(self) -> Path:
        folder = workspace_of(self.runtime.settings, self.scope_id)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder

    @property
    def worked_ms(self) -> int:
        return self.costs["worked_ms"] + int((time.monotonic() - self._began) * 1000)

    @property
    def ledger(self) -> Ledger:
        return Ledger(**{**self.costs, "worked_ms": self.worked_ms})

    @property
    def timeout(self) -> float:
        return self.runtime.settings.run_timeout if self.profile.timeout is None else self.profile.timeout

    @property
    def seconds_left(self) -> float | None:
        counted_ms = self.worked_ms - self.costs["extended_ms"]
        return self.timeout + self._granted_seconds - counted_ms / 1000 if self.timeout else None

    @contextmanager
    def extended_by(self, seconds: float) -> Iterator[None]:
        """Do not count the time in this block, which lasts `seconds` at most, against the run's limit."""
        self._granted_seconds += seconds
        try:
            with self.timing("extended_ms"):
                yield
        finally:
            self._granted_seconds -= seconds

    @contextmanager
    def timing(self, cost: Literal["llm_ms", "tool_ms", "memory_ms", "extended_ms"]) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            self.costs[cost] += round((time.monotonic() - began) * 1000)

    def local(self, kind: type[T]) -> T:
        """A plugin's own state, made by calling `kind`. It lasts until this worker's turn ends."""
        if kind not in self._locals:
            self._locals[kind] = kind()
        return cast(T, self._locals[kind])

    def stage(self, *writes: Write) -> None:
        self.staged += checked_writes(writes)

    def append(self, entry: Entry) -> None:
        self.transcript.append(entry)
        self.stage(runs.append_entry(self.conversation_id, entry))

    def rewrite(self, entries: Sequence[Entry]) -> None:
        earlier, self.transcript = self.transcript, rewritten(self, entries)
        self.stage(*runs.replace_transcript(self.conversation_id, self.transcript))
        for hook in self.runtime.hooks_with(Hook.on_rewrite):
            with self.logging_failure_of(hook):
                hook.on_rewrite(self, earlier)

    def outgoing(self, kind: Literal["reply", "notice", "file"], text: str, **fields: Any) -> list[Write]:
        route, trace, text = self.request.route, self.request.trace, self.runtime.redact(text)
        fields = written_by_model(self, text) | fields
        text = defused(text, fields["outside"], fields["links"], literal=kind != "reply")
        return outbox.post(Outgoing(kind=kind, route=route, text=text, run_id=self.id, trace=trace, **fields))

    def post(self, kind: Literal["reply", "notice", "file"], text: str, **fields: Any) -> None:
        """Send something to the chat ahead of the final reply."""
        self.stage(*self.outgoing(kind, text, **fields))

    def withholds(self, words: Say | Reply) -> bool:
        for hook in self.runtime.hooks_with(Hook.withholds):
            with self.logging_failure_of(hook):
                if hook.withholds(self, words):
                    return True
        return False

    def emit(self, type: EventType, **data: Any) -> None:
        event = LiveEvent.of(self.request, type, data)
        if not self.profile.quiet:
            live.publish(self.runtime.store, event)
        for hook in self.runtime.hooks_with(Hook.on_event):
            with self.logging_failure_of(hook):
                hook.on_event(self, event)

    def logging_failure_of(self, hook: Hook) -> _LoggingFailure:
        """Log a hook's exception, and let the run go on."""
        return _LoggingFailure(hook, self.id)


class _LoggingFailure:
    """A class, since a turn enters it dozens of times, and `@contextmanager` costs three times as much."""

    def __init__(self, hook: Hook, run_id: str) -> None:
        self._hook, self._run_id = hook, run_id

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if failed := isinstance(error, Exception):
            log.exception("hook_failed", hook=type(self._hook).__name__, run_id=self._run_id)
        return failed
