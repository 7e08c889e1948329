"""The tools that a conversation has found. It is read from the transcript, so any worker agrees.

The list of tools opens a request, so a change to it costs the provider's whole cache. A long conversation
therefore gets definitions in the search's result, and calls those tools through `call_found_tool`. That is
a matter of the request alone: rules, cards and records see the real call.
"""

import json
import re
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from loopline.plugin.core import Entry, ToolCall
from loopline.plugin.runs import ToolSpec

FIND = "find_tools"
CALL = "call_found_tool"
LISTING = "You can now call these:"
DEFINING = f"You can now call these through {CALL}:"
DESCRIPTION_CHARS = 160
# The arguments are a text, because some providers refuse an object whose properties are not named.
CALLER = ToolSpec(
    CALL,
    f"Call a tool that {FIND} defined.",
    {
        "type": "object",
        "properties": {"name": {"type": "string"}, "arguments": {"type": "string", "description": "JSON"}},
        "required": ["name", "arguments"],
    },
)


class Found(NamedTuple):
    listed: list[str]
    """Latest first."""
    defined: set[str]
    """In a search's result."""


def listing(specs: Sequence[ToolSpec]) -> str:
    return "\n".join([LISTING, *(f"- {spec.name}: {_about(spec)[:DESCRIPTION_CHARS]}" for spec in specs)])


def definitions(specs: Sequence[ToolSpec], room: int) -> str:
    """The leading ones that fit. Empty if none does."""
    text = DEFINING
    for spec in specs:
        schema = json.dumps(dict(spec.parameters), ensure_ascii=False, separators=(",", ":"))
        if len(longer := f"{text}\n- {spec.name}: {_about(spec)} Arguments: {schema}") > room:
            break
        text = longer
    return "" if text == DEFINING else text


def _about(spec: ToolSpec) -> str:
    return " ".join(spec.description.split())


def found_in(entries: Sequence[Entry]) -> Found:
    """A tool keeps the way in which it first came, or the earlier calls would change."""
    mentions, is_defined = list(_mentions(entries)), dict[str, bool]()
    for name, with_definition in mentions:
        is_defined.setdefault(name, with_definition)
    listed = dict.fromkeys(name for name, _ in reversed(mentions) if not is_defined[name])
    return Found(list(listed), is_defined.keys() - listed.keys())


def _mentions(entries: Sequence[Entry]) -> Iterator[tuple[str, bool]]:
    searches = set[str]()
    for entry in entries:
        if entry.calls:
            searches = {call.id for call in entry.calls if call.name == FIND}
            yield from ((call.name, False) for call in entry.calls)
        elif entry.call_id in searches:
            # The best match last, so that it counts as the latest.
            names = reversed(re.findall(r"(?m)^- ([\w-]+):", entry.text))
            yield from ((name, entry.text.startswith(DEFINING)) for name in names)


def wrapped(entry: Entry, names: Set[str]) -> Entry:
    """With the calls of these tools as the model makes them."""
    if not any(call.name in names for call in entry.calls):
        return entry
    return entry.but(calls=tuple(_wrapped(call) if call.name in names else call for call in entry.calls))


def _wrapped(call: ToolCall) -> ToolCall:
    inner = {"name": call.name, "arguments": call.arguments}
    return call.but(name=CALL, arguments=json.dumps(inner, ensure_ascii=False))


def unwrapped(call: ToolCall) -> ToolCall:
    """The call that a `call_found_tool` stands for. It is then checked as any call is."""
    if call.name != CALL:
        return call
    try:
        rest = call.parsed_arguments()
    except (ValueError, RecursionError):
        # Broken JSON runs nothing. Under its tool's name, the model is told what would have fitted.
        named = re.search(r'"name"\s*:\s*"([\w-]+)"', call.arguments)
        return call.but(name=named[1]) if named else call
    name = rest.pop("name", CALL)
    # Some models send an object, or put the arguments beside the name.
    given = rest["arguments"] if rest.keys() == {"arguments"} else rest
    arguments = given if isinstance(given, str) else json.dumps(given or {}, ensure_ascii=False)
    return ToolCall(id=call.id, name=str(name), arguments=arguments, extra=call.extra)
