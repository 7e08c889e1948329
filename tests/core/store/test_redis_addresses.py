"""Servers that Loopline cannot use get one line, and TLS works with a private certificate."""

import socket
import subprocess
from contextlib import contextmanager

import pytest

from loopline import Client, LooplineError
from loopline_core.configuration import build_settings, load_settings
from loopline_core.programs import find_store_server
from loopline_core.settings.fields import SettingsError
from loopline_core.store import open_store, overview
from tests.support.certificates import self_signed
from tests.support.doctor import assert_lines, diagnose
from tests.support.system import OWNER, System
from tests.support.waiting import until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as held:
        return held.getsockname()[1]


@contextmanager
def server(folder, settings, *flags):
    (folder / "server.conf").write_text(f'bind 127.0.0.1\nsave ""\n{settings}' if not flags else settings)
    command = [find_store_server(), folder / "server.conf", *flags]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            log = ""
            while "Ready to accept" not in log and "Sentinel ID" not in log:
                log += (line := process.stdout.readline())
                assert line, log
            yield
        finally:
            process.kill()


async def refusal(**settings):
    with pytest.raises(SettingsError) as refused:
        async with open_store(build_settings(**settings), retry_seconds=0):
            pass
    assert "\n" not in str(refused.value)
    return str(refused.value)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("redis+sentinel://:hunter2@127.0.0.1:1", "/NAME"),
        ("redis+sentinel://:hunter2/@127.0.0.1:1/main", "percent-encoded"),
        ("redis+sentinel://:hunter2@127.0.0.1:1/main/first", "DATABASE"),
        ("redis+sentinel://:hunter2@127.0.0.1:1,/main", "each Sentinel"),
        ("redis+sentinel://:hunter2@127.0.0.1:65536/main", "each Sentinel"),
        ("redis+sentinel://::1/main", "IPV6"),
        ("redis+sentinel://127.0.0.1:1/main?sentinel_pasword=hunter2", "sentinel_pasword"),
        ("sentinel://127.0.0.1:1;sentinel://127.0.0.1:2", "Sentinel"),
        ("redis://:hunter2@127.0.0.1:1?sentinelMasterId=main", "Sentinel"),
        ("redis+cluster://127.0.0.1:1", "cluster"),
        ("rediss-cluster://:hunter2@127.0.0.1:1", "cluster"),
        ("redis://127.0.0.1:1?cluster=true", "cluster"),
        ("redis://:hunter2@127.0.0.1:1,127.0.0.1:2/0", "several"),
        ("redis://127.0.0.1:1,redis://127.0.0.1:2", "several"),
        ("127.0.0.1:1,127.0.0.1:2", "several"),
        ("redis://127.0.0.1:1?addr=127.0.0.1:2&addr=127.0.0.1:3", "addr"),
        ("rediss://127.0.0.1:1?ssl_cert_reqs=maybe", "maybe"),
    ],
)
async def test_an_address_for_another_kind_of_server_is_refused_with_the_cause(
    url, cause, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(LooplineError, match=f"REDIS_URL.*{cause}") as from_python:
        async with Client(redis_url=url):
            pass
    monkeypatch.setenv("REDIS_URL", url)
    with pytest.raises(SettingsError, match=f"REDIS_URL.*{cause}") as from_settings:
        async with open_store(load_settings()):
            pass
    assert "hunter2" not in f"{from_python.value} {from_settings.value}"


def test_a_password_or_a_name_may_look_like_one_of_those():
    for url in (
        "redis://:a,b;sentinel@127.0.0.1",
        "redis://my-cluster.sentinel.test/0",
        "unix:///a,b/cluster",
    ):
        assert build_settings(redis_url=url)


@pytest.mark.parametrize("kind", ["cluster", "Sentinel"])
async def test_a_real_cluster_node_or_sentinel_is_named(kind, tmp_path):
    port = free_port()
    modes = {
        "cluster": [f"port {port}\ncluster-enabled yes\ncluster-port {free_port()}"],
        "Sentinel": [f"bind 127.0.0.1\nport {port}", "--sentinel"],
    }
    with server(tmp_path, *modes[kind]):
        for database in ("", "/1"):
            url = f"redis://127.0.0.1:{port}{database}"
            assert kind in await refusal(redis_url=url)
        assert_lines(await diagnose(build_settings(redis_url=url[:-2]), "store"), f"fail .*{kind}")


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    """A real server with a self-signed certificate: its address, and that certificate's file."""
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    certificate, _ = self_signed(folder)
    files = "tls-cert-file ca.pem\ntls-key-file key.pem"
    with server(folder, f"port 0\ntls-port {port}\ntls-auth-clients no\n{files}"):
        yield f"rediss://127.0.0.1:{port}", certificate


async def test_an_untrusted_certificate_is_refused_with_the_settings_that_help(tls):
    url, ca = tls
    names = "LOOPLINE_REDIS_CA_FILE.*LOOPLINE_REDIS_VERIFY_TLS=false"
    assert_lines([await refusal(redis_url=url)], f".*self.signed.*{names}")
    assert_lines(await diagnose(build_settings(redis_url=url), "store"), f"fail .*{names}")
    assert "mismatch" in await refusal(redis_url=url.replace("127.0.0.1", "localhost"), redis_ca_file=ca)
    assert "rediss://" in await refusal(redis_url=url.replace("rediss", "redis"))
    assert "rediss://" in await refusal(redis_url=url.replace("rediss", "redis"), redis_ca_file=ca)
    for wrong in ("missing.pem", "key.pem"):
        assert "LOOPLINE_REDIS_CA_FILE" in await refusal(redis_url=url, redis_ca_file=ca.with_name(wrong))


@pytest.mark.parametrize("way", ["CA", "no check", "in the address"])
async def test_every_connection_takes_the_tls_settings(tls, way, tmp_path):
    url, ca = tls
    changes = {
        "CA": {"redis_url": f"{url}/1", "redis_ca_file": ca},
        "no check": {"redis_url": f"{url}/2", "redis_verify_tls": False},
        "in the address": {"redis_url": f"{url}/3?ssl_cert_reqs=none"},
    }[way]
    async with System(build_settings(home=tmp_path, owners=OWNER, learn_facts=False, **changes)) as system:
        await system.start_bot()
        await system.start_worker()
        assert await system.ask("hi") == "echo: hi"
        await until(lambda: system.channel.events, what=lambda: "a subscription's event")
        assert await overview.workers(system.store)
