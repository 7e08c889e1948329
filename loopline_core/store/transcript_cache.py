"""Long transcripts that a worker has already parsed, so that a turn reads just the entries added since."""

import time
from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

from loopline_core.store.packing import entries_in
from loopline_core.transcript import Entry, note

MIN_ENTRIES = 20
MAX_CHARS = 8_000_000
KEPT_SECONDS = 600


class Known(NamedTuple):
    edition: str = ""
    """Names the conversation and its last rewrite. Within an edition, what a claim read never changes."""
    entries: tuple[Entry, ...] = ()
    items: int = 0
    """How many of the stored list they came from. An item is an entry, or a block of them."""
    chars: int = 0
    used: float = 0


class TranscriptCache:
    def __init__(self) -> None:
        self._sessions: OrderedDict[str, Known] = OrderedDict()
        self._chars = 0

    def take(self, session_id: str) -> Known:
        self.trim()
        known = self._sessions.pop(session_id, Known())
        self._chars -= known.chars
        return known

    def extend(self, session_id: str, known: Known, edition: str, items: Sequence[bytes]) -> Known:
        """The whole transcript, given what `take` returned and the items that the store sent."""
        known = known if known.edition == edition else Known()
        stored = [entry for item in items for entry in _unpacked(item)]
        entries = (*known.entries, *map(_readable, stored))
        chars = known.chars + sum(map(len, stored))
        whole = Known(edition, entries, known.items + len(items), chars, time.monotonic())
        if len(entries) >= MIN_ENTRIES:
            self.take(session_id)
            self._sessions[session_id] = whole
            self._chars += chars
        return whole

    def trim(self) -> None:
        """Drop what is old or too much. Call it now and then, or an erased conversation would linger."""
        while self._sessions:
            oldest = next(iter(self._sessions.values()))
            if self._chars <= MAX_CHARS and time.monotonic() - oldest.used < KEPT_SECONDS:
                return
            self._chars -= self._sessions.popitem(last=False)[1].chars


def _unpacked(item: bytes) -> list[bytes]:
    try:
        return entries_in(item)
    except ValueError:
        return [item]


def _readable(stored: bytes) -> Entry:
    try:
        return Entry.load(stored)
    except ValueError:
        return note("An entry here could not be read.")
