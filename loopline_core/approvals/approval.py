"""An approval as it stands: its request, its votes and its cards."""

from collections.abc import Sequence
from typing import Literal, Self

from loopline_core.approvals.request import ApprovalRequest
from loopline_core.approvals.votes import Roster, Tally, Vote
from loopline_core.messages import Route, Sender
from loopline_core.records import Record, Text

Choice = Literal["approve", "deny", "always"]
Action = Literal["approve", "deny", "always", "edit", "explain"]
"""A card's button. "edit" asks for new arguments, and "explain" for a reason to deny."""
Status = Literal[
    "waiting",
    "approved",
    "always",
    "denied",
    "edited",
    "expired",
    "withdrawn",
    "unreachable",
    "undeliverable",
]

MAX_NAMED_APPROVERS = 4


class Card(Record):
    """A copy of the card outside the requester's chat."""

    route: Route
    message_ref: str | None = None
    lost: bool = False
    """It could not be delivered."""


class Edit(Record):
    """New arguments, which a worker has yet to check."""

    by: Sender
    arguments: Text


class Approval(Record):
    request: ApprovalRequest
    status: Status = "waiting"
    revision: int = 0
    """Counts the changes to its votes and its edit."""
    scope: str = ""
    asked_ms: int = 0
    expires_ms: int | None = None
    reminded_ms: int = 0
    decided_ms: int | None = None
    decided_by: Sender | None = None
    """Who denied or edited it, or cast its last vote."""
    denial: Text = ""
    """The reason that came with a denial."""
    votes: tuple[Vote, ...] = ()
    edit: Edit | None = None
    edit_problem: Text = ""
    """Why the latest edit was not taken."""
    edit_key: str = ""
    """The `Press.key` of the latest edit."""
    cards: tuple[Card, ...] = ()
    message_ref: str | None = None
    """The platform's id of the card in `route`, once sent."""

    # Not stored.
    tallies: tuple[Tally, ...] = ()
    """Set by `counted`."""
    elsewhere: Route | None = None
    """Set by `as_seen_in`, for a copy."""

    def counted(self, roster: Roster, now_ms: int) -> Self:
        request, waited_ms = self.request, (self.decided_ms or now_ms) - self.asked_ms
        asked = (request.tool, request.requester, self.votes, request.digest)
        tallies = (
            roster.tally(demand, *asked, waited_ms, request.run_opened_ms) for demand in request.all_demands
        )
        return self.but(tallies=tuple(tallies))

    def as_seen_in(self, route: Route) -> Self:
        card = next((each for each in self.cards if each.route.session_id == route.session_id), None)
        return self.but(elsewhere=card.route, message_ref=card.message_ref) if card else self

    @property
    def route(self) -> Route:
        """The chat of the card that is being drawn."""
        return self.elsewhere or self.request.route

    @property
    def tallies_shown(self) -> list[Tally]:
        """One for each rule, and one for all the other demands, since they have the same terms."""
        rules = dict.fromkeys(tally.demand.rule for tally in self.tallies)
        groups = ([tally for tally in self.tallies if tally.demand.rule == rule] for rule in rules)
        return [max(group, key=lambda tally: tally.missing) for group in groups]

    @property
    def is_met(self) -> bool:
        return bool(self.tallies) and not any(tally.missing for tally in self.tallies)

    @property
    def choices(self) -> tuple[Choice, ...]:
        if self.status != "waiting":
            return ()
        liftable = self.request.always and all(tally.demand.terms.offers_always for tally in self.tallies)
        return ("approve", "deny", "always") if liftable else ("approve", "deny")

    @property
    def actions(self) -> tuple[Action, ...]:
        """The buttons of the card in `route`. A private chat has none if its person may not vote."""
        requester, is_own_chat = self.request.requester, self.elsewhere is None and self.route.private
        onlooker = is_own_chat and not (requester.trigger or self.may_decide(requester))
        return (*self.choices, "edit", "explain") if self.choices and not onlooker else ()

    @property
    def voted(self) -> set[str]:
        """The accounts that have voted, and the linked ones whose vote would add nothing."""
        spent = {account for tally in self.tallies for account in tally.voted}
        return {vote.by.id for vote in self.votes} | (spent - {*self.awaited})

    @property
    def awaited(self) -> tuple[str, ...]:
        """The named people whose vote would still help."""
        voted = {vote.by.id for vote in self.votes}
        unmet = (tally for tally in self.tallies if tally.missing)
        named = (person for tally in unmet for person in tally.approvers if person not in tally.voted)
        return tuple(person for person in dict.fromkeys(named) if person not in voted)

    def may_decide(self, person: Sender) -> bool:
        return any(tally.entitles(person) for tally in self.tallies)

    def why_not(self, person: Sender | None) -> str:
        """For someone who may not decide: why, and who can. Telegram shows 200 characters of it."""
        if person is None:
            return "You have no access to this bot. An owner can let you in."
        requester, named = self.request.requester, any(each.demand.terms.approvers for each in self.tallies)
        who = ", ".join(self.awaited[:MAX_NAMED_APPROVERS])
        who += " and others" if self.awaited[MAX_NAMED_APPROVERS:] else ""
        if not named:
            who = f"{requester.label[:40]} or an owner" if self.may_decide(requester) else "an owner"
        if any(tally.bars(person.id) for tally in self.tallies):
            why = "You asked for this, so someone else must decide."
        else:
            why = "You are not an approver for this call." if named else "This is not your request."
        return f"{why} Ask {who or 'the operator'}."

    @property
    def standing(self) -> str:
        """The card's status line."""
        who = self.decided_by.label if self.decided_by else "someone"
        voters = listed([vote.by.label for vote in self.votes]) or who
        return {
            "waiting": self._progress,
            "approved": f"Approved by {voters}.",
            "always": f"Approved by {voters}, and always allowed until /reset.",
            "denied": f"Denied by {who}: {self.denial}" if self.denial else f"Denied by {who}.",
            "edited": f"Replaced: {who} changed the arguments.",
            "expired": "Expired with no decision. Nothing ran.",
            "withdrawn": "Withdrawn: the request was stopped, or its sender lost access. Nothing ran.",
            "undeliverable": "The approval card could not be delivered whole. Nothing ran.",
            "unreachable": "Too few people who may approve this can be reached. Nothing ran. "
            "An owner can see who they are with /access.",
        }[self.status]

    @property
    def _progress(self) -> str:
        if self.edit:
            return f"Checking an edit by {self.edit.by.label}."
        voters = {voter.id: voter.label for tally in self.tallies for voter in tally.voters}
        shown = self.tallies_shown
        quorum = shown[0].demand.terms.quorum if len(shown) == 1 else 0
        if not voters:
            return f"Waiting for {quorum} approvals." if quorum > 1 else "Waiting for approval."
        more = f"{shown[0].missing} more" if quorum else "more"
        return f"{listed(list(voters.values()))} approved. Waiting for {more}."


class Press(Record):
    approval_id: str
    choice: Choice | Literal["edit"]
    sender: Sender
    chat: str | None
    """The `Route.chat` where it was pressed, which must hold a card. None if the channel has checked that."""
    reason: Text = ""
    """With "deny"."""
    arguments: Text = ""
    """With "edit": the whole new arguments, as JSON."""
    key: str = ""
    """Set where a platform may hand this press over again, so that an edit is proposed once."""


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
