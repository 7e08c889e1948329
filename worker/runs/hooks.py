"""How a plugin attaches to the runner."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum, auto
from typing import TYPE_CHECKING

from loopline_core.events import LiveEvent, Outcome
from loopline_core.messages import RuntimeMessage
from loopline_core.store import Write
from loopline_core.transcript import Entry
from loopline_core.waits import Wait
from worker.machine.effects import Reply, Say
from worker.machine.state import Call
from worker.models.interface import ModelError, ModelReply, ModelRequest

if TYPE_CHECKING:
    from worker.runs.run import Run
    from worker.tools.context import RunContext
    from worker.tools.results import Suspension


class Halt(Exception):
    """Raise it in `before_round` to end the run with these words."""

    def __init__(self, text: str, outcome: Outcome = "blocked") -> None:
        super().__init__(text)
        self.outcome = outcome


class Pause(Exception):
    """Raise it in `before_round` or `on_model_error` to begin the round again once the wait is over."""

    def __init__(self, wait: Wait) -> None:
        super().__init__(wait.about)
        self.wait = wait


class Stage(IntEnum):
    """Hooks are called stage by stage, and within a stage in the order of their plugins."""

    STAND_IN = auto()
    """Answer in the model's place."""
    LIMIT = auto()
    """Stop a run that may not go on."""
    TOOLS = auto()
    """Change the tools that are offered."""
    PROMPT = auto()
    """Add to the system prompt."""
    HISTORY = auto()
    """Read a message's files, and fit the transcript to the model."""
    CONTEXT = auto()
    """Add context for the latest message."""
    FINISH = auto()
    """Make last changes, once the others have made theirs."""
    OBSERVE = auto()
    """See the request as it is sent, and change nothing."""


class Hook:
    stage = Stage.CONTEXT

    async def before_turn(self, run: Run) -> None:
        """Get ready for a run that this worker starts or resumes. All hooks do so at once."""

    async def before_message(self, run: Run, message: RuntimeMessage) -> None:
        """Read what `on_message` needs. All hooks do so at once, so their reads share one round trip."""

    async def on_message(self, run: Run, message: RuntimeMessage, entry: Entry) -> Entry:
        """Shape the entry that a message becomes."""
        return entry

    async def before_round(self, run: Run, request: ModelRequest) -> ModelReply | None:
        """Edit the request, or return a reply to stand in for the model's."""
        return None

    async def on_model_error(self, run: Run, request: ModelRequest, error: ModelError) -> bool:
        """Return True after fixing the cause, and the round is built and sent again."""
        return False

    async def after_round(self, run: Run, request: ModelRequest, reply: ModelReply) -> ModelReply | None:
        """See what the model said before it is stored, or return a reply to take its place."""
        return None

    async def before_call(self, run: Run, call: Call) -> Call:
        """Return `call.doubted(reason)` to ask for approval, or finish it with a result to refuse it."""
        return call

    async def on_context(self, run: Run, call: Call, context: RunContext) -> RunContext:
        """Shape what a tool is told, just before it runs."""
        return context

    async def on_return(self, run: Run, call: Call, value: object) -> object:
        """Replace what a tool returned, or raise as the tool would."""
        return value

    async def on_cut_off(self, run: Run, call: Call) -> Suspension | None:
        """Keep open a call that was cut off with its worker, because its result may yet arrive."""
        return None

    def on_rewrite(self, run: Run, earlier: Sequence[Entry]) -> None:
        """Called when `run.transcript` has replaced these entries, as when old turns are summarised."""

    def withholds(self, run: Run, words: Say | Reply) -> bool:
        """Return True to keep the reply, or words beside a call, out of the chat. The record keeps them."""
        return False

    def after_run(self, run: Run, reply: Reply) -> list[Write]:
        """Writes for the run's last checkpoint. Called again if a cancellation is stored first."""
        return []

    def on_event(self, run: Run, event: LiveEvent) -> None:
        """Called for each live event. It must not block."""
