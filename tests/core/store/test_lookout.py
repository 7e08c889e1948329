"""An idle process sends next to nothing, and still wakes for each kind of work."""

import asyncio

import pytest
from structlog.testing import capture_logs

from loopline_core.records import now_ms
from loopline_core.store import lookout, open_store, turns
from loopline_core.store.keys import Key
from loopline_core.store.lookout import until_due
from loopline_core.store.queue import SWEEP, take_jobs
from loopline_core.store.timers import set_timer
from tests.support.system import OWNER, System
from tests.support.waiting import until

LEASE_MS = 600_000


def sleeping_on(store):
    watch = lookout._lookouts.get(store)
    return {key for keys in watch.sleepers.values() for key in keys} if watch else set()


async def test_announcements_alone_carry_a_message_and_a_timer_through_idle_processes(start, monkeypatch):
    async def idle():
        await until(lambda: "rq:queue:loopline" in sleeping_on(system.runtime.store))
        await until(lambda: Key.DELIVERIES + "telegram" in sleeping_on(system.store))
        await until(lambda: Key.TIMERS in sleeping_on(system.store))

    async def never_look(self):
        return 600

    async def ring(argument):
        rung.append(argument)

    monkeypatch.setattr(lookout._Lookout, "_look", never_look)
    system, rung = await start(), []
    system.runtime.timers["ring"] = ring
    await idle()
    assert await system.ask("hi") == "echo: hi"
    await system.store.apply([set_timer("ring", "now", 0)])
    await until(lambda: rung == ["now"])


async def test_a_look_finds_what_nobody_announced_and_not_before_its_time(make_settings, redis_server):
    async with open_store(make_settings(lease_seconds=0.5)) as store:
        on_list, on_set = (asyncio.create_task(until_due(store, key)) for key in ("list", "set"))
        redis_server.client.zadd("set", {"soon": (due := now_ms() + 300)})
        await on_set
        assert now_ms() >= due and not on_list.done()
        redis_server.client.rpush("list", "job")
        await on_list


async def test_a_user_who_may_not_subscribe_is_told_and_still_finds_work(make_settings, redis_server):
    client = redis_server.client
    client.execute_command("ACL SETUSER deaf on >word ~* &loopline:* +@all")
    url = redis_server.url.replace("://", "://deaf:word@")
    with capture_logs() as logs:
        async with open_store(make_settings(redis_url=url, lease_seconds=0.5)) as store:
            sleeper = asyncio.create_task(until_due(store, "set"))
            client.zadd("set", {"soon": now_ms() + 300})
            await sleeper
    client.execute_command("ACL DELUSER deaf")
    (advice,) = [each["advice"] for each in logs if each["event"] == "subscription_refused"]
    assert "&*" in advice


@pytest.fixture
async def leased(make_settings):
    """A store in which a worker holds a session's lease, and nothing runs."""
    async with System(make_settings(lease_seconds=LEASE_MS / 1000)) as system:
        await system.say("hi")
        await take_jobs(system.store, 1, 0, wait=False)
        await turns.claim(system.store, OWNER)
        yield system.store


async def taken_over_after(store, *, up, down=0):
    """In leases: Redis is up and swept for a while, and then away."""
    for leases in (*[0.1] * round(up * 10), down):
        await store.run(SWEEP, limit=10)
        store.clock.ahead_ms += int(leases * LEASE_MS)
    await store.run(SWEEP, limit=10)
    return not await store.call("HEXISTS", Key.SESSION + OWNER, "lease")


async def test_a_lease_that_was_being_renewed_has_half_a_lease_after_each_outage(leased):
    assert not await taken_over_after(leased, up=0.2, down=3)
    assert not await taken_over_after(leased, up=0.1, down=2)
    assert not await taken_over_after(leased, up=0.4)
    assert await taken_over_after(leased, up=0.2)


async def test_a_lease_that_had_nearly_run_out_gets_just_its_rest_after_an_outage(leased):
    assert not await taken_over_after(leased, up=0.8, down=3)
    assert not await taken_over_after(leased, up=0.1)
    assert await taken_over_after(leased, up=0.2)


async def test_a_takeovers_job_that_a_second_worker_loses_is_soon_queued_again(leased):
    assert await taken_over_after(leased, up=1.0)
    assert await take_jobs(leased, 1, 0, wait=False)
    await taken_over_after(leased, up=0.2)
    assert await take_jobs(leased, 1, 0, wait=False)
