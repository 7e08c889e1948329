"""Judging a run from the outside: what people sent, pressed and saw, and the ledger that the tools wrote."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from bot.channel import RESEND_MARK
from tests.system.chaos.model import AGAIN, JOB, PADDING, PIECE

BROKEN = (
    "lost",
    "doubled",
    "unanswered",
    "incomplete replies",
    "replies out of order",
    "repeated effects",
    "unapproved effects",
    "misreported effects",
    "unmarked repeats",
)
MARKED_REPEATS = "marked repeats"


class Said(NamedTuple):
    name: str
    sender: str
    task: str
    at: float = 0


class Seen(NamedTuple):
    text: str
    """As it first appeared."""
    card: str = ""
    """The id in its buttons."""
    at: float = 0


class Pressed(NamedTuple):
    job: str
    sender: str
    requester: str
    """Whom the card names. A run can take up what another person's failed run left open."""
    label: str
    at: float


class Effect(NamedTuple):
    tool: str
    job: str
    at: float
    amount: int | None = None


@dataclass
class Story:
    """One chat, as its people know it."""

    said: list = field(default_factory=list)
    seen: list = field(default_factory=list)
    pressed: list = field(default_factory=list)
    arrived: dict = field(default_factory=dict)
    """For each message, a time after which no other could overtake it on the way to the store."""
    met_silence: list = field(default_factory=list)
    """The messages that had no words in reply when their sender tired of waiting."""


def names_in(seen):
    """What the answers name, in order. A copy of an answer adds nothing."""
    pieces = {piece[:2]: piece[3] for message in seen for piece in PIECE.findall(message.text)}
    return [name for names in pieces.values() for name in names.split()]


def is_failure(message):
    """Whether these are Loopline's own words on why a run stopped."""
    return not (JOB.search(message.text) or PIECE.search(message.text) or PADDING in message.text)


def outstanding(said, seen):
    """The messages that no answer has named, or whose call's outcome none has."""
    names = names_in(seen)
    reported = {name.partition("=")[0] for name in names if "=" in name}
    return [
        each for each in said if each.name not in names or (each.task != "chat" and each.name not in reported)
    ]


def check(stories, ledger):
    """The cases found of each kind. Those under `BROKEN` break a promise."""
    found = {kind: [] for kind in (*BROKEN, MARKED_REPEATS)}
    for story in stories:
        for kind, case in (*_check_messages(story), *_check_replies(story)):
            found[kind].append(case)
    for kind, case in _check_effects(stories, ledger):
        found[kind].append(case)
    return found


def _check_messages(story):
    names = names_in(story.seen)
    yield from (("lost", each.name) for each in outstanding(story.said, story.seen))
    yield from (("unanswered", name) for name in story.met_silence)
    yield from (("doubled", name) for name, times in Counter(names).items() if times > 1)


def _check_replies(story):
    marks, pieces = defaultdict(list), {}
    for message in story.seen:
        held = PIECE.findall(message.text)
        pieces |= {(answer, int(number)): int(total) for answer, number, total, _ in held}
        if identity := message.card or (held and "{} piece {}".format(*held[0])):
            marks[identity].append(RESEND_MARK in message.text)
    for identity, copies in marks.items():
        unmarked = max(copies.count(False) - 1, 0)
        yield from [("unmarked repeats", identity)] * unmarked
        yield from [(MARKED_REPEATS, identity)] * (len(copies) - 1 - unmarked)
    for answer, total in {answer: total for (answer, _), total in pieces.items()}.items():
        if any((answer, number) not in pieces for number in range(1, total + 1)):
            yield "incomplete replies", answer
    places = {piece: place for place, piece in enumerate(pieces)}
    for (answer, number), place in places.items():
        if places.get((answer, number - 1), place - 1) != place - 1:
            yield "replies out of order", f"{answer} piece {number}"


def _check_effects(stories, ledger):
    requests = {each.name: each for story in stories for each in story.said}
    presses, times = defaultdict(list), Counter(effect.job for effect in ledger)
    for press in (press for story in stories for press in story.pressed):
        presses[press.job].append(press)
    yield from (("repeated effects", job) for job, count in times.items() if count > 1)
    for effect in ledger:
        request = requests.get(effect.job.removesuffix(AGAIN))
        asked_for = request is not None and request.task == effect.tool
        needs_approval = effect.tool == "restart" or effect.job.endswith(AGAIN) or effect.job in presses
        approved = any(
            (press.sender, press.label) == (press.requester, "Approve") and press.at <= effect.at
            for press in presses.get(effect.job, ())
        )
        # A refund's votes are counted by `quorum_checker`.
        if not asked_for or (needs_approval and not approved and effect.tool != "refund"):
            yield "unapproved effects", effect.job
    for name in (name for story in stories for name in names_in(story.seen)):
        job, _, outcome = name.partition("=")
        is_effect = outcome and requests[job.removesuffix(AGAIN)].task != "look"
        if is_effect and outcome == ("undone" if job in times else "done"):
            yield "misreported effects", name
