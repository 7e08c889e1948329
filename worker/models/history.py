"""A transcript in an API's own spelling. The settled part of a long one is not spelled anew each round."""

import weakref
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from loopline_core.transcript import Entry
from worker.model import ModelRequest
from worker.models.turns import UserTurn, turns_of

Spell = Callable[[list[UserTurn | Entry]], list[dict[str, Any]]]
"""Turns to an API's messages, which nobody may change afterwards."""

# Hooks edit the latest entries for one request, so those are never taken as settled.
UNSETTLED_ENTRIES = 40


class _Settled(NamedTuple):
    way: tuple[Spell, str]
    later_entries: list[Entry]
    messages: list[dict[str, Any]]


# By the id of a transcript's oldest entry, and gone with it: the worker's transcript cache sets the bounds.
_settled: dict[int, _Settled] = {}


def spelled(request: ModelRequest, provider: str, spell: Spell) -> list[dict[str, Any]]:
    entries = request.entries
    if len(entries) < 2 * UNSETTLED_ENTRIES or request.images:
        return spell(turns_of(request, provider))

    def between(start: int, end: int) -> list[dict[str, Any]]:
        return spell(turns_of(replace(request, entries=entries[start:end]), provider))

    key, start, messages = id(entries[0]), 0, []
    if (known := _settled.get(key)) and known.way == (spell, provider):
        count = len(known.later_entries) + 1
        # Lists compare by identity before equality, so this is quick while the entries are the same objects.
        if _is_seam(entries, count) and entries[1:count] == known.later_entries:
            start, messages = count, known.messages
    seams = (at for at in range(len(entries) - UNSETTLED_ENTRIES, start, -1) if _is_seam(entries, at))
    if end := next(seams, 0):
        start, messages = end, messages + between(start, end)
        if key not in _settled:
            weakref.finalize(entries[0], _settled.pop, key)
        _settled[key] = _Settled((spell, provider), entries[1:start], messages)
    return messages + between(start, len(entries))


def _is_seam(entries: list[Entry], at: int) -> bool:
    """Whether an answer ends and a person speaks here, so that no turn is merged across it."""
    if at >= len(entries):
        return False
    answer, words = entries[at - 1], entries[at]
    answered = answer.role == "assistant" and not answer.calls and bool(answer.text.strip())
    return answered and words.role == "user" and bool(words.text)
