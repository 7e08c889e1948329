"""An approval's card and its reminders. All that a model, a tool or a person wrote there is literal text."""

import re

import discord

from loopline.features.discord.markup import LONGEST_MESSAGE, clipped, markup, size
from loopline.features.discord.parts import Key, Part, Upload, text_parts
from loopline.features.discord.settings import NAME
from loopline.plugin.channels import Approval, ApprovalRequest, Styled, texts

# The title and who asked are clipped, and the status gets the rest of the message.
LONGEST_DETAILS = 1100
LONGEST_TITLE = 100
MAX_MENTIONS = 10
COLOURS = {"approve": discord.ButtonStyle.success, "deny": discord.ButtonStyle.danger}
OUR_ID = re.compile(rf"\b{NAME}:(c?)(?:\d+:)?(\d+)\b")


def overflows(request: ApprovalRequest) -> bool:
    """Whether the details must be sent ahead of the card."""
    return not _fits(texts.card_details(request))


def ahead_of_card(request: ApprovalRequest, *, as_file: bool) -> list[Part]:
    if not as_file:
        return text_parts(texts.whole_call_without_file(request))
    file = Upload(texts.arguments_file(request), texts.whole_call(request).text.encode(), is_text=True)
    return [Part(texts.ARGUMENTS_CAPTION, file)]


def card(approval: Approval) -> Part:
    request = approval.request
    lines: list[Styled | str] = [texts.card_heading(request, LONGEST_TITLE)]
    if approval.elsewhere or not request.route.private:
        # Anyone can take any name, so the id goes with it.
        name, known_as = texts.one_line(request.requester.name, 40), texts.one_line(request.requester.id, 60)
        lines.append(Styled.join([f"Asked by {name} (", with_names(known_as), ")"]))
    details = texts.shortened_details(request, _fits) if overflows(request) else texts.card_details(request)
    top = markup(Styled.join([*lines, details], "\n"))
    keys = [
        Key(
            texts.ACTION_LABELS[each],
            f"{each}:{request.id}",
            COLOURS.get(each, discord.ButtonStyle.secondary),
        )
        for each in approval.actions
    ]
    status = clipped(_status(approval), LONGEST_MESSAGE - size(top) - 1)
    return Part(f"{top}\n{status}", keys=keys, pings=_awaited(approval))


def reminder(text: str, approval: Approval) -> list[Part]:
    content = Styled.join([text, _call_on(approval)], "\n") if _awaited(approval) else Styled(text)
    return [part._replace(pings=_awaited(approval)) for part in text_parts(content)]


def with_names(line: str) -> Styled:
    """One of Loopline's own lines, with its Discord ids as mentions, which the app shows as names."""
    pieces: list[Styled | str] = []
    at = 0
    for found in OUR_ID.finditer(line):
        mention = Styled(found[0]).styled("mention", f"{'#' if found[1] else '@'}{found[2]}")
        pieces += [line[at : found.start()], mention]
        at = found.end()
    return Styled.join([*pieces, line[at:]])


def _status(approval: Approval) -> Styled:
    """What matters most comes first, since the end may be cut."""
    lines = [Styled(approval.standing).styled("bold")]
    if "always" in approval.actions:
        until = "the requester's conversation is reset" if approval.elsewhere else "/reset"
        lines.append(Styled(f"Always allows {texts.always_allows(approval.request)} until {until}."))
    if _awaited(approval):
        lines.append(_call_on(approval))
    # These may hold what people wrote, which stays as it is.
    not_of_copies = texts.card_notes(approval.but(cards=()))
    lines += [
        Styled(each) if each in not_of_copies else with_names(each) for each in texts.card_notes(approval)
    ]
    if approval.choices and approval.expires_ms:
        seconds = str(approval.expires_ms // 1000)
        lines.append(Styled.join(["Expires ", Styled(seconds).styled("time", seconds)]))
    return Styled.join(lines, "\n")


def _awaited(approval: Approval) -> list[int]:
    """A direct message notifies its person by itself."""
    if approval.route.private or not approval.choices:
        return []
    return [int(each) for each in texts.approvers_on(NAME, approval)[:MAX_MENTIONS]]


def _call_on(approval: Approval) -> Styled:
    return with_names(f"For {', '.join(f'{NAME}:{each}' for each in _awaited(approval))} to decide.")


def _fits(details: Styled) -> bool:
    return len(details.text) <= LONGEST_DETAILS and size(markup(details)) <= LONGEST_DETAILS
