"""The pure part of compaction: what to shrink and where to cut. No call is parted from its result."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from loopline.plugin.core import Entry, ToolCall, note
from loopline.plugin.runs import is_summary, run_of, size_of, total_size

SHRUNK_CHARS = 600
MAX_ARGUMENT_CHARS = 50_000
SHRUNK_VALUE_CHARS = 1000
SHORTENED = "\n[… shortened to save room …]\n"
LEFT_OUT = "Earlier turns are left out here to save room. Say so if you need them."


class Cut(NamedTuple):
    old: list[Entry]
    """What a summary covers."""
    kept: list[Entry]
    """What follows the summary, word for word: the run's own messages, then the recent entries."""


def shrink_results(entries: Sequence[Entry], target: int) -> list[Entry]:
    """Shrink tool results, oldest to newest, until the entries fit. The latest round's stay whole."""
    shrunk, excess = list(entries), total_size(entries) - target
    for at in range(last_start(entries)):
        if excess > 0 and entries[at].role == "tool":
            shrunk[at] = entries[at].but(text=_shortened(entries[at].text, SHRUNK_CHARS))
            excess -= len(entries[at].text) - len(shrunk[at].text)
    return shrunk


def shrink_arguments(entries: Sequence[Entry], limit: int) -> list[Entry] | None:
    """Shorten the arguments of each call that is longer than `limit`. None if there is no such call."""
    if not any(len(call.arguments) > limit for entry in entries for call in entry.calls):
        return None
    return [entry.but(calls=tuple(_brief(call, limit) for call in entry.calls)) for entry in entries]


def _brief(call: ToolCall, limit: int) -> ToolCall:
    """Still a JSON object, as providers demand, and with its short values whole."""
    if len(call.arguments) <= limit:
        return call
    longest = min(SHRUNK_VALUE_CHARS, limit // 4)
    with suppress(ValueError, RecursionError):
        values = {name: _brief_value(value, longest) for name, value in call.parsed_arguments().items()}
        if len(written := json.dumps(values, ensure_ascii=False)) <= limit:
            return call.but(arguments=written)
    excerpt = {"shortened": _shortened(call.arguments, longest)}
    return call.but(arguments=json.dumps(excerpt, ensure_ascii=False))


def _brief_value(value: object, longest: int) -> object:
    written = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return value if len(written) <= longest else _shortened(written, longest)


def cut(entries: Sequence[Entry], run_id: str, keep: int) -> Cut:
    """Keep the latest round, and before it as many whole rounds as fit in `keep` characters."""
    start = last_start(entries)
    size = total_size(entries[start:])
    for at in reversed(range(start)):
        size += size_of(entries[at])
        if size > keep:
            break
        if entries[at].role != "tool":
            start = at
    requests = [entry for entry in entries[:start] if run_of(entry) == run_id]
    if not requests:
        # Begin with a question, not with an answer to one that is gone.
        start = next((at for at in range(start, len(entries)) if entries[at].role == "user"), start)
    return Cut(list(entries[:start]), [*requests, *entries[start:]])


def squeeze(entries: Sequence[Entry], run_id: str, room: int) -> list[Entry]:
    """Make one request fit with no summary. The run's own words stay whole, even if they alone do not fit."""
    entries = shrink_results(entries, room)
    if total_size(entries) <= room:
        return entries
    old, kept = cut(entries, run_id, room // 2)
    dropped = any(run_of(entry) != run_id and not is_summary(entry) for entry in old)
    entries = [*filter(is_summary, old), *([note(LEFT_OUT)] if dropped else []), *kept]
    longest = room
    while total_size(entries) > room and longest > SHRUNK_CHARS // 4:
        longest = longest * 3 // 4
        entries = [_capped(entry, longest) for entry in entries]
    return entries


def _capped(entry: Entry, longest: int) -> Entry:
    if entry.role == "tool" or is_summary(entry):
        return entry.but(text=_shortened(entry.text, longest))
    return entry.but(context=_shortened(entry.context, longest))


def last_start(entries: Sequence[Entry]) -> int:
    """Where the latest round or message begins. A note belongs with what it follows."""
    return next((at for at in reversed(range(len(entries))) if entries[at].role in ("user", "assistant")), 0)


def _shortened(text: str, limit: int) -> str:
    half = (limit - len(SHORTENED)) // 2
    return text if len(text) <= limit else text[:half] + SHORTENED + text[-half:]
