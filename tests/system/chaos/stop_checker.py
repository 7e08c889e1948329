"""Judging `/stop`, by what its chat shows, the ledger and the audit trail."""

import re
from collections import Counter
from dataclasses import dataclass, field

from bot.intake.intake import SENT_BEFORE_STOP
from tests.system.chaos.model import JOB

BROKEN = (
    "unconfirmed stops",
    "effects after a stop",
    "repeated steps of a chore",
    "stopped runs that did not end in words",
    "unanswered after a stop",
)
UNDER_WAY = "effects that were stored as started before their stop was confirmed, and began after it"
CONFIRMED = re.compile(r"^(Stopped|Nothing is running)\.$", re.MULTILINE)


@dataclass
class Chore:
    job: str
    seen: list = field(default_factory=list)
    confirmed_at: float | None = None

    def shows(self, words):
        return any(words in text for text in self.seen)

    @property
    def has_carried_on(self):
        return self.shows(f"Carried on after {self.job}.")


def is_step(effect):
    return effect.job.startswith("chore")


def has_ended_in_words(chore, steps=()):
    """A run that was stopped must list the steps that it had taken."""
    if chore.shows("Stopped."):
        return chore.shows("Finished ") or all(chore.shows(f'job="{step.job}"') for step in steps)
    return chore.shows("Finished ") or (chore.shows(SENT_BEFORE_STOP) and not steps)


def check_stops(chores, ledger, trail_rows):
    found = {kind: [] for kind in (*BROKEN, UNDER_WAY)}
    calls = (row for row in trail_rows if row["kind"] == "call")
    started = {JOB.search(row["arguments"])[1]: row["at_ms"] / 1000 for row in calls}
    for chore in chores:
        steps = [effect for effect in ledger if effect.job.startswith(f"{chore.job}step")]
        for kind, case in _check(chore, steps, started):
            found[kind].append(case)
    return found


def _check(chore, steps, started):
    times = Counter(step.job for step in steps)
    yield from (("repeated steps of a chore", job) for job in times if times[job] > 1)
    if not chore.confirmed_at:
        yield "unconfirmed stops", chore.job
        return
    for step in steps:
        if step.at > chore.confirmed_at:
            was_under_way = started.get(step.job, step.at) <= chore.confirmed_at
            yield UNDER_WAY if was_under_way else "effects after a stop", step.job
    if not has_ended_in_words(chore, steps):
        yield "stopped runs that did not end in words", chore.job
    if not chore.has_carried_on:
        yield "unanswered after a stop", chore.job
