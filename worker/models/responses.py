"""The Responses API. Nothing is stored at the provider, so we keep its encrypted reasoning and resend it."""

from collections.abc import Set
from typing import Any

from loopline_core.settings.models import NamedModel
from loopline_core.transcript import Entry
from worker.models.draft import Draft, DraftCall, usage_from
from worker.models.failures import Failure
from worker.models.interface import Listener, ModelRequest
from worker.models.quirks import Quirk
from worker.models.thinking import Speech
from worker.models.turns import UserTurn, cache_routing, turns_of, wire_call, wire_tool

PATH = "/responses"


def body(request: ModelRequest, named: NamedModel, provider: str, quirks: Set[Quirk]) -> dict[str, Any]:
    items = [item for turn in turns_of(request, provider) for item in _items(turn)]
    fields: dict[str, Any] = {"model": named.model, "input": items, "stream": True, "store": False}
    if request.system:
        fields["instructions"] = request.system
    if Quirk.NO_ENCRYPTED_REASONING not in quirks:
        fields["include"] = ["reasoning.encrypted_content"]
    if named.max_tokens:
        fields["max_output_tokens"] = named.max_tokens
    if request.tools:
        # With this API's default of strict, every optional argument becomes required.
        fields["tools"] = [{"type": "function", **wire_tool(tool), "strict": False} for tool in request.tools]
    return fields | cache_routing(request, named)


def _items(turn: UserTurn | Entry) -> list[dict[str, Any]]:
    if isinstance(turn, UserTurn):
        return [{"role": "user", "content": _parts(turn) if turn.images else turn.text}]
    if turn.role == "tool":
        return [{"type": "function_call_output", "call_id": turn.call_id, "output": turn.text}]
    items = _reasoning_in(turn.extra)
    if turn.text:
        phase = {"phase": turn.extra["phase"]} if "phase" in turn.extra else {}
        items.append({"role": "assistant", "content": turn.text, **phase})
    for call in turn.calls:
        items += _reasoning_in(call.extra)
        items.append({"type": "function_call", "call_id": call.id, **wire_call(call)})
    return items


def _reasoning_in(extra: dict[str, Any]) -> list[dict[str, Any]]:
    return list(extra.get("reasoning", ()))


def _parts(turn: UserTurn) -> list[dict[str, Any]]:
    images = [{"type": "input_image", "image_url": url} for url in turn.images]
    return [*images, {"type": "input_text", "text": turn.text}] if turn.text else images


class Answer(Draft):
    """Each reasoning item is kept with the item that followed it, because it must go back in that place."""

    def __init__(self, listener: Listener) -> None:
        # This API has items for thinking, so a closing tag in its text is text.
        super().__init__(Speech(listener, may_close_alone=False))
        self._extra: dict[str, Any] = {}
        self._reasoning: list[dict[str, Any]] = []
        self._items_done = 0
        self._text_streamed = self._arguments_streamed = False
        self._open_call: dict[str, Any] | None = None

    def read(self, event: dict[str, Any]) -> None:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._text_streamed = True
                self.speech.say(event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self.speech.think(event["delta"])
            case "response.function_call_arguments.delta":
                self.other_chars += len(event["delta"])
                self._arguments_streamed = True
            case "response.output_item.added" if event["item"]["type"] == "function_call":
                self._open_call = event["item"]
            case "response.output_item.added" if event["item"]["type"] == "message":
                self.speech.say("\n\n")
            case "response.output_item.done":
                self._read_item(event["item"])
            case "response.completed" | "response.incomplete":
                self._finish(event["response"])
            case None if event.get("status") in ("completed", "incomplete"):
                self._finish(event)

    def cut(self) -> None:
        if self._open_call:
            self._read_item(self._open_call)
        super().cut()

    def _read_item(self, item: dict[str, Any]) -> None:
        self._items_done += 1
        if item["type"] == "reasoning" and item.get("encrypted_content"):
            self.other_chars += len(item["encrypted_content"])
            kept = ("type", "id", "summary", "encrypted_content")
            self._reasoning.append({"summary": []} | {name: item[name] for name in kept if item.get(name)})
        elif item["type"] == "function_call":
            call = DraftCall(item.get("call_id") or "", item["name"], [item.get("arguments") or ""])
            self.other_chars += 0 if self._arguments_streamed else len(call.arguments[0])
            self._attach_reasoning(call.extra)
            self.calls.append(call)
            self._open_call = None
        elif item["type"] == "message":
            if not self._text_streamed:
                self.speech.say(
                    "".join(part.get("text") or part.get("refusal", "") for part in item["content"])
                )
            self._attach_reasoning(self._extra)
            if item.get("phase"):
                self._extra["phase"] = item["phase"]

    def _attach_reasoning(self, extra: dict[str, Any]) -> None:
        if self._reasoning:
            extra.setdefault("reasoning", []).extend(self._reasoning)
            self._reasoning = []

    def _finish(self, response: dict[str, Any]) -> None:
        if (response.get("incomplete_details") or {}).get("reason") == "content_filter":
            raise Failure("filtered")
        for item in (response.get("output") or ())[self._items_done :]:
            self._read_item(item)
        self.truncated = response.get("status") == "incomplete" or self._open_call is not None
        if self._open_call:
            self._read_item(self._open_call)
        counts = response.get("usage") or {}
        cache = counts.get("input_tokens_details") or {}
        read, written = counts.get("input_tokens"), counts.get("output_tokens")
        self.usage = usage_from(
            read,
            written,
            cache.get("cached_tokens"),
            counts.get("total_tokens"),
            cache.get("cache_write_tokens"),
        )
        self.finished = True

    def extra(self) -> dict[str, Any]:
        return self._extra
