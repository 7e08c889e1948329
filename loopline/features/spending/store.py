"""Tokens and cost, by day and person. Days are UTC, so that every process agrees."""

from typing import NamedTuple

from loopline.features.spending import DETAIL, USAGE
from loopline.plugin import Store, Write

DAY_MS = 86_400_000
EVERYONE = "*"


class Spend(NamedTuple):
    """The fields' names are stored."""

    tokens: int = 0
    cost: float = 0
    estimated_tokens: int = 0
    """The part of `tokens` that no provider reported."""
    input_tokens: int = 0
    cached_tokens: int = 0
    """The part of `input_tokens` that came from the provider's cache."""


def add(user_id: str, spend: Spend, at_ms: int, model: str = "", started_by: str = "") -> list[Write]:
    day, writes = at_ms // DAY_MS, list[Write]()
    for measure, amount in spend._asdict().items():
        command = "HINCRBYFLOAT" if measure == "cost" else "HINCRBY"
        for who in (user_id, EVERYONE) if amount else ():
            writes += USAGE(str(day)).write(command, f"{measure} {who}", str(amount))
            writes += DETAIL(f"{day}:{who}").write(command, f"{measure}\t{started_by}\t{model}", str(amount))
    # Each key is renewed once, after its first change.
    return list(dict.fromkeys(writes))


async def on_day(store: Store, user_id: str, at_ms: int) -> tuple[Spend, Spend]:
    """One person's spend, and everyone's."""
    names = [f"{measure} {who}" for who in (user_id, EVERYONE) for measure in Spend._fields]
    found = await store.call("HMGET", USAGE(str(at_ms // DAY_MS)).name, *names)
    return _parse(*found[: len(Spend._fields)]), _parse(*found[len(Spend._fields) :])


def _parse(tokens: str | None, cost: str | None, *counts: str | None) -> Spend:
    return Spend(int(tokens or 0), float(cost or 0), *(int(count or 0) for count in counts))


def next_reset_ms(now_ms: int) -> int:
    return (now_ms // DAY_MS + 1) * DAY_MS


def describe_reset(now_ms: int) -> str:
    hours, minutes = divmod(-((now_ms - next_reset_ms(now_ms)) // 60_000), 60)
    return f"at 00:00 UTC, in {hours} h {minutes} min" if hours else f"at 00:00 UTC, in {minutes} min"
