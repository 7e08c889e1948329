"""A group that keeps its primary: addresses, the wait for replicas, and what operators are told."""

import asyncio
import json
from contextlib import contextmanager

import pytest

from loopline_core.configuration import build_settings
from loopline_core.logs import Redactor
from loopline_core.settings.fields import SettingsError
from loopline_core.settings.redis_url import sentinel_url
from loopline_core.store import (
    StoreUnavailable,
    health,
    open_store,
    overview,
    presence,
    retry_while_store_down,
)
from loopline_core.tasks import in_background
from tests.support.certificates import self_signed
from tests.support.doctor import assert_lines, diagnose
from tests.support.ports import free_port
from tests.support.processes import Processes
from tests.support.sentinel import NAME, PASSWORD, SENTINEL_PASSWORD, SentinelGroup, eventually
from tests.support.system import OWNER, System


@pytest.fixture(scope="module")
def group():
    with SentinelGroup(down_after_ms=600_000) as started:
        yield started


@contextmanager
def frozen(*servers):
    for server in servers:
        server.freeze()
    try:
        yield
    finally:
        for server in servers:
            server.thaw()


def opened(url, **settings):
    return open_store(build_settings(redis_url=url, **settings), retry_seconds=0)


def plain(node):
    return f"redis://:{PASSWORD}@127.0.0.1:{node.port}"


def test_an_address_gives_each_part_to_whom_it_concerns():
    login, options = (
        "app:p%40ss%2Cword",
        "sentinel_username=eye&sentinel_password=s%26cret-too&ssl_cert_reqs=none",
    )
    url = f"REDISS+sentinel://{login}@a.test,[::1],[fd00::2]:5,b_c:26380/my%20group/3?{options}"
    parts = sentinel_url(url)
    assert parts.sentinels == (("a.test", 26379), ("::1", 26379), ("fd00::2", 5), ("b_c", 26380))
    assert (parts.name, parts.login) == ("my group", {"username": "eye", "password": "s&cret-too"})
    assert parts.node_url == f"REDISS://{login}@/3?ssl_cert_reqs=none"
    shown = Redactor(build_settings(redis_url=url))(f"{url} p@ss,word s&cret-too") + repr(parts)
    assert "ss%2C" not in shown and "ss,word" not in shown and "cret-too" not in shown


async def test_it_answers_through_acl_users_and_a_database_though_a_sentinel_is_gone(group, tmp_path):
    for node in group.nodes:
        node.client.execute_command("ACL SETUSER app on >p@ss ~loopline:* ~rq:* &* +@all -@admin")
    asks = "+sentinel|master +sentinel|slaves +sentinel|get-master-addr-by-name"
    group.sentinels[0].client.execute_command(f"ACL SETUSER eye on >look {asks}")
    hosts = f"127.0.0.1:{free_port()},127.0.0.1:{group.sentinels[0].port}"
    url = f"redis+sentinel://app:p%40ss@{hosts}/{NAME}/3?sentinel_username=eye&sentinel_password=look"
    async with System(
        build_settings(redis_url=url, home=tmp_path, owners=OWNER, learn_facts=False)
    ) as system:
        await system.start_bot()
        await system.start_worker()
        assert await system.ask("hi") == "echo: hi"
        assert await overview.workers(system.store)
        assert await presence.any_worker(system.store)
    assert all("db3" in node.client.info("keyspace") for node in group.nodes)


async def test_each_mistake_gets_its_own_advice_and_no_password_is_shown(group):
    node = f"127.0.0.1:{group.primary.port}"
    mistakes = {
        group.url.replace(f"/{NAME}", "/other"): "NAME in REDIS_URL",
        group.url.partition("?")[0]: "sentinel_password=",
        group.url + "-not": "sentinel_password=",
        group.url.replace(PASSWORD, f"{PASSWORD}-not"): "address and password",
        f"redis+sentinel://:{PASSWORD}@127.0.0.1:{free_port()}/{NAME}": "see that they are running",
        f"redis+sentinel://{node}/{NAME}?sentinel_password={PASSWORD}": "not the data nodes",
    }
    for url, advice in mistakes.items():
        with pytest.raises(SettingsError, match=advice) as refused:
            async with opened(url):
                pass
        assert PASSWORD not in str(refused.value) and SENTINEL_PASSWORD not in str(refused.value)


async def test_without_sentinel_or_the_setting_nothing_waits(group):
    def waits():
        return group.client.info("commandstats").get("cmdstat_wait", {"calls": 0})["calls"]

    before = waits()
    async with opened(plain(group.primary)) as store:
        await store.call("SET", "a", 1)
    assert waits() == before
    async with opened(plain(group.primary), redis_replicas=1) as store:
        before = waits()
        await asyncio.gather(*(store.call("SET", "a", number) for number in range(50)))
        assert waits() == before + 1


async def test_a_write_is_not_reported_done_by_a_retry_or_a_read_until_the_replicas_have_it(group):
    url, once = plain(group.primary), {"writes": [("INCR", "count")], "once": "this"}
    async with opened(url, redis_replicas=1) as one, opened(group.url) as two, opened(group.url) as three:
        await one.apply([])
        with frozen(*group.replicas):
            first = asyncio.create_task(one.apply(**once))
            await asyncio.to_thread(eventually, lambda: group.client.get("count"))
            tries = await asyncio.gather(
                first, two.apply(**once), three.call("GET", "count"), return_exceptions=True
            )
        assert [type(each) for each in tries] == [StoreUnavailable] * 3
        await retry_while_store_down(lambda: one.apply(**once))
    assert "1" in [node.client.get("count") for node in group.replicas]


@pytest.mark.slow
async def test_nothing_more_is_written_while_a_replica_that_could_be_promoted_is_silent(group):
    async with opened(group.url) as store:
        with frozen(group.replicas[0]):
            for key in ("unconfirmed", "held back"):
                with pytest.raises(StoreUnavailable, match="1 of 2"):
                    await store.call("SET", key, 1)
    assert group.client.keys("held back") == []


@pytest.mark.slow
async def test_a_silent_server_is_given_up_within_a_lease(group):
    async with opened(plain(group.primary)) as store:
        with frozen(group.primary), pytest.raises(StoreUnavailable, match="did not answer"):
            async with asyncio.timeout(store.settings.lease_seconds):
                await store.call("PING")


@pytest.mark.slow
async def test_a_command_that_outlasts_the_first_timeouts_still_finishes(store):
    async def quick_commands():
        while True:
            store.send(("PING",))
            await asyncio.sleep(0.005)

    async with in_background(quick_commands()):
        assert await store.call("BLPOP", "nothing", 5) is None


@pytest.mark.slow
async def test_a_replica_is_not_taken_for_the_primary(group):
    with pytest.raises(SettingsError, match="point REDIS_URL at the primary"):
        async with opened(plain(group.replicas[0]), redis_replicas=1):
            pass


@pytest.mark.slow
async def test_work_goes_on_while_every_sentinel_is_away(group):
    async with opened(group.url) as store:
        with frozen(*group.sentinels):
            await asyncio.sleep(2.5)
            async with store.own_connection() as fresh:
                assert await fresh.call("SET", "a", 1) == "OK"


@pytest.mark.slow
async def test_tls_covers_the_sentinels_and_the_primary_that_follows(tmp_path):
    with SentinelGroup(tls=(files := self_signed(tmp_path))) as group:
        for url, advice in ((group.url, "REDIS_CA_FILE"), (group.url.replace("rediss", "redis"), "rediss")):
            with pytest.raises(SettingsError, match=advice):
                async with opened(url):
                    pass
        async with opened(group.url, redis_ca_file=files[0]) as store:
            await store.call("SET", "a", 1)
            group.freeze_primary()
            assert await retry_while_store_down(lambda: store.call("GET", "a")) == "1"


@pytest.mark.slow
async def test_doctor_status_and_the_log_say_how_much_is_left(tmp_path):
    async def lines(url=None):
        return await diagnose(build_settings(redis_url=url or group.url), "failover")

    async def printed(*command, **env):
        process = processes.start("loopline", *command, **env)
        await process.exits()
        return process.output

    with SentinelGroup(down_after_ms=2000) as group, Processes(tmp_path, REDIS_URL=group.url) as processes:
        assert_lines(await lines(), "ok .*3 Sentinels answer", "ok .*2 are online")
        assert_lines(await lines(plain(group.primary)), "warn .*LOOPLINE_REDIS_REPLICAS=1")
        bot = await processes.role("bot", LOOPLINE_HTTP_PORT=str(free_port()), LOOPLINE_API_TOKEN="t" * 40)
        first, second = group.replicas
        first.kill()
        await asyncio.sleep(4)
        assert_lines(await lines(), "ok ", "warn .*no replica to spare")

        async with opened(group.url) as store:
            second.kill()
            assert "LOOPLINE_REDIS_REPLICAS=0" in await health.write_problem(store)
        assert_lines(await lines(), "ok ", "fail .*Nothing is acknowledged.*LOOPLINE_REDIS_REPLICAS=0")
        assert "Failover: Nothing is acknowledged" in await printed("status")
        assert json.loads(await printed("status", "--json"))["failover"][-1]["level"] == "fail"
        assert "start a replica" in await printed("runs")
        assert "start a replica" not in await printed("runs", LOOPLINE_REDIS_REPLICAS="0")
        await bot.prints("start a replica")
        assert PASSWORD not in bot.output and SENTINEL_PASSWORD not in bot.output

        first.start()
        for sentinel in group.sentinels[1:]:
            sentinel.kill()
        await asyncio.sleep(5)
        gone = "warn .*A Sentinel gives no answer"
        assert_lines(await lines(), gone, gone, "warn .*could not fail over", "warn .*to spare")
