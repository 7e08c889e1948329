"""The entries of an outbox: replies, notices, files and cards."""

from typing import Literal

from pydantic import Field, field_validator

from loopline_core.events import Outcome
from loopline_core.messages import Attachment, Route, Sender
from loopline_core.records import Record, Text, fresh_id

MAX_BUTTONS = 20
# Telegram's buttons carry 64 bytes.
MAX_COMMAND_BYTES = 60


class Button(Record):
    """A press runs the command as if the person who pressed had typed it there."""

    label: Text = Field(min_length=1)
    command: Text

    @field_validator("command")
    @classmethod
    def _is_a_short_command(cls, command: str) -> str:
        if not command.startswith("/") or len(command.encode()) > MAX_COMMAND_BYTES:
            raise ValueError(f"a button takes a slash command of up to {MAX_COMMAND_BYTES} bytes")
        return command


class Sent(Record):
    """How an entry's delivery ended."""

    entry_id: str
    ref: str | None = None
    """The platform's id of its last message. None if it was given up."""
    thread: Route | None = None
    """Where replies to that message go."""
    late: bool = False
    """It is an edit that may have undone a later one. No other edit is reported, unless it is given up."""


class Report(Record):
    """Delivery appends a `Sent` to the list `key` and fires a timer, in the step that ends the entry."""

    key: str
    timer_kind: str
    timer_argument: str


class Outgoing(Record):
    kind: Literal["reply", "notice", "file", "card"]
    """A reply is Markdown and a notice is literal text. A card is drawn from its approval at
    delivery time, so one kind of entry both posts and updates it."""
    route: Route
    id: str = Field(default_factory=fresh_id)
    text: Text = ""
    """For a file, its caption."""
    file: Attachment | None = None
    buttons: tuple[Button, ...] = ()
    """For a reply or a notice. A channel with buttons draws the first `MAX_BUTTONS` under the last part."""
    approval_id: str | None = None
    """The card's approval, or the one whose card a notice points to."""
    reminder: bool = False
    """The notice reminds its approval's approvers, so a channel mentions those who have not voted."""
    prompted: Sender | None = None
    """The notice asks this person to reply to it."""
    aside: bool = False
    """The notice is about its run's waiting, so a terminal keeps it apart from the answer."""
    confidential: bool = False
    """Its text is a credential, which operators must not find among the undelivered."""
    run_id: str | None = None
    outcome: Outcome | None = None
    """Set on the entry that ends a run."""
    outside: tuple[Text, ...] | None = None
    """What its author had read from outside. None if it is Loopline's own text, or from format 1."""
    links: tuple[Text, ...] | None = None
    """If it is marked: the addresses in it that the model did not compose."""
    trace: dict[str, str] = Field(default_factory=dict)
    report: Report | None = None
    replaces: str | None = None
    """The ref of an earlier message, to edit. Nothing is sent where that cannot be done."""
