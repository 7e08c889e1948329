"""What every channel says, or reads, in the same way."""

import re
from collections.abc import Callable, Mapping, Sequence

from bot.markdown import Styled
from loopline_core.approvals import AFTER_OUTSIDE_TEXT, Action, Approval, ApprovalRequest, Choice
from loopline_core.approvals.approval import listed
from loopline_core.literal import visible
from loopline_core.messages import Route

CHOICE_LABELS: dict[Choice, str] = {"approve": "Approve", "deny": "Deny", "always": "Always"}
ACTION_LABELS: dict[Action, str] = {
    "approve": "Approve",
    "deny": "Deny",
    "always": "Always",
    "edit": "Edit",
    "explain": "Deny with reason",
}
ARGUMENTS_CAPTION = "The whole arguments of the call below."
ANY_ADDRESS = "any address at "
MAX_NAME_CHARS = 60
MAX_LISTED_CHATS = 5
MAX_REASON_CHARS = 300
# Characters of the preview and steps of the plan, for each try at fitting a card.
CUTS = ((1200, 9), (500, 5), (150, 3), (0, 0))
# Wider than any app's idea of an address: a word with a dot, a colon, a slash or an @ inside it.
LINKABLE = re.compile(r"(?<!\S)(\S+[.。:/@]\S+)")


def one_line(text: str, limit: int) -> str:
    """Literal text on one line. An ellipsis shows where it was cut."""
    line = visible(" ".join(text.split()))
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def card_title(request: ApprovalRequest, limit: int = 200) -> str:
    return f"{one_line(request.title, limit - 1)}?"


def card_heading(request: ApprovalRequest, limit: int = 200) -> Styled:
    """The title in bold. After outside text its addresses are code, so that no app makes links of them."""
    title = card_title(request, limit)
    if not request.untrusted:
        return Styled(title).styled("bold")
    *parts, last = LINKABLE.split(title.removesuffix("?"))
    pieces = enumerate([*parts, f"{last}?"])
    return Styled.join(Styled(text).styled("code" if at % 2 else "bold") for at, text in pieces if text)


def arguments_file(request: ApprovalRequest) -> str:
    """Named after its approval, so that nobody reads one call's arguments and approves another."""
    return f"arguments-{request.id[:6]}.txt"


def card_details(request: ApprovalRequest) -> Styled:
    """All that a person needs to read before deciding, as literal text."""
    extras = _extras(request, len(request.dry_run), len(request.plan))
    return _lines(*_why(request, request.shown_reason), *_call(request), *extras)


def shortened_details(request: ApprovalRequest, fits: Callable[[Styled], bool]) -> Styled:
    """For a card that follows its `arguments_file`. The preview and the plan give way to the arguments."""
    name, reason = arguments_file(request), one_line(request.shown_reason, MAX_REASON_CHARS)
    why, rest = _why(request, reason), f"Shortened: read the rest in {name} above."
    tries = [_lines(*why, *_call(request), *_extras(request, *cut), rest) for cut in CUTS]
    # Showing a part of the arguments would invite a decision on that part.
    instead = f"The arguments are long: read them in {name} above."
    tries += [_lines(*why, instead, *_extras(request, 0, 3)), _lines(reason, instead)]
    return next(filter(fits, tries), Styled(instead))


def _why(request: ApprovalRequest, reason: str) -> list[str]:
    editor, changes = one_line(request.edited_by, MAX_NAME_CHARS), " ".join(request.changes.split())
    said = request.said and f"The agent says: {request.said}"
    return [reason, said, editor and f"Edited by {editor}: {changes}"]


def _call(request: ApprovalRequest) -> list[Styled | str]:
    shown = Styled(visible(request.preview or request.arguments))
    # A rule's condition sees the defaults, so they may be why it asks.
    has_rule = any(each.rule for each in request.demands)
    return [
        # A preview comes with a headline that the tool wrote, which names it well enough.
        "" if request.preview else Styled(visible(request.tool)).styled("code"),
        shown.styled("code_block", "diff" if request.preview else "json"),
        f"Left at their defaults: {request.defaults}" if request.defaults and has_rule else "",
    ]


def _extras(request: ApprovalRequest, preview_chars: int, plan_steps: int) -> list[Styled | str]:
    """The start of the tool's preview, and the steps of the plan that are nearest to this call."""
    lines: list[Styled | str] = []
    if start := request.dry_run[:preview_chars]:
        if start != request.dry_run:
            start = (start.rpartition("\n")[0] or start) + "\n…"
        lines += ["Preview:", Styled(start).styled("code_block", "diff")]
    if plan := request.plan:
        first = max(min(request.step - 1 - plan_steps // 2, len(plan) - plan_steps), 0)
        steps = [f"{'▶ ' * (at == request.step)}{at}. {line}" for at, line in enumerate(plan, 1)]
        lines += [f"This is step {request.step} of {len(plan)}{':' if plan_steps else '.'}"]
        lines += steps[first : first + plan_steps]
    return lines


def _lines(*lines: Styled | str) -> Styled:
    return Styled.join(filter(None, lines), "\n")


def card_notes(approval: Approval, names: Mapping[str, str] | None = None) -> list[str]:
    """Literal lines that go with the status line: the rules and their votes, and where the card went.

    `names` has what to call people and chats, by their ids.
    """
    several, lines = len(approval.tallies_shown) > 1, []
    for tally in approval.tallies_shown:
        rule, quorum = one_line(tally.demand.rule, MAX_NAME_CHARS), tally.demand.terms.quorum
        if several and approval.choices:
            name = f"Rule: {rule}" if rule else "The call itself"
            lines.append(f"{name} ({min(len(tally.voters), quorum)} of {quorum} approved)")
        elif rule:
            lines.append(f"Rule: {rule}")
    if approval.edit_problem and approval.choices:
        lines.append(f"An edit was not taken: {one_line(approval.edit_problem, MAX_REASON_CHARS)}")
    if approval.elsewhere is None and approval.choices:
        sent = [card.route for card in approval.cards if not card.lost]
        lines += [f"Sent to {_chats(sent, names)}."] if sent else []
    return lines + lost_notes(approval, names)


def lost_copies(approval: Approval) -> list[Route]:
    """Those to tell the requester about."""
    matters = approval.elsewhere is None and approval.status in ("waiting", "undeliverable", "expired")
    return [card.route for card in approval.cards if card.lost and matters]


def lost_notes(approval: Approval, names: Mapping[str, str] | None = None) -> list[str]:
    lost, then, lines = lost_copies(approval), "" if approval.choices else " Then ask again.", []
    if people := [route for route in lost if route.private]:
        fix = "They need to start a chat with me, or unblock me."
        lines.append(f"I could not write to {_chats(people, names)}. {fix}{then}")
    if shared := [route for route in lost if not route.private]:
        fix = "Someone needs to add me there, and let me post."
        lines.append(f"I could not write to {_chats(shared, names)}. {fix}{then}")
    return lines


def _chats(routes: Sequence[Route], names: Mapping[str, str] | None) -> str:
    ids = [route.session_id for route in routes]
    shown = [one_line((names or {}).get(each, each), MAX_NAME_CHARS) for each in ids[:MAX_LISTED_CHATS]]
    return listed([*shown, f"{len(ids) - len(shown)} more"] if ids[MAX_LISTED_CHATS:] else shown)


def whole_call(request: ApprovalRequest) -> Styled:
    """What goes ahead of a card that is too small for its details. The title here is never cut."""
    return Styled.join([visible(request.title), card_details(request)], "\n")


def whole_call_without_file(request: ApprovalRequest) -> Styled:
    heading = f"I may not send files here, so this is {arguments_file(request)}:"
    return Styled.join([heading, whole_call(request)], "\n")


def always_allows(request: ApprovalRequest) -> str:
    """The grant for one exact call is never shown: it holds the arguments, secrets and all."""
    grant = str(request.always)
    if AFTER_OUTSIDE_TEXT in grant:
        return (
            f"{always_allows(request.but(always=grant.replace(AFTER_OUTSIDE_TEXT, '')))}{AFTER_OUTSIDE_TEXT},"
        )
    if grant.startswith(ANY_ADDRESS):
        return f"me to open {grant}"
    if grant.startswith(f"{request.tool} {{"):
        return "this exact call"
    if grant.startswith(f"{request.tool} ("):
        return "this tool for this reason"
    return "this tool" if grant == request.tool else grant


def grant_in_words(grant: str) -> str:
    """For a list of what is always allowed."""
    after = " (even after outside text)" if AFTER_OUTSIDE_TEXT in grant else ""
    grant = grant.replace(AFTER_OUTSIDE_TEXT, "")
    if grant.startswith(ANY_ADDRESS):
        return f"opening {grant}"
    tool, brace, _ = grant.partition(" {")
    return (f"one exact {tool} call" if brace else grant) + after


def approvers_on(channel: str, approval: Approval) -> list[str]:
    """The platform's ids of those named approvers whose vote would still help."""
    people = (person.partition(":") for person in approval.awaited)
    return [user_id for its_channel, _, user_id in people if its_channel == channel and user_id.isalnum()]
