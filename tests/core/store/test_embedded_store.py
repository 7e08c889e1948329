import asyncio
import os
import signal
import stat
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from urllib.parse import unquote

import pytest

from loopline.launch.autostart import joined_store
from loopline_core.configuration import build_settings
from loopline_core.programs import find_store_server
from loopline_core.settings.fields import SettingsError
from loopline_core.store import StoreUnavailable, open_store
from loopline_core.store.connection.embedded import is_running, store_url
from loopline_core.store.health import durability_warnings
from loopline_core.store.keys import Key
from tests.support.family import all_gone, processes
from tests.support.redis_server import RedisServer
from tests.support.waiting import until


@pytest.fixture
def settings(tmp_path):
    return build_settings(home=tmp_path)


async def server_pid(store):
    with suppress(StoreUnavailable):
        return int((await store.call("INFO", "server")).partition("process_id:")[2].split()[0])


@pytest.mark.parametrize("name", ["a b#1%20?", "é" * 100], ids=["odd", "long"])
async def test_it_is_durable_and_private_whatever_the_homes_name(tmp_path, name):
    settings = build_settings(home=tmp_path / name)
    async with joined_store(settings) as store:
        await store.call("SET", "kept", "yes")
        assert await durability_warnings(store) == []
        assert await store.call("CONFIG", "GET", "port") == ["port", "0"]
        address = Path(unquote(store_url(settings).removeprefix("unix://")))
        for path in (address, address.parent, settings.home / "store"):
            assert stat.S_IMODE(path.stat().st_mode) == 0o700
    async with joined_store(settings) as store:
        assert await store.call("GET", "kept") == "yes"


async def test_it_outlives_whoever_started_it_and_stops_after_its_last_user(settings):
    joined, leave = asyncio.Event(), asyncio.Event()

    async def starter():
        async with joined_store(settings):
            joined.set()
            await leave.wait()

    first = asyncio.create_task(starter())
    await joined.wait()
    async with joined_store(settings) as store:
        pid = await server_pid(store)
        leave.set()
        await first
        await asyncio.sleep(0.3)
        assert await server_pid(store) == pid
    assert not is_running(settings) and all_gone([pid])


async def test_users_that_arrive_together_share_one_server(settings):
    everyone = asyncio.Barrier(6)

    async def visit():
        async with joined_store(settings) as store:
            await everyone.wait()
            return await server_pid(store)

    assert len(set(await asyncio.gather(*(visit() for _ in range(6))))) == 1


@pytest.mark.parametrize("victim", ["server", "keeper"])
async def test_it_comes_back_with_its_data_after_a_kill(settings, victim):
    async with joined_store(settings) as store:
        await store.call("SET", "kept", "yes")
        old = await server_pid(store)
        os.kill(old if victim == "server" else processes()[old][0], signal.SIGKILL)

        async def replaced():
            return await server_pid(store) not in (old, None)

        await until(replaced)
        assert await store.call("GET", "kept") == "yes"
        assert all_gone([old])


async def test_data_from_a_newer_release_is_refused(settings):
    async with joined_store(settings) as store:
        await store.call("SET", Key.FORMAT, 999)
    with pytest.raises(SettingsError, match="upgrade Loopline"):
        async with joined_store(settings):
            pass
    assert not is_running(settings)


async def test_damaged_data_is_reported_and_left_as_it_is(settings):
    async with joined_store(settings):
        pass
    (file,) = (settings.home / "store").glob("*/*.incr.aof")
    file.write_bytes(damaged := b"nonsense\r\n" + file.read_bytes())
    with pytest.raises(SettingsError, match=r"did not start.*server\.log"):
        async with joined_store(settings):
            pass
    assert file.read_bytes() == damaged


def test_a_server_on_path_is_passed_over_if_it_is_too_old(tmp_path, monkeypatch):
    for name, version in [("redis-server", "6.0.16"), ("valkey-server", "8.0.1")]:
        (tmp_path / name).write_text(f"#!/bin/sh\necho 'Server v={version} sha=0'")
        (tmp_path / name).chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_store_server() == tmp_path / "valkey-server"


async def test_an_outside_redis_that_may_forget_is_warned_of_even_without_config():
    async with AsyncExitStack() as exits:
        server = exits.enter_context(RedisServer())
        store = await exits.enter_async_context(open_store(build_settings(redis_url=server.url)))
        server.client.config_set("maxmemory-policy", "allkeys-lru")
        (persistence,) = await durability_warnings(store)
        assert "loses all data" in persistence

        server.client.config_set("maxmemory", "1gb")
        server.client.execute_command("ACL", "SETUSER", "default", "-config")
        eviction, persistence = await durability_warnings(store)
        assert "allkeys-lru" in eviction and "appendonly yes" in persistence

        server.client.execute_command("ACL", "SETUSER", "default", "-info")
        assert ["does not say" in warning for warning in await durability_warnings(store)] == [True, True]
