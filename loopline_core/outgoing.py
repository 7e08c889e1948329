"""What waits in an outbox."""

from typing import Literal

from pydantic import Field

from loopline_core.events import Outcome
from loopline_core.messages import Attachment, Route
from loopline_core.records import Record, Text, fresh_id


class Outgoing(Record):
    kind: Literal["reply", "notice", "file", "card"]
    """A reply is Markdown and a notice is literal text. A card is drawn from its approval as that stands
    at delivery, so the same entry serves to post it and to update it."""
    route: Route
    id: str = Field(default_factory=fresh_id)
    text: Text = ""
    """For a file, its caption."""
    file: Attachment | None = None
    approval_id: str | None = None
    """The card's approval, or the one whose card a notice points to."""
    run_id: str | None = None
    outcome: Outcome | None = None
    """Set on the entry that ends a run."""
    trace: dict[str, str] = Field(default_factory=dict)
