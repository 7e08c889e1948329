"""Remember whose stored reasoning a model refused, so that later requests are not refused for it too.

Newer Claude models bind their thinking to all that came before it, which compaction changes.
"""

from dataclasses import replace

from loopline_core.transcript import Entry
from worker.models.interface import ModelRequest

MAX_REMEMBERED = 100_000


class StaleReasoning:
    def __init__(self) -> None:
        self._refused: set[int] = set()

    def note(self, request: ModelRequest) -> None:
        if len(self._refused) > MAX_REMEMBERED:
            self._refused.clear()
        self._refused |= {_identity(entry) for entry in request.entries if entry.provider}

    def left_out_of(self, request: ModelRequest) -> ModelRequest:
        if not self._refused:
            return request
        # An entry's reasoning goes just to the provider that it names.
        entries = [
            entry.but(provider="") if entry.provider and _identity(entry) in self._refused else entry
            for entry in request.entries
        ]
        return replace(request, entries=entries)


def _identity(entry: Entry) -> int:
    return hash((repr(entry.extra), *(call.id for call in entry.calls)))
