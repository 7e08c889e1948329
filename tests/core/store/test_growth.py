"""How long the store's memory will last."""

import json

import pytest

from loopline_core.store import growth
from loopline_core.store.growth import DAY_MS, Sample, forecast, trend_between
from loopline_core.store.keys import Key
from tests.support.command import command  # noqa: F401
from tests.support.doctor import assert_lines, diagnose

MB, RETENTION = 2**20, 30


def on_day(day, runs_on):
    """A store in which each run keeps 1 MB for the retention."""
    runs = sum(map(runs_on, range(max(day - RETENTION, 0), day)))
    return Sample(day * DAY_MS, runs * MB, runs)


def outlook_on(day, runs_on, limit_mb):
    then, now = on_day(day - 7, runs_on), on_day(day, runs_on)
    trend = trend_between(then, now, sum(map(runs_on, range(day - 7, day))), RETENTION)
    return forecast(now.data_bytes, limit_mb and limit_mb * MB, trend)


@pytest.mark.parametrize(
    ("day", "runs_on"),
    [
        pytest.param(8, lambda day: 10, id="young"),
        pytest.param(25, lambda day: 10, id="nearly level"),
        pytest.param(90, lambda day: 10, id="level"),
        pytest.param(90, lambda day: 20 if day >= 83 else 10, id="twice as busy"),
        pytest.param(28, lambda day: 20 if day >= 21 else int(day == 0), id="tried once, and taken up later"),
    ],
)
def test_the_forecast_is_what_then_happens(day, runs_on):
    level = on_day(day + 100, runs_on).runs
    roomy = outlook_on(day, runs_on, level * 2)
    assert (roomy.level_bytes, roomy.days_left, roomy.is_short) == (pytest.approx(level * MB), None, False)
    if level > on_day(day, runs_on).runs:
        tight = outlook_on(day, runs_on, on_day(day + 3, runs_on).runs)
        assert (tight.days_left, tight.is_short) == (3, True)
        assert tight.text.endswith("At this rate it is full in about 3 days.")


def test_it_says_what_is_not_known_and_warns_when_nearly_full():
    assert "limit is unknown" in outlook_on(8, lambda day: 10, None).text
    assert "levels off near 300 MB" in outlook_on(8, lambda day: 10, None).text
    assert not forecast(80 * MB, 100 * MB, None).is_short
    nearly_full = forecast(95 * MB, 100 * MB, None)
    assert nearly_full.is_short
    assert nearly_full.text == "95 MB of 100 MB (95%). It takes a day of use to tell how fast that grows."


async def test_runs_note_the_use_once_an_hour(start):
    system = await start()
    for hours, notes in ((0, 1), (0.5, 1), (25, 2)):
        assert (await growth.outlook(system.store)).bytes_a_day is None
        system.clock.ahead_ms = round(hours * DAY_MS / 24)
        await system.ask("hi")
        assert await system.store.call("LLEN", Key.GROWTH) == notes
    await system.store.call("SETRANGE", "big", 50 * MB, "x")
    assert 40 * MB < (await growth.outlook(system.store)).bytes_a_day < 70 * MB
    await system.store.call("DEL", "big")


async def test_status_and_doctor_say_when_it_will_be_full(store, redis_server, command):  # noqa: F811
    client = redis_server.client
    memory = client.info("memory")
    client.rpush(
        Key.GROWTH, f"{await store.now_ms() - 2 * DAY_MS} {memory['used_memory_dataset'] - 20 * MB} 0"
    )
    client.config_set("maxmemory", memory["used_memory"] + 50 * MB)
    try:
        assert "At this rate it is full in about 5 days. Raise `maxmemory`" in (await command("status"))[1]
        assert round(json.loads((await command("status", "--json"))[1])["memory"]["days_left"]) == 5
        lines = await diagnose(store.settings, "store")
        assert_lines(lines[:2], "ok", "warn .*full in about 5 days.*LOOPLINE_RETENTION_DAYS")
    finally:
        client.config_set("maxmemory", 0)
