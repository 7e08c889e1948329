"""Read a streamed chat completions answer, allowing for each server's differences."""

import json
from collections import defaultdict
from typing import Any

from worker.models.draft import Draft, DraftCall, usage_from
from worker.models.failures import Failure
from worker.models.interface import Listener
from worker.models.thinking import Speech

REASONING_FIELDS = ("reasoning_content", "reasoning")


class ChatAnswer(Draft):
    def __init__(self, listener: Listener) -> None:
        super().__init__(Speech(listener))
        self._reasoning: dict[str, list[str]] = defaultdict(list)
        self._details: list[dict[str, Any]] = []
        self._extra_content: Any = None
        self._by_index: dict[int, DraftCall] = {}

    def read(self, event: dict[str, Any]) -> None:
        if counts := event.get("usage") or (event.get("x_groq") or {}).get("usage"):
            cache = counts.get("prompt_tokens_details") or {}
            # The other two are DeepSeek's and Moonshot's.
            cached = (
                cache.get("cached_tokens")
                or counts.get("prompt_cache_hit_tokens")
                or counts.get("cached_tokens")
            )
            read, written = counts.get("prompt_tokens"), counts.get("completion_tokens")
            self.usage = usage_from(
                read, written, cached, counts.get("total_tokens"), cache.get("cache_write_tokens")
            )
        if not event.get("choices"):
            return
        choice = event["choices"][0]
        self._read_delta(choice.get("delta") or choice.get("message") or {})
        if reason := choice.get("finish_reason"):
            if reason in ("error", "abort", "insufficient_system_resource", "network_error"):
                raise Failure("server", reason)
            if reason.startswith("content_filter"):
                raise Failure("filtered")
            if "MALFORMED_FUNCTION_CALL" in reason:
                raise Failure("bad_call", "it was malformed")
            if reason == "model_context_window_exceeded":
                raise Failure("context_too_long")
            self.finished = True
            self.truncated |= reason in ("length", "max_tokens", "model_length")

    def read_done(self) -> None:
        """Snowflake sends no finish_reason."""
        self.finished |= bool(self.speech.said_chars or self.calls)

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
        if details := delta.get("reasoning_details"):
            self._details += details
            self.other_chars += sum(len(str(part.get("data") or "" if thought else part)) for part in details)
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
            self.other_chars += len(call.arguments[-1])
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
