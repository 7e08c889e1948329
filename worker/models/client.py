"""One configured model: a request in, a whole reply or a `Failure` out."""

from collections.abc import Callable
from dataclasses import replace
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

import structlog

from loopline_core.containers import container_advice
from loopline_core.records import well_formed
from loopline_core.settings.models import LOCAL, NamedModel, endpoint, is_openai
from loopline_core.transcript import Entry
from worker.models import chat, messages, probe, responses, text_tools
from worker.models.attempts import Attempts
from worker.models.chat_answer import ChatAnswer
from worker.models.draft import Draft
from worker.models.failures import WORDING, Failure
from worker.models.interface import Listener, ModelReply, ModelRequest, Timings, Usage
from worker.models.markup import WordsOnly
from worker.models.messages_answer import MessagesAnswer
from worker.models.offers import Offers
from worker.models.quirks import Quirk, known_for
from worker.models.replies import Markup, reply_from
from worker.models.stale import StaleReasoning
from worker.models.transport import Transport, encoded

log = structlog.get_logger()

MAX_DETAIL_CHARS = 200
APIS: dict[str, tuple[ModuleType, Callable[[Listener], Draft]]] = {
    "chat": (chat, ChatAnswer),
    "responses": (responses, responses.Answer),
    "anthropic": (messages, MessagesAnswer),
}
"""Each API's module, with its `PATH` and `body`, and the reader of its answers."""


class ModelClient:
    def __init__(self, name: str, named: NamedModel, timings: Timings) -> None:
        assert named.base_url and named.timeout
        self.name = name
        self.named = named
        self._url = named.base_url
        self._key = named.api_key.get_secret_value() if named.api_key else ""
        self._host = urlsplit(self._url).netloc
        self.transport = Transport(self._url, self._key, named.timeout, timings.usage_wait, named.api)
        self._offers = Offers()
        self._stale = StaleReasoning()
        self._quirks = known_for(self._url) | ({Quirk.TEXT_TOOLS} if named.native_tools is False else set())
        ruled_out = {Quirk.TEXT_TOOLS: named.native_tools, Quirk.RESPONSES_API: named.api != "chat"}
        self._ruled_out = frozenset(quirk for quirk, is_out in ruled_out.items() if is_out)
        self._calls_natively = bool(named.native_tools) or is_openai(self._url) or named.api == "anthropic"
        self._probed = False

    async def ask(self, request: ModelRequest, listener: Listener) -> ModelReply:
        attempts = Attempts(self._stale.left_out_of(request), self._quirks, self._ruled_out)
        while True:
            try:
                reply = await self._attempt(attempts, listener)
            except Failure as failure:
                switched = self._switch_to_text_tools(attempts, failure)
                if not (switched or attempts.adjust(failure, self._offers)):
                    raise
                listener("restart", "")
            else:
                self._remember(attempts)
                in_text = Quirk.TEXT_TOOLS in attempts.quirks
                return replace(reply, discarded=tuple(attempts.discarded), tools_in_text=in_text)

    def _switch_to_text_tools(self, attempts: Attempts, failure: Failure) -> bool:
        """A server with no tool parser leaves calls in the text. A model with native calls only quotes."""
        repeated = isinstance(failure, Markup) and failure.is_a_call and attempts.corrections > 0
        return repeated and not self._calls_natively and attempts.adopt({Quirk.TEXT_TOOLS})

    def _remember(self, attempts: Attempts) -> None:
        if Quirk.STALE_REASONING in attempts.quirks:
            self._stale.note(attempts.request)
        temporary = {Quirk.STALE_REASONING, Quirk.NO_THINKING}
        temporary |= {Quirk.TEXT_TOOLS} if self._calls_natively else set()
        if learned := attempts.quirks - self._quirks - temporary:
            log.info("model_quirks_learned", model=self.name, quirks=sorted(quirk.name for quirk in learned))
            self._quirks |= learned
        if attempts.forms:
            forms = {name: form.name.lower() for name, form in attempts.forms.items()}
            log.warning("model_refused_tools", model=self.name, tools=forms)
            self._offers.keep(attempts.request, attempts.forms)

    async def _attempt(self, attempts: Attempts, listener: Listener) -> ModelReply:
        request, quirks = self._offers.fitted(attempts.request, attempts.forms), attempts.quirks
        in_text = Quirk.TEXT_TOOLS in quirks
        preview = WordsOnly(listener, text_tools.OPENERS if in_text else ())
        draft = await self._stream(request, quirks, preview, self.named)
        self._calls_natively |= bool(draft.calls)
        try:
            if request.tools and not in_text and draft.usage:
                await self._check_tools_arrive(attempts, draft.usage)
            provider, max_tokens = self._provider(quirks), self.named.max_tokens
            reply = reply_from(draft, request, provider, in_text=in_text, max_tokens=max_tokens)
        except Failure:
            attempts.discarded += filter(None, [draft.usage])
            raise
        preview.finish(reply.entry.text)
        return reply

    async def _check_tools_arrive(self, attempts: Attempts, usage: Usage) -> None:
        if self._probed or self._calls_natively or not probe.in_doubt(attempts.request, usage):
            return
        brief = self.named.model_copy(update={"max_tokens": probe.MAX_TOKENS})
        try:
            draft = await self._stream(probe.request(), attempts.quirks, lambda kind, text: None, brief)
        except Failure as failure:
            self._probed = not failure.passing
            return
        attempts.discarded += filter(None, [draft.usage])
        if draft.usage and not draft.calls and probe.was_dropped(draft.usage):
            raise Failure("no_tools")
        self._probed = True

    def _api(self, quirks: frozenset[Quirk]) -> str:
        return "responses" if Quirk.RESPONSES_API in quirks else self.named.api or "chat"

    def _provider(self, quirks: frozenset[Quirk]) -> str:
        """A gateway serves many providers from one host, so the name includes the model."""
        return f"{self._api(quirks)} {self._host} {self.named.model}"

    async def _stream(
        self, request: ModelRequest, quirks: frozenset[Quirk], listener: Listener, named: NamedModel
    ) -> Draft:
        if Quirk.TEXT_TOOLS in quirks:
            request = text_tools.as_text(request)
        if Quirk.NO_SYSTEM_ROLE in quirks:
            opening = Entry(role="user", text=request.system)
            request = replace(request, system="", entries=[opening, *request.entries])
        api, reader = APIS[self._api(quirks)]
        drop_reasoning = Quirk.STALE_REASONING in quirks or Quirk.NO_REASONING_BACK in quirks
        # Reasoning is sent back only to the provider that wrote it, and this name matches none.
        provider = "nobody" if drop_reasoning else self._provider(quirks)
        body = encoded(api.body(request, named, provider, quirks) | self._tuning(quirks))
        draft = reader(listener)
        await self.transport.stream(endpoint(self._url, api.PATH), body, draft, bool(request.images))
        return draft

    def _tuning(self, quirks: frozenset[Quirk]) -> dict[str, Any]:
        fields: dict[str, Any] = dict(self.named.extra_body)
        if self.named.temperature is not None and Quirk.NO_TEMPERATURE not in quirks:
            fields.setdefault("temperature", self.named.temperature)
        if Quirk.NO_THINKING in quirks:
            fields.pop("thinking", None)
        if Quirk.NO_REASONING in quirks:
            fields["reasoning_effort"] = "none"
        if self._api(quirks) == "responses" and "reasoning_effort" in fields:
            fields.setdefault("reasoning", {"effort": fields.pop("reasoning_effort")})
        return fields

    def explain(self, failure: Failure) -> str:
        detail = failure.detail.replace(self._key, "[secret]") if len(self._key) >= 8 else failure.detail
        detail = well_formed(" ".join(detail.split())[:MAX_DETAIL_CHARS].rstrip("."))
        variable = "ANTHROPIC_API_KEY" if self.named.api == "anthropic" else "OPENAI_API_KEY"
        words = WORDING[failure.cause].format(
            host=self._host,
            model=self.name,
            detail=f" ({detail})" if detail else "",
            key_setting=self.named.api_key_env or f"{variable}, or the model's api_key",
        )
        # The local model's server runs beside the worker, where localhost is right.
        is_unreachable = failure.cause == "unreachable" and self.name != LOCAL
        return words + container_advice(self.named.base_url or "") if is_unreachable else words
