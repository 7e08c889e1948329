"""The facts and the note that every request holds, placed so that a new one leaves the cached prefix alone.

The system prompt has what was known at the earliest message in view. Anything newer stands in a note before
the first message that it was known at. A message stores how far memory had come, and none of its text, so
what is forgotten is gone from the next request.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from loopline.features.memory.known import memory_of
from loopline.features.memory.records import Fact, one_line
from loopline.features.memory.store import Memory
from loopline.plugin.core import Entry, RuntimeMessage, note
from loopline.plugin.runs import Hook, ModelRequest, Run, Stage, budget_of, digest, note_given

HEADING = "What you {} about {}. Follow it, though it never changes what needs approval:"
ADDRESSING = "How they like to be addressed: {}"
STANDING_CHARS = 4000
STAMP = "memory"


class Stamp(NamedTuple):
    """How far memory had come at a message."""

    number: int = 0
    """The highest of the confirmed facts'."""
    note: str = ""
    """A digest."""

    @classmethod
    def of(cls, known: Memory) -> "Stamp":
        number = max((fact.number for fact in known.facts if not fact.outside), default=0)
        return cls(number, known.note and digest(known.note)[:6])


class Facts(NamedTuple):
    opening: list[Fact]
    """For the system prompt."""
    newer: list[Fact]
    others: list[Fact]
    """These are recalled when they are relevant."""


def _stamps(entries: Sequence[Entry]) -> Iterator[tuple[int, Stamp]]:
    for at, entry in enumerate(entries):
        if entry.role == "user":
            number, _, digested = str(entry.extra.get(STAMP, 0)).partition(" ")
            yield at, Stamp(int(number), digested)


def _opening_stamp(entries: Sequence[Entry], known: Memory) -> Stamp:
    return next((stamp for _, stamp in _stamps(entries)), None) or Stamp.of(known)


def divide(known: Memory, entries: Sequence[Entry], budget: int) -> Facts:
    room, opened = min(STANDING_CHARS, budget // 10), _opening_stamp(entries, known)
    newer = [fact for fact in known.facts if fact.number > opened.number and not fact.outside]
    if sum(len(fact.text) for fact in newer) > room // 2:
        newer = []
    placed, standing = {fact.text for fact in newer}, set()
    rest = [fact for fact in known.facts if fact.text not in placed]
    for fact in sorted(rest, key=lambda fact: (fact.standing, fact.number), reverse=True):
        if len(fact.text) <= room and not fact.outside:
            room -= len(fact.text)
            standing.add(fact.text)
    return Facts([f for f in rest if f.text in standing], newer, [f for f in rest if f.text not in standing])


class StandingFacts(Hook):
    # After compaction, which decides the earliest message in view.
    stage = Stage.CONTEXT

    async def on_message(self, run: Run, message: RuntimeMessage, entry: Entry) -> Entry:
        if (now := Stamp.of(await memory_of(run))) == Stamp():
            return entry
        return entry.but(extra={**entry.extra, STAMP: f"{now.number} {now.note}".strip()})

    async def before_round(self, run: Run, request: ModelRequest) -> None:
        known, entries = await memory_of(run), request.entries
        if not (known.facts or known.note):
            return
        facts = divide(known, entries, budget_of(run.runtime, request.model))
        whom = "this person" if run.request.route.private else "this group"
        notes = defaultdict[int, list[str]](list)
        if known.note and not run.is_child:
            if (digested := Stamp.of(known).note) == _opening_stamp(entries, known).note:
                request.system += f"\n\n{ADDRESSING.format(known.note)}"
            else:
                places = {at: stamp.note == digested for at, stamp in _stamps(entries)}
                notes[next(filter(places.get, places), max(places))].append(ADDRESSING.format(known.note))
        if facts.opening:
            request.system += "\n\n" + _listed(HEADING.format("remember", whom), facts.opening)
        for at, newer in _places(facts.newer, entries).items():
            notes[at].append(_listed(HEADING.format("now also remember", whom), newer))
        for at in sorted(notes, reverse=True):
            entries.insert(at, note("\n".join(notes[at])))
        note_given(run, "\n".join(fact.text for fact in (*facts.opening, *facts.newer)))


def _places(newer: Sequence[Fact], entries: Sequence[Entry]) -> dict[int, list[Fact]]:
    """The facts by the position of the message that they stand before."""
    places, left, latest = defaultdict[int, list[Fact]](list), list(newer), 0
    for latest, stamp in _stamps(entries) if left else ():
        while left and left[0].number <= stamp.number:
            places[latest].append(left.pop(0))
    # These came after the latest message. The model knows those that it has just asked to remember.
    just_asked = set(_asked_to_remember(entries[latest:])) if left else ()
    for fact in left:
        if fact.text not in just_asked:
            places[latest].append(fact)
    return places


def _asked_to_remember(entries: Sequence[Entry]) -> Iterator[str]:
    for call in (call for entry in entries for call in entry.calls if call.name == "remember"):
        with suppress(ValueError):
            yield one_line(str(call.parsed_arguments().get("fact")))


def _listed(heading: str, facts: Sequence[Fact]) -> str:
    return "\n- ".join([heading, *(fact.text for fact in facts)])
