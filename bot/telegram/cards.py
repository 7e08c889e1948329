"""An approval's card. All that a model, a tool or a person wrote on it is literal text."""

from datetime import UTC, datetime

from bot import texts
from bot.markdown import Styled
from bot.markdown.cuts import longest_prefix
from bot.telegram.entities import WIDE_AT, units, without_pings
from bot.telegram.names import awaited, mentions
from bot.telegram.parts import LONGEST_TEXT, MAX_ENTITIES, Part, Upload, fitted
from bot.telegram.wire import Message
from loopline_core.approvals import Action, Approval, ApprovalRequest

# With the title, who asked and the status line, which are clipped, this fits in one message.
LONGEST_DETAILS = 2600
LONGEST_STANDING = 700
LONGEST_LINE = 100


def card_parts(approval: Approval, drawn: Part, *, as_file: bool) -> list[Part]:
    """The card, after whatever does not fit on it."""
    request = approval.request
    if _fits(texts.card_details(request)):
        return [drawn]
    if as_file:
        file = Upload(texts.arguments_file(request), texts.whole_call(request).text.encode(), is_text=True)
        return [Part(Styled(texts.ARGUMENTS_CAPTION), file), drawn]
    pieces = fitted(texts.whole_call_without_file(request), private=approval.route.private)
    return [*map(Part, pieces), drawn]


def card(approval: Approval, names: dict[str, str] | None = None, bot_name: str = "") -> Part:
    request, names = approval.request, names or {}
    top: list[Styled | str] = [texts.card_heading(request)]
    if approval.elsewhere or not request.route.private:
        top.append(f"Asked by {texts.one_line(request.requester.label, LONGEST_LINE)}")
    top.append(_details(request))
    status = _status(approval)
    room = LONGEST_TEXT - _size(Styled.join([*top, status], "\n").text)
    notes = []
    for line in _notes(approval, names, bot_name):
        notes.append(_clipped(line, room - 1))
        room -= _size(notes[-1]) + 1
    people = awaited(approval)
    while people and _size(mentions(people, names).text) >= room:
        people.pop()
    lines = (*top, *notes, mentions(people, names), status)
    content = Styled.join((line for line in lines if line not in ("", Styled())), "\n")
    buttons = [(texts.ACTION_LABELS[action], f"{action}:{request.id}") for action in approval.actions]
    content = content if approval.route.private else _quiet(content)
    return Part(content, buttons=buttons, first_row=len(approval.choices))


def pressed(data: str) -> tuple[Action, str] | None:
    """The action and the approval's id in a button's data."""
    name, _, approval_id = data.partition(":")
    return next(((action, approval_id) for action in texts.ACTION_LABELS if action == name), None)


def approval_on(message: Message) -> str | None:
    """The id on a card's buttons, while it has them."""
    rows = (message.reply_markup or {}).get("inline_keyboard", ())
    found = (pressed(button.get("callback_data", "")) for row in rows for button in row)
    return next((each[1] for each in found if each), None)


def _details(request: ApprovalRequest) -> Styled:
    whole = texts.card_details(request)
    return whole if _fits(whole) else texts.shortened_details(request, _fits)


def _notes(approval: Approval, names: dict[str, str], bot_name: str) -> list[str]:
    lines = []
    if "always" in approval.actions:
        lines.append(f"Always allows {texts.always_allows(approval.request)} until /reset.")
    lines += texts.card_notes(approval, names)
    channel = approval.route.channel
    if bot_name and any(each.private and each.channel == channel for each in texts.lost_copies(approval)):
        lines.append(f"Send them this link, where they press Start: https://t.me/{bot_name}?start=card")
    return lines


def _status(approval: Approval) -> Styled:
    standing = Styled(_clipped(texts.one_line(approval.standing, LONGEST_STANDING), LONGEST_STANDING))
    if not (approval.choices and approval.expires_ms):
        return standing.styled("bold")
    # Apps show the moment in their reader's zone. The text is for those that are too old for that.
    seconds = approval.expires_ms // 1000
    moment = Styled(f"{datetime.fromtimestamp(seconds, UTC):%d %b %H:%M} UTC").styled("time", str(seconds))
    return Styled.join([standing.styled("bold"), "\nExpires ", moment])


def _quiet(content: Styled) -> Styled:
    """Telegram ignores entities past its limit, so a crowd of @names cannot each be made code."""
    marked = without_pings(content)
    if len(marked.spans) <= MAX_ENTITIES:
        return marked
    letters = list(content.text)
    for span in set(marked.spans) - set(content.spans):
        letters[span.start] = WIDE_AT
    return Styled("".join(letters), content.spans)


def _size(text: str) -> int:
    """As plain text, each @name grows by a character."""
    return units(text) + text.count("@")


def _fits(details: Styled) -> bool:
    return _size(details.text) <= LONGEST_DETAILS


def _clipped(text: str, room: int) -> str:
    if _size(text) <= room:
        return text
    return f"{text[: longest_prefix(text, room - 1, _size)]}…" if room > 2 else ""
