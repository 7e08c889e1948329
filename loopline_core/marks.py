"""Marks on outside text: text that neither the operator nor an allowed person typed.

A mark is the text's source in words, such as "a web page at example.com". It is stored with each entry
that holds such text, and with whatever is made from one.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from loopline_core.messages import Attachment, RuntimeMessage
from loopline_core.transcript import Entry

Marks = tuple[str, ...]

MAX_MARKS = 5
MAX_NAMED = 2
MAX_SOURCE_CHARS = 80
EVENT = "an event from "
OWN = "an earlier message of mine that may repeat outside text"
QUOTED = "a quoted message"
UNKNOWN = "text that was stored before Loopline kept track of sources"
TIME_STAMP = "[Now: "


def merged(*marks: Iterable[str]) -> Marks:
    """The latest few, oldest first. A source may quote a name that an outsider chose, so it is kept short."""
    if not any(marks):
        return ()
    sources = [" ".join(source.split())[:MAX_SOURCE_CHARS] for each in marks for source in each]
    latest = list(dict.fromkeys(reversed(sources)))
    kept = latest[:MAX_MARKS]
    if has_event(latest) and not has_event(kept):
        # Writes are guarded for as long as it is there.
        kept[-1] = next(each for each in latest if each.startswith(EVENT))
    return tuple(reversed(kept))


def of_event(service: str) -> Marks:
    """For a trigger's event."""
    return (EVENT + service,)


def has_event(marks: Iterable[str]) -> bool:
    return any(each.startswith(EVENT) for each in marks)


def in_words(marks: Marks) -> str:
    """`OWN` names no source, so it gives way to any that does."""
    latest = ([each for each in reversed(marks) if each != OWN] or marks)[:MAX_NAMED]
    return ", ".join(latest) + " and more" if len(marks) > len(latest) else " and ".join(latest)


def of_message(message: RuntimeMessage) -> Marks:
    """Its context is marked unless its channel says where it came from. One's own voice note is not."""
    own = message.outside if message.outside is not None else (QUOTED,) if message.context else ()
    return merged(own, *map(of_attachment, message.attachments))


def of_attachment(file: Attachment) -> Marks:
    return () if file.voice and not file.quoted else merged([f"the file {file.name}"])


def of_entries(entries: Sequence[Entry], is_own_tool: Callable[[str], bool] = lambda name: False) -> Marks:
    return merged(*filter(None, of_each(entries, is_own_tool)))


def of_each(entries: Sequence[Entry], is_own_tool: Callable[[str], bool]) -> Iterator[Marks]:
    """Format 1 stored no marks, so whatever might have been outside text counts as that.

    `is_own_tool` tells the tools that never return any.
    """
    plan = None
    for entry in entries:
        plan = entry if entry.calls else plan
        if entry.outside is not None:
            yield entry.outside
        elif entry.role == "tool":
            names = [call.name for call in plan.calls if call.id == entry.call_id] if plan else []
            yield () if names and is_own_tool(names[0]) else (UNKNOWN,)
        elif entry.role == "user":
            quotes = any(not line.startswith(TIME_STAMP) for line in entry.context.splitlines() if line)
            yield (UNKNOWN,) if quotes or entry.images else ()
        else:
            # A note that opens a transcript is a summary.
            yield (UNKNOWN,) if entry.role == "note" and entry is entries[0] else ()
