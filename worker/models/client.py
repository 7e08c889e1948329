"""One configured model: a request in, a whole reply or a `Failure` out."""

import json
from collections.abc import Set
from urllib.parse import urlsplit

import structlog
from pydantic_core import from_json

from loopline_core.records import new_id, well_formed
from loopline_core.settings.models import NamedModel
from loopline_core.transcript import Entry, ToolCall
from worker.model import Listener, ModelReply, ModelRequest, Usage
from worker.models import chat, responses, text_tools
from worker.models.draft import Draft, DraftCall
from worker.models.failures import WORDING, Failure
from worker.models.quirks import Quirk, known_for, revealed_by
from worker.models.transport import Transport
from worker.models.turns import wire_name

log = structlog.get_logger()

CHARS_PER_TOKEN = 4
LONGEST_DETAIL = 200


class Client:
    def __init__(self, name: str, named: NamedModel) -> None:
        assert named.base_url and named.timeout
        self.name = name
        self.named = named
        self._key = named.api_key.get_secret_value() if named.api_key else ""
        self._host = urlsplit(named.base_url).netloc
        # A gateway serves many providers from one host, so the model is part of who made an answer.
        self._provider = f"{named.api} {self._host} {named.model}"
        self._quirks = known_for(named.base_url)
        self._transport = Transport(named.base_url, self._key, named.timeout)

    async def ask(self, request: ModelRequest, listener: Listener) -> ModelReply:
        quirks = self._quirks
        while True:
            try:
                draft = await self._stream(request, listener, quirks)
                break
            except Failure as failure:
                if not (revealed := revealed_by(failure) - quirks):
                    raise
                quirks |= revealed
        if learned := quirks - self._quirks - {Quirk.STALE_REASONING}:
            log.info("model_quirks_learned", model=self.name, quirks=sorted(quirk.name for quirk in learned))
            self._quirks |= learned
        return self._reply(request, draft)

    async def _stream(self, request: ModelRequest, listener: Listener, quirks: Set[Quirk]) -> Draft:
        named = self.named
        if not named.native_tools:
            listener = text_tools.WordsOnly(listener) if request.tools else listener
            request = text_tools.as_text(request)
        api = responses if named.api == "responses" else chat
        as_stranger = Quirk.STALE_REASONING in quirks or Quirk.NO_REASONING_BACK in quirks
        body = api.body(request, named, "a stranger" if as_stranger else self._provider, quirks)
        if named.temperature is not None and Quirk.NO_TEMPERATURE not in quirks:
            body["temperature"] = named.temperature
        draft: Draft = api.Answer(listener)
        await self._transport.stream(api.PATH, body | named.extra_body, draft, bool(request.images))
        return draft

    def _reply(self, request: ModelRequest, draft: Draft) -> ModelReply:
        text, extra, drafted = draft.speech.finish(), draft.extra(), draft.calls
        if request.tools and not self.named.native_tools and not drafted:
            text, drafted = text_tools.parse(text)
        calls = _finished(drafted, request)
        if extra:
            extra = json.loads(well_formed(json.dumps(extra, ensure_ascii=False)))
        provider = self._provider if extra or calls else ""
        entry = Entry(role="assistant", text=text, calls=calls, provider=provider, extra=extra)
        usage = draft.usage or _estimated(request, entry, draft.speech.thought_chars)
        # vLLM can report a call that the limit cut off as a finished one.
        spent = bool(draft.usage and self.named.max_tokens and usage.output_tokens >= self.named.max_tokens)
        cut_off = bool(calls) and (spent or _ends_early(calls[-1].arguments))
        return ModelReply(entry, draft.truncated or cut_off, usage)

    def explain(self, failure: Failure) -> str:
        detail = failure.detail.replace(self._key, "[secret]") if len(self._key) >= 8 else failure.detail
        detail = well_formed(" ".join(detail.split())[:LONGEST_DETAIL].rstrip("."))
        return WORDING[failure.cause].format(
            host=self._host,
            model=self.name,
            detail=f" ({detail})" if detail else "",
            key_setting=self.named.api_key_env or "OPENAI_API_KEY, or the model's api_key",
        )

    async def close(self) -> None:
        await self._transport.close()


def _finished(drafted: list[DraftCall], request: ModelRequest) -> tuple[ToolCall, ...]:
    real_names = {wire_name(tool.name): tool.name for tool in request.tools} if drafted else {}
    calls: dict[str, ToolCall] = {}
    for call in drafted:
        arguments = "".join(call.arguments)
        if call.name or arguments:
            call_id = call.id if call.id and call.id not in calls else f"call_{new_id()}"
            name = real_names.get(call.name, call.name)
            calls[call_id] = ToolCall(id=call_id, name=name, arguments=arguments or "{}", extra=call.extra)
    return tuple(calls.values())


def _ends_early(arguments: str) -> bool:
    try:
        from_json(arguments.strip() or "{}")
    except ValueError as error:
        return str(error).startswith("EOF")
    return False


def _estimated(request: ModelRequest, answer: Entry, thought_chars: int) -> Usage:
    return Usage(
        input_tokens=chars_in(request) // CHARS_PER_TOKEN + 1,
        output_tokens=(_chars_of(answer) + thought_chars) // CHARS_PER_TOKEN + 1,
        estimated=True,
    )


def chars_in(request: ModelRequest) -> int:
    tools = sum(len(tool.name) + len(tool.description) + len(str(tool.parameters)) for tool in request.tools)
    return len(request.system) + tools + sum(map(_chars_of, request.entries))


def _chars_of(entry: Entry) -> int:
    return len(entry.text) + len(entry.context) + sum(len(call.name + call.arguments) for call in entry.calls)
