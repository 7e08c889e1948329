"""An answer while it streams in. Each API fills one in from its own events."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

from worker.model import Usage
from worker.models.thinking import Speech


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
        self.truncated = False

    @abstractmethod
    def read(self, event: dict[str, Any]) -> None: ...

    @abstractmethod
    def extra(self) -> dict[str, Any]:
        """What the provider wants back with this answer in later requests."""


def usage_from(read: int | None, written: int | None, cached: int | None) -> Usage | None:
    """Servers that do not count send zeros."""
    if not read and not written:
        return None
    return Usage(input_tokens=read or 0, output_tokens=written or 0, cached_tokens=cached or 0)
