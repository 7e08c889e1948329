"""Build a request to Anthropic's Messages API."""

import json
from collections import Counter
from collections.abc import Sequence, Set
from typing import Any

from loopline_core.settings.models import NamedModel
from loopline_core.transcript import Entry
from worker.models.interface import ModelRequest, ToolSpec
from worker.models.quirks import Quirk
from worker.models.turns import NO_OUTPUT, OPENING, UserTurn, turns_of, wire_arguments, wire_name

PATH = "/v1/messages"
DEFAULT_MAX_TOKENS = 32_000
"""This API demands a limit."""
CACHE_MARK = {"cache_control": {"type": "ephemeral"}}

Block = dict[str, Any]


def body(request: ModelRequest, named: NamedModel, provider: str, quirks: Set[Quirk]) -> dict[str, Any]:
    messages = _messages(turns_of(request, provider))
    fields: Block = {
        "model": named.model,
        "max_tokens": _max_tokens(named),
        "messages": messages,
        "stream": True,
    }
    system: list[Block] = [_text(request.system)] if request.system.strip() else []
    if system:
        fields["system"] = system
    if request.tools:
        fields["tools"] = list(map(_tool, request.tools))
    elif called := sorted({call.name for entry in request.entries for call in entry.calls}):
        # A transcript with calls needs tools, even when the model must make no more.
        fields["tools"] = [_tool(ToolSpec(name, "", {"type": "object", "properties": {}})) for name in called]
        fields["tool_choice"] = {"type": "none"}
    # Writing to the cache costs extra, which a lone request, such as for a summary, would never earn back.
    if request.tools or len(messages) > 1:
        _mark_for_the_cache(fields.get("tools", []), system, messages)
    return fields


def _max_tokens(named: NamedModel) -> int:
    """It includes the thinking, and must be above a fixed budget for that."""
    thinking = named.extra_body.get("thinking")
    budget = thinking.get("budget_tokens") if isinstance(thinking, dict) else None
    return named.max_tokens or max(DEFAULT_MAX_TOKENS, budget + 8000 if isinstance(budget, int) else 0)


def _mark_for_the_cache(tools: list[Block], system: list[Block], messages: list[Block]) -> None:
    """The tools' mark serves other chats, whose facts differ. The last message's mark is for the next
    request. The previous request's is repeated, since the API looks back just 20 blocks."""
    for blocks in (tools, system, *[each["content"] for each in messages if each["role"] == "user"][-2:]):
        if blocks:
            blocks[-1] |= CACHE_MARK


def _messages(turns: Sequence[UserTurn | Entry]) -> list[Block]:
    messages: list[Block] = []
    uses = Counter[str]()
    for turn in turns:
        if isinstance(turn, UserTurn):
            role, blocks = "user", _user_blocks(turn)
        elif turn.role == "tool":
            role, blocks = "user", [_result(turn, uses)]
        else:
            role, blocks = "assistant", _answer_blocks(turn, uses)
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        else:
            messages.append({"role": role, "content": blocks})
    if messages[-1]["role"] == "assistant":
        # It would be taken as the start of the answer, which newer models refuse.
        messages.append({"role": "user", "content": [_text(OPENING)]})
    return messages


def _user_blocks(turn: UserTurn) -> list[Block]:
    images = list(map(_image, turn.images))
    if turn.text.strip():
        return [*images, _text(turn.text)]
    return images or [_text("(blank)")]


def _answer_blocks(entry: Entry, uses: Counter[str]) -> list[Block]:
    blocks = _thinking_in(entry.extra) + ([_text(entry.text)] if entry.text.strip() else [])
    for call in entry.calls:
        uses[call.id] += 1
        use = {"id": _unique(call.id, uses), "name": wire_name(call.name)}
        blocks += _thinking_in(call.extra)
        blocks.append({"type": "tool_use", **use, "input": json.loads(wire_arguments(call))})
    return blocks


def _result(entry: Entry, uses: Counter[str]) -> Block:
    text = entry.text if entry.text.strip() else NO_OUTPUT
    return {"type": "tool_result", "tool_use_id": _unique(entry.call_id, uses), "content": text}


def _unique(call_id: str, uses: Counter[str]) -> str:
    """Some providers number each round's calls from zero, and this one wants no id twice."""
    return f"{call_id}_{uses[call_id]}" if uses[call_id] > 1 else call_id


def _thinking_in(extra: dict[str, Any]) -> list[Block]:
    return list(extra.get("thinking", ()))


def _text(text: str) -> Block:
    return {"type": "text", "text": text}


def _image(data_url: str) -> Block:
    media_type, _, data = data_url.removeprefix("data:").partition(";base64,")
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def _tool(tool: ToolSpec) -> Block:
    described = {"description": tool.description} if tool.description else {}
    return {"name": wire_name(tool.name), **described, "input_schema": dict(tool.parameters)}
