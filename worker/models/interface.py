"""What the worker asks of a model, whoever serves it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

from loopline_core.records import Record
from loopline_core.transcript import Entry


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Mapping[str, Any]

    @cached_property
    def size(self) -> int:
        """About how many characters it adds to a request."""
        return len(repr(self))


@dataclass
class ModelRequest:
    """Hooks may edit it before it is sent; that changes nothing stored."""

    system: str
    entries: list[Entry]
    tools: Sequence[ToolSpec] = ()
    model: str | None = None
    """A name from the settings; None is the planner's."""
    images: dict[str, tuple[str, bytes]] = field(default_factory=dict)
    """Media type and bytes by blob id. An entry's image that is missing here is sent as a note."""
    can_wait: bool = False
    """Its run will try again later, so a silent server is not asked twice in the run's working time."""
    conversation: str = ""
    """The same for requests that extend one another, so that a provider can send them to one cache."""


@dataclass(frozen=True)
class Timings:
    first_backoff: float = 0.5
    """Seconds before the earliest retry. Each later one waits twice as long."""
    usage_wait: float = 5
    """Seconds that a finished answer waits for its token counts, which may never come."""


class Usage(Record):
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    """The part of the input that was read from the provider's cache."""
    cache_write_tokens: int = 0
    """The part of the input that was written to it, if the provider charges for that."""
    estimated: bool = False
    """The provider reported nothing."""


@dataclass(frozen=True)
class ModelReply:
    entry: Entry
    """Its calls have distinct ids, and its text holds no thinking."""
    truncated: bool = False
    """The token limit cut it short."""
    usage: Usage = field(default_factory=Usage)
    model: str = ""
    """The name of the model that answered, which may be a fallback."""
    discarded: tuple[Usage, ...] = ()
    """The usage of earlier attempts whose answers were not used. They are billed too."""
    tools_in_text: bool = False
    """The tools were described in the prompt, and calls were read out of the text."""

    @property
    def billed(self) -> Usage:
        if not self.discarded:
            return self.usage
        counts = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens")
        usages = (self.usage, *self.discarded)
        return self.usage.but(**{name: sum(getattr(used, name) for used in usages) for name in counts})


class ModelError(Exception):
    """Retries and fallbacks are used up. The text names the cause and is fit for the chat."""

    def __init__(
        self,
        text: str,
        kind: Literal["context_too_long", "image_refused", "other"] = "other",
        model: str = "",
        *,
        passing: bool = False,
        unexplained: bool = False,
    ) -> None:
        super().__init__(text)
        self.kind = kind
        self.model = model
        """The name of the model that failed with `kind`, which may be a fallback."""
        self.passing = passing
        """An outage or a rate limit: nothing was wrong with the request."""
        self.unexplained = unexplained
        """A model refused the request in words that we do not know. Its length may be the cause."""


Listener = Callable[[Literal["delta", "thinking_delta", "restart"], str], None]
"""Hears text as it streams. `restart` voids all so far: a retry or a fallback begins."""


class Model(Protocol):
    async def complete(self, request: ModelRequest, listener: Listener | None = None) -> ModelReply: ...

    def context_chars(self, model: str | None) -> int:
        """How many characters a request to this model may hold."""

    async def close(self) -> None: ...
