"""An answer while it streams in. Each API fills one in from its own events."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

from worker.models.interface import Usage
from worker.models.thinking import Speech

MAX_TEXT_CHARS = 200_000
MAX_ANSWER_CHARS = 2_000_000
"""Text, reasoning and arguments together."""


@dataclass
class DraftCall:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)


class Draft(ABC):
    def __init__(self, speech: Speech) -> None:
        self.speech = speech
        self.calls: list[DraftCall] = []
        self.usage: Usage | None = None
        self.finished = False
        """The server has said that the answer is whole. A stream can end cleanly without that."""
        self.truncated = False
        self.other_chars = 0
        """Characters of arguments and encrypted reasoning."""
        self._events = 0

    @property
    def chars(self) -> int:
        return self.speech.said_chars + self.speech.thought_chars + self.other_chars

    @property
    def overran(self) -> bool:
        return self.speech.said_chars > MAX_TEXT_CHARS or max(self.chars, self._events) > MAX_ANSWER_CHARS

    def take(self, event: dict[str, Any]) -> None:
        self.read(event)
        self._events += 1
        if self.overran:
            self.cut()

    def cut(self) -> None:
        """End it as a token limit would. No call of such an answer runs, so their arguments can go."""
        self.finished = self.truncated = True
        self.calls = [DraftCall(call.id, call.name) for call in self.calls[:1]]

    @abstractmethod
    def read(self, event: dict[str, Any]) -> None: ...

    def read_done(self) -> None:  # noqa: B027
        """The stream has ended in `[DONE]`. That proves nothing for an API with its own closing event."""

    @abstractmethod
    def extra(self) -> dict[str, Any]:
        """What the provider wants back with this answer in later requests."""


def usage_from(
    read: int | None,
    written: int | None,
    cached: int | None,
    total: int | None,
    cache_write: int | None = None,
) -> Usage | None:
    """Servers that do not count send zeros. Gemini bills thinking as output, but only its total has it."""
    if not read and not written:
        return None
    if read and total:
        written = max(written or 0, total - read)
    return Usage(
        input_tokens=read or 0,
        output_tokens=written or 0,
        cached_tokens=cached or 0,
        cache_write_tokens=cache_write or 0,
    )
