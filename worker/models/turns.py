"""Convert a transcript to the alternating turns that every provider accepts, for any API."""

import base64
import hashlib
import json
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from pydantic_core import from_json

from loopline_core.settings.models import NamedModel, is_openai
from loopline_core.transcript import Entry, ToolCall
from worker.models.interface import ModelRequest, ToolSpec

MISSING_IMAGE = "[An image was here. It is no longer available.]"
NO_OUTPUT = "(no output)"
OPENING = "[Note from Loopline: the conversation goes on from here.]"
MAX_NAME_CHARS = 64
MAX_ID_CHARS = 40


@dataclass(slots=True)
class UserTurn:
    text: str
    images: tuple[str, ...] = ()
    """Data URLs."""


def turns_of(request: ModelRequest, provider: str) -> list[UserTurn | Entry]:
    """Users' entries and notes become `UserTurn`s. The other entries lose other providers' fields."""
    turns: list[UserTurn | Entry] = []
    new_ids: dict[str, str] = {}
    for entry in request.entries:
        if entry.role == "assistant":
            _add_answer(turns, _portable(entry, provider, new_ids) if entry.calls or entry.extra else entry)
        elif entry.role == "tool":
            if entry.call_id in new_ids or not entry.text:
                entry = entry.but(
                    call_id=new_ids.get(entry.call_id, entry.call_id), text=entry.text or NO_OUTPUT
                )
            # A tool's images follow in a user's turn, which must not come between a round's results.
            turns.insert(len(turns) - bool(turns and isinstance(turns[-1], UserTurn)), entry)
            if entry.images:
                _add_user(turns, _with_images("[Images from the tool's result.]", entry, request))
        elif entry.images:
            _add_user(turns, _with_images(_words(entry), entry, request))
        elif words := _words(entry):
            _add_user(turns, UserTurn(words))
    if not turns or not isinstance(turns[0], UserTurn):
        turns.insert(0, UserTurn(OPENING))
    return turns


def _words(entry: Entry) -> str:
    if entry.role == "note":
        return f"[Note from Loopline: {entry.text}]"
    words = f"{entry.speaker}: {entry.text}" if entry.speaker else entry.text
    if not entry.context:
        return words
    return f"{enclosed('context', entry.context)}\n\n{words}".rstrip()


def enclosed(tag: str, text: str, attributes: str = "") -> str:
    """Quoted text cannot close the tag early and pass what follows off as the person's own words."""
    text = re.sub(rf"</(?=\s*{tag})", r"<\\/", text, flags=re.IGNORECASE) if "</" in text else text
    return f"<{tag}{attributes}>\n{text}\n</{tag}>"


def _with_images(words: str, entry: Entry, request: ModelRequest) -> UserTurn:
    found = [request.images[blob_id] for blob_id in entry.images if blob_id in request.images]
    urls = tuple(f"data:{media_type};base64,{base64.b64encode(data).decode()}" for media_type, data in found)
    return UserTurn(_paragraphs(MISSING_IMAGE if len(found) < len(entry.images) else "", words), urls)


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _add_user(turns: list[UserTurn | Entry], turn: UserTurn) -> None:
    if turns and isinstance(before := turns[-1], UserTurn):
        turns[-1] = UserTurn(_paragraphs(before.text, turn.text), before.images + turn.images)
    else:
        turns.append(turn)


def _add_answer(turns: list[UserTurn | Entry], entry: Entry) -> None:
    if not entry.calls and not entry.text.strip():
        return
    before = turns[-1] if turns else None
    if before is None or isinstance(before, UserTurn) or before.role == "tool":
        turns.append(entry)
    else:
        turns[-1] = entry.but(text=_paragraphs(before.text, entry.text))


def _portable(entry: Entry, provider: str, new_ids: dict[str, str]) -> Entry:
    if entry.provider == provider:
        return entry
    calls = []
    for call in entry.calls:
        # A provider accepts any id that it made, but not always another provider's.
        if (call_id := _fitted(call.id, MAX_ID_CHARS)) != call.id:
            new_ids[call.id] = call_id
        calls.append(call.but(id=call_id, extra={}))
    return entry.but(calls=tuple(calls), extra={})


def _fitted(word: str, longest: int) -> str:
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", word)
    if plain == word and 0 < len(word) <= longest:
        return word
    return f"{plain[: longest - 9]}_{zlib.crc32(word.encode()):08x}"


@lru_cache(1024)
def wire_name(name: str) -> str:
    """A tool's name within what providers allow. A model can also have called one that never existed."""
    return _fitted(name, MAX_NAME_CHARS)


def wire_tool(tool: ToolSpec) -> dict[str, object]:
    return {
        "name": wire_name(tool.name),
        "description": tool.description,
        "parameters": dict(tool.parameters),
    }


def wire_call(call: ToolCall) -> dict[str, str]:
    return {"name": wire_name(call.name), "arguments": wire_arguments(call)}


def wire_arguments(call: ToolCall) -> str:
    """Servers parse the arguments of earlier calls too, and refuse the request if one is broken."""
    with suppress(ValueError):
        if isinstance(from_json(call.arguments, allow_inf_nan=False), dict):
            return call.arguments
    return json.dumps({"invalid_json": call.arguments} if call.arguments.strip() else {})


def cache_routing(request: ModelRequest, named: NamedModel) -> dict[str, str]:
    """OpenAI picks a machine by a prompt's opening, which all chats share, and by this key.

    Other servers may refuse the field. It is a digest, because a conversation's id names its chat.
    """
    if not (request.conversation and is_openai(named.base_url)):
        return {}
    return {"prompt_cache_key": hashlib.sha256(request.conversation.encode()).hexdigest()[:32]}


def in_stable_order(request: ModelRequest) -> list[ToolSpec]:
    """Tools are part of the prefix that providers cache, and may be registered in any order."""
    return sorted(request.tools, key=lambda tool: tool.name)
