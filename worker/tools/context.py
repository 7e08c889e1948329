"""What a tool is told about its call."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from loopline_core.messages import Route, Sender
from worker.tools.results import ToolError

if TYPE_CHECKING:
    from loopline_core.store import Store, Write
    from worker.runs.run import Run


NO_CALLBACKS = "Nothing can call back here: the callbacks plugin is off, or this is not a running call."


def _no_address() -> str:
    raise ToolError(NO_CALLBACKS)


@dataclass(frozen=True, kw_only=True)
class ToolContext:
    """Given to any parameter of a tool that is annotated with it."""

    sender: Sender
    channel: str
    session_id: str
    scope_id: str
    workspace: Path
    call_id: str
    """The same on every attempt at this call: use it as an idempotency key."""
    approved: bool = False
    """A person approved this very call."""
    approved_by: tuple[Sender, ...] = ()
    """The people whose votes let it run."""
    _report: Callable[[str], object] = field(default=lambda text: None, repr=False, compare=False)
    _address: Callable[[], str] = field(default=_no_address, repr=False, compare=False)

    @property
    def callback_url(self) -> str:
        """Where to POST this call's result, if it returns `Later`. Read it before acting: it may raise.

        It is the same on every attempt, and whoever has it can give the result.
        """
        return self._address()

    def progress(self, text: str) -> None:
        """Show how the call is going, on its line in the chat. It returns at once: do not await it."""
        self._report(text)


@dataclass(frozen=True, kw_only=True)
class RunContext(ToolContext):
    """The context for a plugin's tools, which may read and write the plugin's keys."""

    run: Run
    """Provisional."""

    @property
    def store(self) -> Store:
        return self.run.runtime.store

    @property
    def route(self) -> Route:
        """The chat that the request came from."""
        return self.run.request.route

    def save(self, *changes: Iterable[Write]) -> None:
        """Store these in the step that records this call's result: all of it, or after a crash none."""
        self.run.stage(*chain(*changes))
