"""The worker's own machine, planner, policy and executor, with the run kept in memory."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any, Literal, cast

from bot.http.schemas import OpenQuestion, PendingCall, Result
from loopline.testing.memory import MemoryStore
from loopline.testing.script import ScriptedModel
from loopline_core import marks
from loopline_core.approvals import Approval, Status, Vote
from loopline_core.configuration import build_settings
from loopline_core.events import LiveEvent
from loopline_core.messages import Route, RuntimeMessage, Sender
from loopline_core.plugins import enabled_plugins
from loopline_core.store import Store
from loopline_core.store.leases import Leases
from loopline_core.store.runs import RunRecord
from loopline_core.store.turns import Turn
from loopline_core.transcript import Entry
from loopline_core.waits import APPROVAL, CALLBACK, TIME, Callback, Question, Wait
from worker.machine import step
from worker.machine.effects import Append, Effect, Execute, Open, Plan, Reply, Say
from worker.machine.events import Event, Resumed
from worker.machine.state import Limits
from worker.outside.replies import shown
from worker.policy.cards import request_for
from worker.policy.verdicts import verdict
from worker.runs.executor import execute
from worker.runs.hooks import Hook
from worker.runs.planner import plan
from worker.runs.run import Run
from worker.runtime import Runtime
from worker.tools.results import as_text
from worker.waits.arrivals import arrivals

USER = "terminal:tester"
PUBLIC_URL = "http://loopline.invalid"
"""A name that never resolves, so that a tool under test reaches nothing through it."""
PLUGINS = ("waiting", "callbacks")


@dataclass(frozen=True)
class ToolResult:
    """How one call ended, and what the model was told."""

    tool: str
    status: Literal["ok", "failed", "unknown", "denied", "skipped"]
    text: str


class _Progress(Hook):
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines

    def on_event(self, run: Run, event: LiveEvent) -> None:
        if event.type == "progress":
            self._lines.append(event.data["text"])


def callback_text(result: object, failed: bool) -> str:
    return Callback(text="" if result is None else as_text(result), failed=failed).dump()


class Harness:
    """One private chat with these tools, under the default settings.

    `guard_writes` stands for `LOOPLINE_GUARD_WRITES`. `allow_waits` adds the tools `wait` and `ask_user`.
    """

    def __init__(
        self,
        *tools: Callable[..., Any],
        model: ScriptedModel,
        user_id: str = USER,
        workspace: Path | str | None = None,
        guard_writes: bool = False,
        allow_waits: bool = False,
    ) -> None:
        if workspace is None:
            # Removed when the harness is.
            self._temporary = TemporaryDirectory(prefix="loopline-")
            workspace = self._temporary.name
        self.workspace = Path(workspace)
        self.results: list[ToolResult] = []
        """Of every finished round, in order."""
        self.progress: list[str] = []
        """Every line that the tools reported, in order."""
        self._sender, self._allow_waits = Sender(id=user_id), allow_waits
        self._store = MemoryStore(build_settings(public_url=PUBLIC_URL, guard_writes=guard_writes))
        self._runtime = Runtime(cast(Store, self._store), model, cast(Leases, None), AsyncExitStack())
        self._runtime.progress_seconds = 0
        self._runtime.add_hook(_Progress(self.progress))
        for plugin in enabled_plugins(self._store.settings):
            if plugin.name in PLUGINS and plugin.worker:
                plugin.resolve(plugin.worker)(self._runtime)
        self._runtime.toolbox.add(*tools)
        self._transcript: list[Entry] = []
        self._cards: list[Approval] = []
        self._reply: Reply | None = None
        self._waits: list[Wait] = []

    @property
    def outside(self) -> tuple[str, ...]:
        """The sources of the outside text that the model has read, such as "the result of logs"."""
        return marks.of_entries(self._transcript)

    async def ask(self, question: str) -> Result:
        """Run until the reply, or until the run needs something. If it has asked a question, answer that."""
        if asked := self._question():
            return await self._deliver({asked.key: self._message(question).dump()})
        if self._waits:
            raise AssertionError("A call is still open: use call_back or time_out before asking again.")
        if self._cards:
            raise AssertionError("A call is still pending: approve or deny it before asking again.")
        self._transcript.append(Entry(role="user", text=self._runtime.redact(question)))
        self._run, self._reply = self._open_run(question), None
        return await self._advance(Resumed())

    async def approve(self, approval_id: str | None = None) -> Result:
        """Approve one pending call, by default the earliest. The run goes on when none is left."""
        return await self._decide(approval_id, "approved")

    async def deny(self, approval_id: str | None = None, *, reason: str = "") -> Result:
        """Deny one pending call, by default the earliest. The run goes on when none is left."""
        return await self._decide(approval_id, "denied", reason)

    async def call_back(self, result: object = None, *, failed: bool = False) -> Result:
        """Give its result to the earliest call that returned `Later`, as a POST would."""
        wait = next((wait for wait in self._waits if wait.kind == CALLBACK), None)
        if wait is None:
            raise AssertionError(f"No call waits for a callback. The results so far: {self.results}")
        return await self._deliver({wait.key: callback_text(result, failed)})

    async def time_out(self) -> Result:
        """Let the time run out for the open question, or for the calls that returned `Later`."""
        if not self._waits:
            raise AssertionError(f"Nothing is waiting. The results so far: {self.results}")
        last_ms = max(wait.deadline_ms or 0 for wait in self._waits)
        self._store.ahead_ms += max(last_ms - await self._store.now_ms(), 0)
        return await self._deliver({wait.key: "" for wait in self._waits})

    async def _deliver(self, mail: dict[str, str]) -> Result:
        self._store.mail |= mail
        self._waits = [wait for wait in self._waits if wait.key not in mail]
        return self._standing() if self._waits else await self._advance(Resumed(await arrivals(self._run)))

    def _question(self) -> Question | None:
        """Nothing is stored here, so it is read from the run's staged writes."""
        staged = self._run.staged if self._waits else []
        asked = (Question.load(write[3]) for write in staged if write[2:3] == ("question",))
        return next((each for each in asked if any(wait.key == each.key for wait in self._waits)), None)

    def _message(self, text: str) -> RuntimeMessage:
        chat, channel = self._sender.id, self._sender.id.partition(":")[0]
        return RuntimeMessage(
            channel=channel,
            session_id=chat,
            user_scope_id=chat,
            sender=self._sender,
            text=text,
            route=Route(channel=channel, session_id=chat, line=None),
            dedup_key=chat,
            allow_waits=self._allow_waits,
        )

    def _open_run(self, question: str) -> Run:
        request = self._message(question)
        record = RunRecord(request=request, conversation=f"{request.session_id}#test", status="working")
        turn = SimpleNamespace(
            record=record,
            transcript=self._transcript,
            preferences={},
            always=frozenset(),
            joiners=[],
            accounts=(),
        )
        run = Run(self._runtime, cast(Turn, turn))
        run.workspace = self.workspace
        return run

    async def _decide(self, approval_id: str | None, status: Status, reason: str = "") -> Result:
        card = next((c for c in self._cards if c.choices and approval_id in (None, c.request.id)), None)
        if card is None:
            raise AssertionError(f"There is no such pending call. The results so far: {self.results}")
        self._cards[self._cards.index(card)] = card.but(status=status, decided_by=self._sender, denial=reason)
        if any(card.choices for card in self._cards):
            return self._standing()
        calls, votes = {call.id: call for call in self._run.state.calls}, (Vote(by=self._sender),)
        arrived = [verdict(calls[card.request.call_id], card.but(votes=votes)) for card in self._cards]
        self._cards = []
        return await self._advance(Resumed(arrived))

    async def _advance(self, event: Event) -> Result:
        run, settings, events = self._run, self._runtime.settings, deque([event])
        limits = Limits(
            settings.max_rounds, settings.stall_rounds, settings.same_failure_limit, settings.non_retriable
        )
        while events:
            run.state, effects = step(run.state, events.popleft(), limits)
            events += filter(None, await asyncio.gather(*map(self._perform, effects)))
        if self._waits and all(wait.kind == TIME for wait in self._waits):
            return await self.time_out()
        return self._standing()

    async def _perform(self, effect: Effect) -> Event | None:
        match effect:
            case Plan():
                return await plan(self._run)
            case Execute(call):
                return await execute(self._run, call)
            case Append(entries, calls):
                self._transcript += entries
                self.results += [ToolResult(c.name, c.result.status, c.text) for c in calls if c.result]
            case Open(call) if call.waits_for(APPROVAL):
                request = await request_for(self._run, self._run.state, call)
                self._cards.append(Approval(request=request.but(always=None)))
                self._cards.sort(key=lambda card: card.request.step)
            case Open(call):
                self._waits += call.waits
            case Say(text):
                self._run.said = f"{self._run.said}\n\n{shown(self._run, text)}".strip()
            case Reply():
                self._reply = effect
        return None

    def _standing(self) -> Result:
        asked = self._question()
        return Result(
            run_id=self._run.id,
            session_id=self._sender.id,
            status="done" if self._reply else "working" if self._waits and not asked else "waiting",
            reply=shown(self._run, self._reply.text) if self._reply else asked and asked.text,
            question=asked
            and OpenQuestion(id=asked.key.partition(" ")[2], text=asked.text, choices=asked.choices),
            outcome=self._reply.outcome if self._reply else None,
            pending=tuple(PendingCall.of(card) for card in self._cards if card.choices),
            said=self._run.said,
        )
