"""How long the store's memory will last. It reads the notes that `lua/checkpoint.lua` makes once an hour."""

from dataclasses import dataclass
from typing import NamedTuple

import psutil

from loopline_core.records import Record
from loopline_core.store.client import Store
from loopline_core.store.health import server_facts
from loopline_core.store.keys import Key

DAY_MS = 86_400_000
MAX_WINDOW_DAYS = 7
SHORT_DAYS = 30
NEARLY_FULL = 0.9


class Sample(NamedTuple):
    at_ms: int
    data_bytes: int
    runs: int


@dataclass(frozen=True)
class Trend:
    days: float
    """How far back it was measured."""
    bytes_a_day: float
    days_to_level: float
    """Until as much expires each day as is added."""


class Outlook(Record):
    used_bytes: int | None
    limit_bytes: int | None = None
    """`maxmemory`, or for the embedded store what it uses and what the machine has free."""
    bytes_a_day: int | None = None
    """None with too little history."""
    level_bytes: int | None = None
    """Where the retention makes the use level off."""
    days_left: float | None = None
    """None unless the limit comes before that level."""
    is_short: bool = False
    text: str


async def outlook(store: Store) -> Outlook:
    facts = await server_facts(store)
    if "used_memory" not in facts:
        return Outlook(used_bytes=None, text="Redis does not say how much it uses.")
    used = int(facts["used_memory"]) - int(facts.get("mem_not_counted_for_evict", 0))
    limit, remedy = int(facts.get("maxmemory", 0)), "Raise `maxmemory`"
    if not (limit or store.settings.redis_url):
        limit, remedy = used + psutil.virtual_memory().available, "Give this machine more memory"
    trend = await _trend(store, int(facts["used_memory_dataset"])) if "used_memory_dataset" in facts else None
    found = forecast(used, limit or None, trend)
    advice = f"{remedy}, or lower LOOPLINE_RETENTION_DAYS, which applies to what is written from then on."
    return found.but(text=f"{found.text} {advice}") if found.is_short else found


async def _trend(store: Store, data_bytes: int) -> Trend | None:
    now = Sample(await store.now_ms(), data_bytes, await store.call("ZCARD", Key.RUNS))
    samples = [Sample(*map(int, each.split())) for each in await store.call("LRANGE", Key.GROWTH, 0, -1)]
    # Less than a day would mistake the busy hours for the rate.
    if not samples or now.at_ms - samples[0].at_ms < DAY_MS:
        return None
    retention = store.settings.retention_days
    since_ms = now.at_ms - max(min(retention / 4, MAX_WINDOW_DAYS), 1) * DAY_MS
    then = max((each for each in samples if each.at_ms <= since_ms), default=samples[0])
    return trend_between(then, now, await store.call("ZCOUNT", Key.RUNS, then.at_ms, "+inf"), retention)


def trend_between(then: Sample, now: Sample, new_runs: int, retention_days: float) -> Trend:
    days = (now.at_ms - then.at_ms) / DAY_MS
    # At the latest, use levels off when the runs of these very days begin to expire.
    days_to_level = retention_days - days
    if now.runs > then.runs:
        runs_to_go = new_runs / days * retention_days - now.runs
        days_to_level = min(days_to_level, runs_to_go / (now.runs - then.runs) * days)
    return Trend(days, (now.data_bytes - then.data_bytes) / days, max(days_to_level, 0))


def forecast(used: int, limit: int | None, trend: Trend | None) -> Outlook:
    is_short = limit is not None and used >= limit * NEARLY_FULL
    use = f"{_size(used)} of {_size(limit)} ({used / limit:.0%})." if limit else f"{_size(used)}."
    unknown = "" if limit else " Redis has no `maxmemory`, so its limit is unknown."
    known = Outlook(used_bytes=used, limit_bytes=limit, is_short=is_short, text="")
    if trend is None:
        return known.but(text=f"{use} It takes a day of use to tell how fast that grows.{unknown}")

    rate = max(round(trend.bytes_a_day), 0)
    level = used + round(rate * trend.days_to_level)
    known = known.but(bytes_a_day=rate, level_bytes=level)
    lately = "in the last day" if round(trend.days) == 1 else f"in the last {trend.days:.0f} days"
    if not rate:
        return known.but(text=f"{use} It has not grown {lately}.{unknown}")
    pace = f"{use} It grew by {_size(rate)} a day {lately}. At this rate it"
    if limit is None or level < limit:
        return known.but(text=f"{pace} levels off near {_size(level)}, as old data expires.{unknown}")
    left = max(limit - used, 0) / rate
    text = f"{pace} is full {f'in about {left:,.0f} days' if left >= 2 else 'within two days'}."
    return known.but(days_left=round(left, 1), is_short=is_short or left <= SHORT_DAYS, text=text)


def _size(size: float) -> str:
    """In the units of `maxmemory 100mb`."""
    for unit in ("kB", "MB", "GB"):  # noqa: B007
        size /= 1024
        if size < 1000:
            break
    return f"{size:.1f} {unit}" if size < 10 else f"{size:,.0f} {unit}"
