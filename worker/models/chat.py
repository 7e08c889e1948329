"""The chat completions API, as its many servers speak it."""

import json
from collections import defaultdict
from collections.abc import Set
from typing import Any

from loopline_core.settings.models import NamedModel
from loopline_core.transcript import Entry
from worker.model import Listener, ModelRequest
from worker.models.draft import Draft, DraftCall, usage_from
from worker.models.failures import Failure
from worker.models.history import spelled
from worker.models.quirks import Quirk
from worker.models.thinking import Speech
from worker.models.turns import UserTurn, in_stable_order, wire_arguments, wire_name

PATH = "/chat/completions"
REASONING_FIELDS = ("reasoning_content", "reasoning")
# Gemini's placeholder for a call that it did not make itself.
NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def body(request: ModelRequest, named: NamedModel, provider: str, quirks: Set[Quirk]) -> dict[str, Any]:
    messages = spelled(request, provider, _messages)
    if Quirk.REASONING_ALWAYS in quirks or Quirk.SIGNATURE_ALWAYS in quirks:
        messages = [_filled_in(message, quirks) for message in messages]
    if request.system:
        messages.insert(0, {"role": "system", "content": request.system})
    fields: dict[str, Any] = {"model": named.model, "messages": messages, "stream": True}
    if Quirk.NO_STREAM_OPTIONS not in quirks:
        fields["stream_options"] = {"include_usage": True}
    if named.max_tokens:
        fields["max_completion_tokens" if Quirk.COMPLETION_TOKENS in quirks else "max_tokens"] = (
            named.max_tokens
        )
    if request.tools:
        fields["tools"] = [
            {
                "type": "function",
                "function": {
                    "name": wire_name(tool.name),
                    "description": tool.description,
                    "parameters": dict(tool.parameters),
                },
            }
            for tool in in_stable_order(request)
        ]
    return fields


def _messages(turns: list[UserTurn | Entry]) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    for turn in turns:
        if isinstance(turn, UserTurn):
            messages.append({"role": "user", "content": _parts(turn) if turn.images else turn.text})
        elif turn.role == "tool":
            messages.append({"role": "tool", "tool_call_id": turn.call_id, "content": turn.text})
        else:
            messages.append(_answer(turn))
    return messages


def _parts(turn: UserTurn) -> list[dict[str, Any]]:
    images = [{"type": "image_url", "image_url": {"url": url}} for url in turn.images]
    return [*images, {"type": "text", "text": turn.text}] if turn.text else images


def _answer(entry: Entry) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": entry.text or None, **entry.extra}
    if entry.calls:
        message["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": wire_name(call.name), "arguments": wire_arguments(call)},
                **call.extra,
            }
            for call in entry.calls
        ]
    return message


def _filled_in(message: dict[str, Any], quirks: Set[Quirk]) -> dict[str, Any]:
    """Some providers demand their reasoning fields even on turns that another model made."""
    if message["role"] == "assistant" and Quirk.REASONING_ALWAYS in quirks:
        message = {"reasoning_content": ""} | message
    if "tool_calls" in message and Quirk.SIGNATURE_ALWAYS in quirks:
        leading, *others = message["tool_calls"]
        message = message | {"tool_calls": [{"extra_content": NO_SIGNATURE} | leading, *others]}
    return message


class Answer(Draft):
    def __init__(self, listener: Listener) -> None:
        super().__init__(Speech(listener))
        self._reasoning: dict[str, list[str]] = defaultdict(list)
        self._details: list[dict[str, Any]] = []
        self._extra_content: Any = None
        self._by_index: dict[int, DraftCall] = {}

    def read(self, event: dict[str, Any]) -> None:
        if counts := event.get("usage"):
            cached = (counts.get("prompt_tokens_details") or {}).get("cached_tokens")
            cached = cached or counts.get("prompt_cache_hit_tokens")
            self.usage = usage_from(counts.get("prompt_tokens"), counts.get("completion_tokens"), cached)
        if not event.get("choices"):
            return
        choice = event["choices"][0]
        self._read_delta(choice.get("delta") or choice.get("message") or {})
        if reason := choice.get("finish_reason"):
            if reason in ("error", "abort", "insufficient_system_resource"):
                raise Failure("server", reason)
            if reason.startswith("content_filter"):
                raise Failure("filtered")
            if "MALFORMED_FUNCTION_CALL" in reason:
                raise Failure("server", "it garbled a tool call")
            self.finished = True
            self.truncated |= reason in ("length", "max_tokens", "model_length")

    def _read_delta(self, delta: dict[str, Any]) -> None:
        thought = ""
        for name in REASONING_FIELDS:
            if isinstance(delta.get(name), str):
                self._reasoning[name].append(delta[name])
                thought = thought or delta[name]
        self.speech.think(thought)
        content = delta.get("content") or delta.get("refusal")
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        if content:
            self.speech.say(content)
        self._details += delta.get("reasoning_details") or ()
        self._extra_content = delta.get("extra_content") or self._extra_content
        for piece in delta.get("tool_calls") or ():
            self._read_call(piece)

    def _read_call(self, piece: dict[str, Any]) -> None:
        function = piece.get("function") or {}
        call = self._call_for(piece.get("id") or "", piece.get("index"), function)
        if piece.get("index") is not None:
            self._by_index[piece["index"]] = call
        call.id = call.id or piece.get("id") or ""
        call.name = call.name or function.get("name") or ""
        if arguments := function.get("arguments"):
            call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        for name, value in piece.items():
            if value is not None and name not in ("id", "index", "type", "function"):
                call.extra[name] = value

    def _call_for(self, call_id: str, index: int | None, function: dict[str, Any]) -> DraftCall:
        """Neither ids nor indexes can be trusted alone: each may be missing, and each may be repeated."""
        indexed = self._by_index.get(index) if index is not None else None
        if indexed and call_id in ("", indexed.id):
            call: DraftCall | None = indexed
        elif index is not None and indexed is None and function.get("name"):
            call = None
        elif call_id:
            call = next((known for known in reversed(self.calls) if known.id == call_id), None)
        else:
            call = self.calls[-1] if self.calls else None
        if call is None or _begins_another(call, function):
            self.calls.append(call := DraftCall())
        return call

    def extra(self) -> dict[str, Any]:
        extra: dict[str, Any] = {name: "".join(pieces) for name, pieces in self._reasoning.items()}
        if self._details:
            extra = {"reasoning_details": _joined(self._details)}
        if self._extra_content and self.calls:
            self.calls[0].extra.setdefault("extra_content", self._extra_content)
        return extra


def _begins_another(call: DraftCall, function: dict[str, Any]) -> bool:
    if not call.name or not function.get("name"):
        return False
    if function["name"] != call.name:
        return True
    # Some servers repeat the name in every piece, so only whole arguments and then a new object tell.
    if not str(function.get("arguments") or "").startswith("{"):
        return False
    try:
        json.loads("".join(call.arguments))
    except ValueError:
        return False
    return True


def _joined(details: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """OpenRouter streams each block of reasoning in pieces, and its signature covers the whole."""
    blocks: list[tuple[dict[str, Any], list[str]]] = []
    for piece in details:
        name = _text_field(piece)
        same = blocks and all(blocks[-1][0].get(key) == piece.get(key) for key in ("type", "index"))
        if not (name and same):
            blocks.append((dict(piece), []))
        blocks[-1][0].update({key: value for key, value in piece.items() if value})
        blocks[-1][1].append(piece.get(name) or "")
    return [{**block, _text_field(block): "".join(texts)} if any(texts) else block for block, texts in blocks]


def _text_field(detail: dict[str, Any]) -> str:
    return {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""), "")
