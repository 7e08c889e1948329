"""Build a chat completions request, allowing for each server's quirks."""

import hashlib
import re
from collections.abc import Set
from typing import Any

from loopline_core.settings.models import NamedModel
from loopline_core.transcript import Entry
from worker.models.interface import ModelRequest
from worker.models.quirks import Quirk
from worker.models.turns import UserTurn, cache_routing, turns_of, wire_call, wire_tool

PATH = "/chat/completions"
AFTER_RESULTS = "(The tools' results are in.)"
# Gemini's placeholder for a call that it did not make itself.
NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def body(request: ModelRequest, named: NamedModel, provider: str, quirks: Set[Quirk]) -> dict[str, Any]:
    turns = turns_of(request, provider)
    messages = list(map(_message, _bridged(turns) if Quirk.NO_USER_AFTER_TOOL in quirks else turns))
    if Quirk.SHORT_IDS in quirks:
        _shorten_ids(messages)
    if quirks & {Quirk.REASONING_ALWAYS, Quirk.SIGNATURE_ALWAYS}:
        messages = [_filled_in(message, quirks) for message in messages]
    if request.system:
        messages.insert(0, {"role": "system", "content": request.system})
    fields: dict[str, Any] = {"model": named.model, "messages": messages, "stream": True}
    if Quirk.NO_STREAM_OPTIONS not in quirks:
        fields["stream_options"] = {"include_usage": True}
    if named.max_tokens:
        limit = "max_completion_tokens" if Quirk.COMPLETION_TOKENS in quirks else "max_tokens"
        fields[limit] = named.max_tokens
    if request.tools:
        fields["tools"] = [{"type": "function", "function": wire_tool(tool)} for tool in request.tools]
    return fields | cache_routing(request, named)


def _message(turn: UserTurn | Entry) -> dict[str, Any]:
    if isinstance(turn, UserTurn):
        return {"role": "user", "content": _parts(turn) if turn.images else turn.text}
    if turn.role == "tool":
        return {"role": "tool", "tool_call_id": turn.call_id, "content": turn.text}
    message: dict[str, Any] = {"role": "assistant", "content": turn.text or None, **turn.extra}
    if turn.calls:
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": wire_call(call), **call.extra}
            for call in turn.calls
        ]
    return message


def _parts(turn: UserTurn) -> list[dict[str, Any]]:
    images = [{"type": "image_url", "image_url": {"url": url}} for url in turn.images]
    return [*images, {"type": "text", "text": turn.text}] if turn.text else images


def _filled_in(message: dict[str, Any], quirks: Set[Quirk]) -> dict[str, Any]:
    """Some providers demand their reasoning fields even on turns that another model made."""
    if message["role"] == "assistant" and Quirk.REASONING_ALWAYS in quirks:
        message = {"reasoning_content": ""} | message
    if "tool_calls" in message and Quirk.SIGNATURE_ALWAYS in quirks:
        leading, *others = message["tool_calls"]
        message = message | {"tool_calls": [{"extra_content": NO_SIGNATURE} | leading, *others]}
    return message


def _bridged(turns: list[UserTurn | Entry]) -> list[UserTurn | Entry]:
    """Mistral wants the assistant to speak between a result and a person."""
    bridged: list[UserTurn | Entry] = []
    for turn in turns:
        if isinstance(turn, UserTurn) and bridged and getattr(bridged[-1], "role", "") == "tool":
            bridged.append(Entry(role="assistant", text=AFTER_RESULTS))
        bridged.append(turn)
    return bridged


def _shorten_ids(messages: list[dict[str, Any]]) -> None:
    """Mistral takes nine letters and digits, and nothing else."""
    fields = [(call, "id") for message in messages for call in message.get("tool_calls", ())]
    fields += [(message, "tool_call_id") for message in messages if message["role"] == "tool"]
    for holder, name in fields:
        if not re.fullmatch("[A-Za-z0-9]{9}", holder[name]):
            holder[name] = hashlib.sha256(holder[name].encode()).hexdigest()[:9]
