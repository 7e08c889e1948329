"""An approval's card. All that a model, a tool or a person wrote on it is literal text."""

from datetime import UTC, datetime

from loopline.features.matrix.formatting import mention
from loopline.features.matrix.parts import Part, Upload, pieces_of
from loopline.features.matrix.settings import NAME
from loopline.features.matrix.wire import Purpose
from loopline.plugin.channels import Action, Approval, Styled, texts

REACTIONS: dict[Action, str] = {"approve": "✅", "deny": "❌", "always": "♾️", "edit": "✏️", "explain": "💬"}
HOW_TO_DECIDE = "React to this message, or reply with the word."
LONGEST_DETAILS = 3000
LONGEST_STANDING = 700
MAX_MENTIONS = 15


def card_parts(approval: Approval, *, as_file: bool) -> list[Part]:
    """The card, after whatever does not fit on it."""
    request = approval.request
    if _fits(texts.card_details(request)):
        return [card(approval)]
    if as_file:
        file = Upload(texts.arguments_file(request), texts.whole_call(request).text.encode())
        return [Part(Styled(texts.ARGUMENTS_CAPTION), file), card(approval)]
    return [*pieces_of(texts.whole_call_without_file(request)), card(approval)]


def card(approval: Approval) -> Part:
    request, details = approval.request, texts.card_details(approval.request)
    lines: list[Styled | str] = [texts.card_heading(request)]
    if approval.elsewhere or not request.route.private:
        asker = request.requester
        # Anyone can take any name on another platform, and nobody here can look at their profile.
        known_as = f" ({asker.id})" if asker.name and not asker.id.startswith("matrix:") else ""
        lines.append(f"Asked by {texts.one_line(asker.label, texts.MAX_NAME_CHARS)}{known_as}")
    lines.append(details if _fits(details) else texts.shortened_details(request, _fits))
    if "always" in approval.actions:
        lines.append(f"Always allows {texts.always_allows(request)} until !reset.")
    lines += [*texts.card_notes(approval), *approvers(approval), *_status(approval)]
    return Part(
        Styled.join(lines, "\n"),
        purpose=Purpose(approval_id=request.id, asks=True),
        reactions=[REACTIONS[each] for each in approval.choices if approval.actions],
        inert=True,
    )


def approvers(approval: Approval) -> list[Styled]:
    """A line that mentions those whose vote would still help. A direct chat has nobody else to notify."""
    ids = [each.partition(":")[2] for each in approval.awaited if each.startswith(f"{NAME}:@")]
    if not (ids and approval.choices) or approval.route.private:
        return []
    return [Styled.join(["Approvers: ", Styled.join(map(mention, ids[:MAX_MENTIONS]), ", ")])]


def _status(approval: Approval) -> list[Styled | str]:
    standing = texts.one_line(approval.standing, LONGEST_STANDING).replace("until /reset", "until !reset")
    lines: list[Styled | str] = [Styled(standing).styled("bold")]
    if approval.choices and approval.expires_ms:
        lines.append(f"Expires {datetime.fromtimestamp(approval.expires_ms // 1000, UTC):%d %b %H:%M} UTC")
    if approval.actions:
        legend = " · ".join(f"{REACTIONS[each]} {texts.ACTION_LABELS[each]}" for each in approval.actions)
        lines += ["", legend, HOW_TO_DECIDE]
    return lines


def _fits(details: Styled) -> bool:
    return len(details.text) <= LONGEST_DETAILS
