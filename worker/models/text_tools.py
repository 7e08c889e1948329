"""Tools for a model with no native calls: described in the prompt, and read out of its text."""

import json
import re
from dataclasses import replace
from typing import Any, Literal

from loopline_core.transcript import Entry
from worker.model import Listener, ModelRequest
from worker.models.draft import DraftCall
from worker.models.thinking import unfinished
from worker.models.turns import enclosed, in_stable_order, wire_arguments

INSTRUCTIONS = """\
To use a tool, write this and then stop. Its result comes back in <tool_result>; never write one yourself.
<tool_call>{"name": "NAME", "arguments": {"ARGUMENT": "VALUE"}}</tool_call>
The tools, each with the JSON Schema of its arguments:"""

MARKERS = ("Action:", "```tool", "<tool_call>")
NEXT = re.compile(
    r"^[ \t]*Action:[ \t]*(?P<action>[\w.-]+)[ \t]*\(\s*(?=[{)]|\Z)"
    r"|(?:^[ \t]*```tool(?:_call)?\s+|<tool_call>\s*(?:```(?:json)?\s*)?)(?=\{|\Z)"
    r"|(?P<invented>^[ \t]*Observation:|<tool_res(?:ult|ponse)\b)",
    re.MULTILINE,
)
_decoder = json.JSONDecoder(strict=False)


def as_text(request: ModelRequest) -> ModelRequest:
    """The same request with no tools, calls or results but in words."""
    lines = [
        f"- {tool.name}: {tool.description} {json.dumps(dict(tool.parameters), ensure_ascii=False)}"
        for tool in in_stable_order(request)
    ]
    system = "\n".join([request.system, "", INSTRUCTIONS, *lines]) if lines else request.system
    names: dict[str, str] = {}
    return replace(
        request, system=system, tools=(), entries=[_spelled(entry, names) for entry in request.entries]
    )


def _spelled(entry: Entry, names: dict[str, str]) -> Entry:
    if entry.role == "tool":
        text = enclosed("tool_result", entry.text, f" name={names.get(entry.call_id)}")
        return Entry(role="user", text=text, images=entry.images)
    if not entry.calls:
        return entry
    lines = [entry.text]
    for call in entry.calls:
        name = names[call.id] = json.dumps(call.name)
        lines.append(f'<tool_call>{{"name": {name}, "arguments": {wire_arguments(call)}}}</tool_call>')
    return entry.but(text="\n".join(lines).strip(), calls=())


def parse(text: str) -> tuple[str, list[DraftCall]]:
    """The words before any call, and the calls. A broken one is kept broken, so that the model is told."""
    words, position = text, 0
    calls: list[DraftCall] = []
    while found := NEXT.search(text, position):
        position = found.end()
        if found["invented"]:
            # Whatever follows a made-up result rests on it.
            if calls:
                break
            continue
        if not calls:
            words = _without_open_fence(text[: found.start()])
        try:
            value, position = _value_at(text, position)
        except (ValueError, RecursionError):
            calls.append(_broken(found["action"], text[position:]))
            break
        calls.append(_action(found["action"], value, text[position:]) if found["action"] else _object(value))
    return words, calls


def _value_at(text: str, position: int) -> tuple[Any, int]:
    return ({}, position) if text.startswith(")", position) else _decoder.raw_decode(text, position)


def _action(name: str, arguments: Any, after: str) -> DraftCall:
    written = json.dumps(arguments, ensure_ascii=False)
    if after.lstrip().startswith(")"):
        return DraftCall(name=name, arguments=[written])
    return _broken(name, written + after.partition("\n")[0])


def _object(value: dict[str, Any]) -> DraftCall:
    name = value.get("name")
    arguments = value.get("arguments", value.get("parameters", {} if len(value) == 1 else None))
    if not isinstance(name, str) or arguments is None:
        return _broken(None, json.dumps(value, ensure_ascii=False))
    written = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return DraftCall(name=name, arguments=[written])


def _broken(name: str | None, written: str) -> DraftCall:
    named = re.search(r'"name"\s*:\s*"([^"]+)"', written)
    # The prefix makes sure that what was written never passes for valid arguments.
    return DraftCall(name=name or (named[1] if named else ""), arguments=[f"unreadable: {written}"])


def _without_open_fence(words: str) -> str:
    if words.count("```") % 2:
        words = re.sub(r"```\w*\s*\Z", "", words)
    return words.rstrip()


class WordsOnly:
    """A listener that passes an answer on until a call begins, so that previews show no call's syntax."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._held = ""
        self._in_call = False

    def __call__(self, kind: Literal["delta", "thinking_delta", "restart"], text: str) -> None:
        if kind == "restart":
            self._held, self._in_call = "", False
        if kind != "delta":
            self._listener(kind, text)
        elif not self._in_call:
            text = self._held + text
            starts = [text.index(marker) for marker in MARKERS if marker in text]
            self._in_call = bool(starts)
            sure = min(starts) if starts else len(text) - max(unfinished(text, marker) for marker in MARKERS)
            self._held = text[sure:]
            if sure:
                self._listener(kind, text[:sure])
