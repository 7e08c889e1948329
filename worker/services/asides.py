"""Asides: what a hook shows beside a message, such as recalled episodes or passages.

The message stores their ids and not their text. Later requests show them in the same place, so the provider's
cache holds, and yet whatever is deleted at its source is gone from the next request.
"""

from collections.abc import Iterator, Sequence
from typing import TypedDict, cast

from loopline_core.transcript import Entry

ASIDES = "asides"


class _Aside(TypedDict):
    ids: list[str]
    chars: int


def _asides_of(entry: Entry) -> dict[str, _Aside]:
    return cast(dict[str, _Aside], entry.extra.get(ASIDES, {})) if entry.role == "user" else {}


def with_aside(entry: Entry, kind: str, ids: Sequence[str], chars: int) -> Entry:
    """For `on_message`. `chars` is how much it adds to a request."""
    asides = {**_asides_of(entry), kind: {"ids": list(ids), "chars": chars}}
    return entry.but(extra={**entry.extra, ASIDES: asides}) if ids else entry


def asides_in(entries: Sequence[Entry], kind: str) -> Iterator[tuple[int, list[str]]]:
    """The position of each message that has this kind, and its ids."""
    for at, entry in enumerate(entries):
        if ASIDES in entry.extra and (aside := _asides_of(entry).get(kind)):
            yield at, aside["ids"]


def showing_aside(entry: Entry, kind: str, text: str) -> Entry:
    """For `before_round`: the message with the text in place of its ids."""
    if not text:
        return entry
    others = {name: aside for name, aside in _asides_of(entry).items() if name != kind}
    context = f"{entry.context}\n\n{text}" if entry.context else text
    return entry.but(context=context, extra={**entry.extra, ASIDES: others})


def without_asides(entry: Entry) -> Entry:
    if not _asides_of(entry):
        return entry
    return entry.but(extra={name: value for name, value in entry.extra.items() if name != ASIDES})


def aside_chars(entry: Entry) -> int:
    return sum(aside["chars"] for aside in _asides_of(entry).values()) if ASIDES in entry.extra else 0
