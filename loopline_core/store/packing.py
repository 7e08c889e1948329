"""Compressing what is finished: the entries that a turn added to a transcript, and the record of a run.

Whatever is small, unfinished or from format 1 is plain, and the same functions read it.
"""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pydantic_core import from_json, to_json

from loopline_core.store.scripts import Write

# Higher levels take half as long again, to save 3%.
LEVEL = 4
MIN_BLOCK_CHARS = 500
MAX_BLOCK_CHARS = 100_000

PACKED = "packed"
"""The field that holds a finished run's other fields."""
# Nothing changes these once a run has ended, and no script reads them. Any other field stays plain.
SETTLED_FIELDS = frozenset(
    {"request", "conversation", "admitted", "state", "ledger", "outcome", "reply", "said", "outside", "waits"}
    | {"question", "opened_ms", "parked_ms", "ready_ms", "ended_ms", "events", "tools", "effects"}
)
# Just scripts read these, and just while the run is open.
SPENT_FIELDS = frozenset({"written", "session", "home", "requester", "by_owner", "alone", "parent"})
TIMELINE_PREFIXES = ("step:", "event:", "call:", "total:")


def pack_entries(entries: Iterable[str]) -> bytes:
    """A block: one item of a transcript's list, with a line of JSON for each entry."""
    return zlib.compress("\n".join(entries).encode(), LEVEL)


def entries_in(item: bytes) -> list[bytes]:
    """Raises `ValueError` for a damaged block."""
    return [item] if item.startswith(b"{") else _decompressed(item).split(b"\n")


class Tail(NamedTuple):
    """The plain entries that this turn has added to its transcript.

    They are stored as they come, and become a block as the turn ends, since together they compress better.
    Items from before the turn are never touched, so a count of them stays true in any worker's cache.
    """

    key: str
    start: int
    """How many items are ahead of them."""
    entries: Sequence[str] = ()

    def after(
        self, writes: Iterable[Write], is_last: bool
    ) -> tuple["Tail", list[Write], Sequence[str | bytes]]:
        """The next tail, the writes to send in place of these, and the items to attach."""
        (key, start, stored), added, others = self, list[str](), list[Write]()
        for write in writes:
            if write[:2] == ("RPUSH", key):
                added += write[2:]
            else:
                others.append(write)
            if write == ("DEL", key):
                start, stored, added = 0, (), []
        entries = [*stored, *added]
        if sum(map(len, entries)) >= (MIN_BLOCK_CHARS if is_last else MAX_BLOCK_CHARS):
            return (
                Tail(key, start + 1),
                [*others, ("push_attached", key, str(start))],
                [pack_entries(entries)],
            )
        return Tail(key, start, entries), [*others, ("push_attached", key)] if added else others, added


def pack_fields(fields: Mapping[str, str]) -> tuple[list[str], bytes]:
    """The names of a finished run's fields that can go, and the value that takes their place."""
    names = sorted(name for name in fields if name in SETTLED_FIELDS or name.startswith(TIMELINE_PREFIXES))
    packed = zlib.compress(to_json({name: fields[name] for name in names}), LEVEL)
    return [*names, *SPENT_FIELDS], packed


def unpack_fields(stored: Mapping[str, bytes | None]) -> dict[str, str]:
    fields: dict[str, str] = from_json(_decompressed(packed)) if (packed := stored.get(PACKED)) else {}
    plain = {name: value.decode() for name, value in stored.items() if value is not None and name != PACKED}
    return fields | plain


def _decompressed(data: bytes) -> bytes:
    try:
        return zlib.decompress(data)
    except zlib.error as error:
        raise ValueError(f"compressed data in the store is damaged: {error}") from error
