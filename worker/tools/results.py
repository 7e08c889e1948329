"""What a tool may return or raise, besides a plain value."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from pydantic_core import to_jsonable_python

from loopline_core.events import Outcome
from loopline_core.messages import Profile
from loopline_core.records import Record, Text

MAX_LATER_SECONDS = 30 * 24 * 3600


class ToolError(Exception):
    """A failure that the model reads as written. Unless `retriable`, certain phrases in it end the run."""

    def __init__(self, text: str, *, retriable: bool = True) -> None:
        super().__init__(text)
        self.retriable = retriable


class NeedsApproval(Exception):
    """Raise it before acting. Once approved, the tool is called again with `ctx.approved`."""


class OutcomeUnknown(Exception):
    """Raise it when the call may or may not have taken effect, as when a request timed out."""


class Later:
    """Return it to keep the call open, holding no worker, until `ctx.callback_url` gets its result.

    Args:
        timeout: Seconds, or a `timedelta`. Anything longer than 30 days counts as 30 days.
    """

    def __init__(self, timeout: float | timedelta) -> None:
        seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
        if not (isinstance(seconds, int | float) and seconds > 0):
            # The tool has probably acted by now, and a plain failure would invite the model to repeat it.
            raise OutcomeUnknown(
                f"The tool gave Later the timeout {timeout!r}, which is not seconds above 0."
            )
        self.timeout: float = min(seconds, MAX_LATER_SECONDS)

    def __repr__(self) -> str:
        return f"Later({self.timeout!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Later) and other.timeout == self.timeout

    def __hash__(self) -> int:
        return hash(self.timeout)


@dataclass(frozen=True)
class Marked:
    """A result that says where its text came from. For a tool whose results differ in that."""

    text: str
    outside: tuple[str, ...] = ()
    links: tuple[str, ...] | None = None
    """The addresses in it that no model composed. With None, those that this conversation's model did not."""


class MarkedError(ToolError):
    """A failure that quotes outside text which was stored earlier."""

    def __init__(self, marked: Marked) -> None:
        super().__init__(marked.text)
        self.marked = marked


class Child(Record):
    text: Text
    profile: Profile


class ChildResult(Record):
    run_id: str
    conversation_id: str
    label: str
    outcome: Outcome
    text: Text


@dataclass(frozen=True)
class Delegation:
    """Return it from a read-only tool to start child runs. The tool's `collect` makes its result."""

    children: Sequence[Child]


@dataclass(frozen=True)
class Suspension:
    """Return it to leave the call open, holding no worker. `Runtime.add_wait` says what its kind returns."""

    kind: str
    seconds: float
    """Until it times out."""
    about: str
    """Completes "waiting for …"."""
    joinable: bool = False
    """Whether the requester's new messages may still join the run once it goes on."""
    step: str = ""
    """Set it if the call has done nothing yet. The tool is then called again when the wait ends or times out,
    and reads the mailbox itself. The key is "KIND CALL_ID.STEP", so each wait of a call needs a new step."""


def as_text(value: object) -> str:
    """A tool's return value as the model reads it."""
    if isinstance(value, str):
        return value
    if isinstance(value, Marked):
        return value.text
    if value is None:
        return "Done."
    try:
        return json.dumps(to_jsonable_python(value, fallback=str, bytes_mode="base64"), ensure_ascii=False)
    except (ValueError, TypeError, RecursionError):
        # The tool has done its work, and a failure here would invite the model to repeat that.
        return repr(value)
