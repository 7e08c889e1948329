import socket

import pytest

from loopline.launch.autostart import joined_store
from loopline_core.configuration import build_settings
from loopline_core.store import access
from loopline_core.store.connection.embedded import is_running
from loopline_core.store.keys import FORMAT_VERSION, Key
from tests.support.doctor import assert_lines, diagnose
from tests.support.redis_server import RedisServer


@pytest.fixture
def own():
    with RedisServer(durable=True) as server:
        yield server


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


async def test_a_durable_store_passes_and_stays_empty(own):
    lines = await diagnose(build_settings(redis_url=own.url), "store")
    assert_lines(lines, "ok .*takes writes", "ok .*Memory", "ok .*syncs every write")
    assert own.client.dbsize() == 0


async def test_a_store_that_may_lose_data_is_a_warning(make_settings):
    assert_lines(await diagnose(make_settings(), "store"), "ok", "ok", "warn .*appendonly yes")


async def test_a_newer_format_fails(make_settings, redis_server):
    redis_server.client.set(Key.FORMAT, FORMAT_VERSION + 1)
    assert_lines(await diagnose(make_settings(), "store"), "fail .*upgrade Loopline")


async def test_a_full_store_fails(own):
    own.client.config_set("maxmemory", 1)
    assert_lines(await diagnose(build_settings(redis_url=own.url), "store"), "fail .*full.*maxmemory", "ok")


async def test_a_replica_fails(own, closed_port):
    own.client.replicaof("127.0.0.1", closed_port)
    assert_lines(
        await diagnose(build_settings(redis_url=own.url), "store"), "fail .*read-only.*primary", "ok"
    )


async def test_a_store_that_forbids_scripts_fails(own):
    own.client.execute_command("ACL", "SETUSER", "default", "-eval", "-info")
    lines = await diagnose(build_settings(redis_url=own.url), "store")
    assert_lines(lines, "fail .*allow EVAL", "warn .*does not say", "warn .*does not say")


async def test_an_absent_store_fails_and_access_says_that_it_was_not_checked(closed_port):
    settings = build_settings(redis_url=f"redis://127.0.0.1:{closed_port}", telegram_bot_token="1:a")
    lines = await diagnose(settings, ("store", "access"))
    assert_lines(lines, "fail store: .*REDIS_URL", "warn access: Not checked")


async def test_an_embedded_store_is_not_created(tmp_path, redis_server):
    assert_lines(await diagnose(build_settings(home=tmp_path / "home"), "store"), "ok .*will be created")
    assert not (tmp_path / "home").exists()
    (tmp_path / "home").touch()
    assert_lines(await diagnose(build_settings(home=tmp_path / "home"), "store"), "fail .*LOOPLINE_HOME")


async def test_a_stopped_embedded_store_is_read_and_left_stopped(tmp_path):
    settings = build_settings(home=tmp_path / "home", telegram_bot_token="1:a")
    async with joined_store(settings) as store:
        await store.apply(access.set_role("telegram:7", "owner"))
    lines = await diagnose(settings, ("store", "access"))
    assert_lines(lines, "ok .*takes writes", "ok .*Memory", "ok .*syncs", "ok access: .*telegram:7")
    assert not is_running(settings)


async def test_a_bot_that_nobody_may_use_is_a_warning(make_settings, store):
    await store.apply(access.set_role("telegram:2", "revoked"))
    settings = make_settings(owners="", allowed_users="telegram:2,slack:*", telegram_bot_token="1:a")
    assert_lines(await diagnose(settings, "access"), "warn .*pairing code", "warn .*Nobody on telegram")


async def test_an_approver_without_access_is_a_warning(make_settings, store):
    await store.apply(access.set_role("telegram:2", "allowed"))
    settings = make_settings(allowed_users="", approvers="telegram:2,telegram:3", telegram_bot_token="1:a")
    assert_lines(
        await diagnose(settings, "access"), "ok .*telegram:1, telegram:2", "warn .*/allow telegram:3"
    )
