"""What a chaos run found, in words."""

from collections import Counter
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from bot.intake.intake import SENT_BEFORE_STOP
from tests.system.chaos.checker import MARKED_REPEATS, is_failure, names_in
from tests.system.chaos.errand_checker import UNKNOWN_DEPLOYS
from tests.system.chaos.order_checker import ON_THE_WAY, UNDER_THE_RELEASE
from tests.system.chaos.parcel_checker import TOLD
from tests.system.chaos.quorum_checker import EARLIER_COPIES
from tests.system.chaos.stop_checker import UNDER_WAY

EXAMPLES = 5
ALLOWED = (MARKED_REPEATS, EARLIER_COPIES, ON_THE_WAY, UNDER_THE_RELEASE, UNKNOWN_DEPLOYS, UNDER_WAY, TOLD)


class Takeover(NamedTuple):
    seconds: float
    outage: float
    """Those of the seconds in which Redis was away."""
    further_failure: bool
    """Whether Redis or another process of that role failed meanwhile."""


@dataclass
class Report:
    seed: int
    seconds: float
    stories: list
    errands: list
    chores: list
    parcels: list
    effects: int
    faults: Counter
    carried_over: dict
    """How many cards and jobs waited at the upgrade."""
    torn_bytes: list
    trail: list
    approvers_presses: int
    copies: int
    found: dict
    previews: int
    takeovers: dict
    """By role."""
    failovers: list
    """Each one's kind, and the seconds until a new message had its answer."""
    longest_silence: float

    @property
    def messages(self):
        return sum(len(story.said) for story in self.stories)

    @property
    def broken(self):
        return {kind: cases for kind, cases in self.found.items() if cases and kind not in ALLOWED}

    @property
    def quorums(self):
        """How the refunds' cards ended, and how many of their edits were refused."""
        rows = [row for row in self.trail if row.get("tool") == "refund"]
        refused = sum((row["kind"], row.get("status")) == ("edit", "refused") for row in rows)
        return Counter(row["status"] for row in rows if row["kind"] == "approval"), refused

    def __str__(self):
        endings, refused = self.quorums
        seen = [message for story in self.stories for message in story.seen]
        presses = sum(len(story.pressed) for story in self.stories) + self.approvers_presses
        unknown = sum(name.endswith("=unknown") for story in self.stories for name in names_in(story.seen))
        counts = {kind: len(cases) for kind, cases in self.found.items()}
        allowed = {kind: counts.pop(kind) for kind in ALLOWED} | {
            "calls reported as outcome unknown": unknown,
            "failures told in words": sum(map(is_failure, seen)),
            "seconds of the longest silence, with Redis up": round(self.longest_silence),
            "previews left in the chat": self.previews,
        }
        lines = [
            f"Seed {self.seed}, {self.seconds:.0f} s: {self.messages:,} messages in {len(self.stories):,} "
            f"chats, {presses:,} presses, {self.effects:,} effects, {self.faults.total()} faults",
            ", ".join(f"{kind} {times}" for kind, times in sorted(self.faults.items())),
            f"{endings.total():,} quorum cards in {self.copies:,} copies: "
            + "".join(f"{times:,} {ending}, " for ending, times in endings.most_common())
            + f"{refused:,} edits refused. The audit trail has {len(self.trail):,} entries",
            self._errands_in_words(),
            *self._the_rest_in_words(),
            "\nMust be 0",
            *(f"{count:7}  {kind}{self._examples(kind)}" for kind, count in counts.items()),
            "\nAllowed",
            *(f"{count:7}  {kind}" for kind, count in allowed.items()),
            "\nTakeover (goal: 10 s at most after one failure)",
        ]
        for name, takeovers in self.takeovers.items():
            for label, again in (("one failure", False), ("a further failure meanwhile", True)):
                if these := [each for each in takeovers if each.further_failure == again]:
                    times, with_redis = [t.seconds for t in these], max(t.seconds - t.outage for t in these)
                    figures = f"median {median(times):.1f} s, longest {max(times):.1f} s"
                    figures += f", or {with_redis:.1f} s with Redis up" if again else ""
                    lines.append(f"{len(times):7}  {name}, {label}: {figures}")
        if self.failovers:
            lines.append("\nFrom the loss of the primary to the answer to a new message (goal: 15 s at most)")
            lines += [f"{seconds:7.1f}  {kind}" for kind, seconds in self.failovers]
        return "\n".join(lines)

    def _the_rest_in_words(self):
        stopped = sum(chore.shows("Stopped.") for chore in self.chores)
        returned = sum(bool(each.returned) for each in self.parcels)
        late = sum(chore.shows(SENT_BEFORE_STOP) for chore in self.chores)
        yield f"{len(self.chores):,} stops: {stopped:,} found work, and {late:,} overtook their request"
        yield f"{len(self.parcels):,} files sent, and {returned:,} returned"
        if self.carried_over:
            yield "At the upgrade, {cards} cards waited and {jobs} jobs were queued".format(
                **self.carried_over
            )
        if self.torn_bytes:
            yield f"Torn bytes after each loss of power: {', '.join(map(str, self.torn_bytes))}"

    def _errands_in_words(self):
        errands = self.errands
        late = [float(report[2]) for each in errands if not each.woken for report in each.reports] or [0]
        return (
            f"{len(errands):,} errands, {sum(each.by_alert for each in errands):,} of them from alerts: "
            f"{sum(len(each.events) for each in errands):,} events, "
            f"{sum(len(each.callbacks) for each in errands):,} callbacks, "
            f"{sum(each.woken for each in errands):,} sleeps ended by an event. "
            f"The others ended late by a median of {median(late):.1f} s, and at most {max(late):.1f} s"
        )

    def _examples(self, kind):
        return f": {', '.join(map(str, self.found[kind][:EXAMPLES]))}" if self.found[kind] else ""
