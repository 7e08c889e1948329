"""A person's decision on one call, and who may make it."""

from collections.abc import Iterable
from typing import Literal

from loopline_core.messages import Route, Sender
from loopline_core.records import Record, Text

Choice = Literal["approve", "deny", "always"]
Status = Literal[
    "waiting", "approved", "always", "denied", "expired", "withdrawn", "unreachable", "undeliverable"
]


def covers(patterns: Iterable[str], person: Sender) -> bool:
    """Whether a list such as `telegram:123, slack:*` includes this person."""
    wildcards = () if person.guest else ("*", f"{person.id.partition(':')[0]}:*")
    return any(pattern == person.id or pattern in wildcards for pattern in patterns)


class ApprovalRequest(Record):
    id: str
    run_id: str
    call_id: str
    route: Route
    requester: Sender
    tool: str
    arguments: Text
    """The whole arguments as indented JSON: exactly what runs if approved."""
    reason: Text
    approvers: tuple[str, ...] = ()
    self_approve: bool = True
    always: Text | None = None
    """What the Always button would allow; None when it is not offered."""

    def may_decide(self, person: Sender) -> bool:
        if person.id == self.requester.id and not self.self_approve:
            return False
        if self.approvers:
            return covers(self.approvers, person)
        return person.owner or person.id == self.requester.id


class Approval(Record):
    request: ApprovalRequest
    status: Status = "waiting"
    asked_ms: int = 0
    decided_ms: int | None = None
    decided_by: Sender | None = None
    message_ref: str | None = None
    """The platform's id of the message with the buttons, once sent."""

    @property
    def choices(self) -> tuple[Choice, ...]:
        if self.status != "waiting":
            return ()
        return ("approve", "deny", "always") if self.request.always else ("approve", "deny")

    @property
    def standing(self) -> str:
        """One line for the card that says how things stand."""
        who = self.decided_by.label if self.decided_by else "someone"
        return {
            "waiting": "Waiting for approval.",
            "approved": f"Approved by {who}.",
            "always": f"Approved by {who}, and always allowed until /reset.",
            "denied": f"Denied by {who}.",
            "expired": "Expired with no decision. Nothing ran.",
            "withdrawn": "Withdrawn by /stop or /reset. Nothing ran.",
            "undeliverable": "The approval card could not be delivered whole. Nothing ran.",
            "unreachable": "Nobody who may approve this can see this chat. Nothing ran. "
            "Ask again where an approver is present.",
        }[self.status]


class Press(Record):
    approval_id: str
    choice: Choice
    sender: Sender
    chat: str
    """The `Route.chat` where it was pressed: a card works nowhere but in its own."""
