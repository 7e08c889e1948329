"""Telling a transcript's entries apart, and measuring them."""

from collections.abc import Sequence

from loopline_core.transcript import Entry, note
from worker.services.asides import ASIDES, aside_chars

SUMMARY_HEADING = (
    "Summary of the earlier conversation, and of the work so far. It is a record, not a request:\n"
)
# What a provider's format adds to an entry or a call, and what an image costs, in characters.
FRAME_CHARS = 30
IMAGE_CHARS = 4000


def marked(entry: Entry, run_id: str) -> Entry:
    """Note which run a message belongs to. No provider is sent this note."""
    return entry.but(extra={**entry.extra, "run": run_id})


def run_of(entry: Entry) -> object:
    """The id of the run that a user's entry began or joined."""
    return entry.extra.get("run") if entry.role == "user" else None


def request_position(entries: Sequence[Entry], run_id: str) -> int | None:
    """Where the run's latest message is."""
    return next((at for at in reversed(range(len(entries))) if run_of(entries[at]) == run_id), None)


def with_context(entry: Entry, text: str) -> Entry:
    return entry.but(context=f"{entry.context}\n\n{text}" if entry.context else text)


def summary_entry(summary: str) -> Entry:
    return note(SUMMARY_HEADING + summary)


def is_summary(entry: Entry) -> bool:
    return entry.role == "note" and entry.text.startswith(SUMMARY_HEADING)


def size_of(entry: Entry) -> int:
    size = FRAME_CHARS + len(entry.text) + len(entry.context) + len(entry.speaker)
    for call in entry.calls:
        size += FRAME_CHARS + len(call.name) + len(call.arguments)
    if ASIDES in entry.extra:
        size += aside_chars(entry)
    echoed_reasoning = len(str(entry.extra)) if entry.extra and entry.provider else 0
    return size + echoed_reasoning + IMAGE_CHARS * len(entry.images)


def total_size(entries: Sequence[Entry]) -> int:
    return sum(map(size_of, entries))
