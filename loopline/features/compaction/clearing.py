"""Clearing what the model can fetch again: the results of reads, recalled memories and passages."""

from collections.abc import Callable, Sequence

from loopline.plugin.core import Entry
from loopline.plugin.runs import aside_chars, size_of, total_size, without_asides

CLEARED = "[Cleared to save room: {chars:,} characters. Call {tool} again if you need them.]"
# A short result costs little, and may be an error or a denial that the model must keep in mind.
MIN_CHARS = 600

Repeatable = Callable[[str], bool]
"""Whether calling this tool again is harmless and cheap."""


def cleared(entries: Sequence[Entry], end: int, target: int, is_repeatable: Repeatable) -> list[Entry]:
    """Clear the entries before `end`, oldest to newest, until all of them fit. Each keeps its marks.

    The latest message keeps its asides, since a long task may still be working from them.
    """
    result, excess, tools = list(entries), total_size(entries) - target, dict[str, str]()
    latest = max((at for at, entry in enumerate(entries) if entry.role == "user"), default=None)
    for at, entry in enumerate(entries[:end]):
        if excess <= 0:
            break
        if entry.calls:
            tools = {call.id: call.name for call in entry.calls}
        elif entry.role == "user" and at != latest:
            result[at] = without_asides(entry)
        elif len(entry.text) > MIN_CHARS and (tool := tools.get(entry.call_id)) and is_repeatable(tool):
            result[at] = entry.but(text=CLEARED.format(chars=len(entry.text), tool=tool))
        excess -= size_of(entry) - size_of(result[at])
    return result


def in_one_step(
    entries: Sequence[Entry], size: int, room: int, is_repeatable: Repeatable
) -> list[Entry] | None:
    """Clear all but the latest turns, if that frees a quarter of the room and half of the conversation.

    A smaller step would not repay the provider's cache, which it costs. None if it is too soon.
    """
    enough = max(room // 4, size // 2)
    if size < enough or sum(len(e.text) if e.role == "tool" else aside_chars(e) for e in entries) < enough:
        return None
    shorter = cleared(entries, _latest_turns(entries, room // 10), 0, is_repeatable)
    return shorter if size - total_size(shorter) >= enough else None


def _latest_turns(entries: Sequence[Entry], keep: int) -> int:
    """Where the whole turns begin that hold the latest answer, and `keep` characters at least."""
    size, has_answer = 0, False
    for at in reversed(range(len(entries))):
        size, has_answer = size + size_of(entries[at]), has_answer or entries[at].role == "assistant"
        if size >= keep and has_answer and entries[at].role == "user":
            return at
    return 0
