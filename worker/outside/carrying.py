"""Carrying marks onto what is made from marked text: results, messages for other runs, and summaries."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from loopline_core import marks
from loopline_core.messages import RuntimeMessage
from loopline_core.outgoing import Outgoing
from loopline_core.transcript import Entry
from worker.machine.state import Call, CallResult
from worker.outside.handed import without_handed
from worker.outside.links import Given, addresses_in
from worker.outside.reading import in_entries, marks_of, note_entered
from worker.tools.results import Marked, MarkedError
from worker.tools.tool import Tool

if TYPE_CHECKING:
    from worker.runs.run import Run


def marked_result(run: Run, call: Call, result: CallResult, value: object = None) -> CallResult:
    """For a call that ran. `value` is what its tool returned or raised."""
    value = value.marked if isinstance(value, MarkedError) else value
    own = value if isinstance(value, Marked) else Marked("")
    tool = run.runtime.toolbox.get(call.name)
    from_tool = (
        own_source(run, tool, call.request.parsed_arguments()) if tool else (f"the result of {call.name}",)
    )
    outside, links = marks.merged(from_tool, own.outside), own.links
    if call.outside and result.status != "ok":
        # An error is likely to quote the arguments.
        links = ()
    elif call.outside and links is None:
        links = Given(run).without_derived(result.text, call.request.arguments)
    result = without_handed(run, call, result.but(outside=outside, links=links))
    note_entered(run, result.outside or ())
    return result


def written_by_model(run: Run, text: str) -> dict[str, Any]:
    """The `outside` and `links` of a record that holds text by this run's model."""
    outside = marks_of(run)
    return {"outside": outside, "links": Given(run).among(text) if outside else None}


def entry_of(run: Run, message: RuntimeMessage, entry: Entry) -> Entry:
    outside = marks.of_message(message)
    note_entered(run, outside)
    return entry.but(outside=outside, links=message.links)


def with_posts(entry: Entry, posts: Sequence[Outgoing]) -> Entry:
    """For an entry that is about to quote what the bot posted from other runs."""
    # A run in format 1 stored no marks with its posts.
    outside = [
        (marks.UNKNOWN,) if post.outside is None and post.run_id else post.outside or () for post in posts
    ]
    if not any(outside):
        return entry
    links = [*(addresses_in(f"{entry.text}\n{entry.context}") if entry.links is None else entry.links)]
    for post, own in zip(posts, outside, strict=True):
        links += (post.links or ()) if own else addresses_in(post.text)
    return entry.but(outside=marks.merged(*outside, entry.outside or ()), links=tuple(links))


def rewritten(run: Run, entries: Sequence[Entry]) -> list[Entry]:
    """Entries that replace the transcript. A new one that opens it is a summary of those that are gone."""
    before = run.transcript
    if not entries:
        return []
    first, *rest = entries
    if first.role == "note" and first not in before[:1]:
        # The run's own messages are kept from anywhere, so the other entries tell where the cut was.
        others = [at for at, entry in enumerate(before) if entry.role != "user"]
        kept = min(sum(entry.role != "user" for entry in rest), len(others))
        gone = in_entries(run, before[: others[-kept]] if kept else before)
        first = first.but(outside=gone, links=Given(run).among(first.text))
    if lost := set(was := in_entries(run, before)) - set(in_entries(run, [first, *rest])):
        first = first.but(outside=marks.merged((each for each in was if each in lost), first.outside or ()))
    return _with_links_kept(run, [first, *rest]) if was else [first, *rest]


def _with_links_kept(run: Run, entries: list[Entry]) -> list[Entry]:
    """A reply that is kept may repeat an address from a result that is shortened or gone."""
    first, *rest = entries
    words = [each for entry in entries for each in (entry.text, *(call.arguments for call in entry.calls))]
    still = Given(run, entries)
    if lost := [each for each in Given(run).among("\n".join(words)) if each not in still]:
        own = addresses_in(f"{first.text}\n{first.context}") if first.links is None else first.links
        first = first.but(links=(*own, *lost))
    return [first, *rest]


def own_source(run: Run, tool: Tool, arguments: dict[str, Any]) -> marks.Marks:
    """The mark on all of this tool's results, if they are outside text."""
    if not run.runtime.toolbox.is_untrusted(tool):
        return ()
    return (tool.untrusted(arguments) if tool.untrusted else f"the result of {tool.name}",)
