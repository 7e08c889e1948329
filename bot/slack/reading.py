"""What a Slack message says, as plain text."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from bot.slack.commands import PERSON

TOKEN = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
# In the order in which Slack shows them.
SHOWN_FIELDS = ("pretext", "author_name", "title", "text", "value", "fields", "elements", "rows", "blocks")


def from_markup(text: str) -> str:
    """Undo Slack's escapes and links. People stay as `<@U123>`, for `with_names`."""
    return TOKEN.sub(_token, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def with_names(text: str, names: Mapping[str, str]) -> str:
    return PERSON.sub(lambda found: f"@{names.get(found[1], found[1])}", text)


def everything_in(message: Mapping[str, Any]) -> str:
    """An app's alert may have all of its content in blocks or attachments."""
    pieces = [message.get("text") or ""]
    # A person's blocks repeat their text.
    if message.get("bot_id") or not pieces[0]:
        pieces += _texts(message.get("blocks"))
    lines = [from_markup(piece) for piece in pieces]
    lines.append(attached_to(message))
    lines += [f"[file: {file.get('name', 'unnamed')}]" for file in message.get("files") or ()]
    return "\n".join(dict.fromkeys(line.strip() for line in lines if line.strip()))


def attached_to(message: Mapping[str, Any]) -> str:
    """Attachments: an alert's fields, or a message that was forwarded."""
    pieces: list[str] = []
    for attachment in message.get("attachments") or ():
        pieces += list(_texts(attachment)) or [attachment.get("fallback", "")]
        pieces += [attachment.get("title_link", ""), attachment.get("footer", "")]
    return "\n".join(from_markup(piece) for piece in pieces if piece)


def _texts(node: Any) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, list):
        for each in node:
            yield from _texts(each)
    elif isinstance(node, dict) and node.get("type") != "actions":
        if node.get("type") in ("rich_text_section", "rich_text_quote", "rich_text_preformatted"):
            yield "".join(map(_inline, node.get("elements", ())))
        elif isinstance(node.get("title"), str) and "value" in node:
            yield f"{node['title']}: {node['value']}"
        else:
            yield from _texts([node.get(field) for field in SHOWN_FIELDS])


def _inline(element: Mapping[str, Any]) -> str:
    if element.get("type") == "user":
        return f"<@{element.get('user_id')}>"
    return str(element.get("text") or element.get("url") or "")


def _token(found: re.Match[str]) -> str:
    target, label = found[1], found[2]
    if target.startswith("@"):
        return f"<{target}>"
    if target.startswith("#"):
        return f"#{label or target[1:]}"
    if target.startswith("!"):
        return label or f"@{target[1:]}"
    # Slack turns a typed "example.com" into a link by itself.
    if label and target.partition(":")[2].removeprefix("//") in (label, f"{label}/"):
        return label
    return f"{label} ({target})" if label and label != target else target
