"""Debian's build of Alertmanager, on loopback and with clustering off."""

import fcntl
import json
import shutil
import subprocess
import tempfile
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import aiohttp
import pytest
from platformdirs import user_cache_path

from tests.support.alerts import SECRET
from tests.support.ports import free_port
from tests.support.processes import Process
from tests.support.waiting import until

PACKAGE = "prometheus-alertmanager"


def find_alertmanager():
    """From PATH, or else unpacked once into the user's cache. conda-forge has no build."""
    if found := shutil.which(PACKAGE) or shutil.which("alertmanager"):
        return Path(found)
    if not shutil.which("apt-get"):
        pytest.skip("Alertmanager comes from apt, which this system lacks. Put `alertmanager` on PATH.")
    prefix = user_cache_path("loopline", ensure_exists=True) / PACKAGE
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not prefix.exists():
            _unpack(prefix)
    return prefix / "usr/bin" / PACKAGE


def _unpack(prefix):
    """With package lists of its own, apt needs no root."""
    with tempfile.TemporaryDirectory(dir=prefix.parent) as name:
        folder = Path(name)
        (folder / "lists/partial").mkdir(parents=True)
        apt = ["apt-get", "-q", "-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}"]
        # One broken source of another vendor's fails the update, and need not fail the download.
        subprocess.run([*apt, "update"], check=False)
        subprocess.run([*apt, "download", PACKAGE], cwd=folder, check=True)
        subprocess.run(["dpkg", "-x", *folder.glob("*.deb"), folder / "files"], check=True)
        _relocate(folder / "files/usr/bin" / PACKAGE)
        (folder / "files").rename(prefix)


def _relocate(program):
    """Debian's build must find its templates at a fixed path, which becomes a relative one of that length."""
    templates = b"share/prometheus/alertmanager"
    program.write_bytes(program.read_bytes().replace(b"/usr/" + templates, b"usr//" + templates))


class Alertmanager:
    def __init__(self, http, url):
        self._http, self._url, self._began = http, url, datetime.now(UTC)

    async def fire(self, labels, **annotations):
        """As Prometheus does."""
        await self._post(labels, annotations, datetime.now(UTC) + timedelta(hours=1))

    async def resolve(self, labels, **annotations):
        await self._post(labels, annotations, datetime.now(UTC))

    async def _post(self, labels, annotations, ends):
        times = {"startsAt": self._began.isoformat(), "endsAt": ends.isoformat()}
        alert = {"labels": labels, "annotations": annotations, **times}
        async with self._http.post(f"{self._url}/api/v2/alerts", json=[alert]) as response:
            assert response.ok, await response.text()

    async def is_ready(self):
        with suppress(aiohttp.ClientError):
            async with self._http.get(f"{self._url}/-/ready") as response:
                return response.ok


def sending_to(webhook_url):
    webhook = {"url": webhook_url, "http_config": {"authorization": {"credentials": SECRET}}}
    route = {"receiver": "loopline", "group_by": ["alertname"], "group_wait": "0s", "group_interval": "1s"}
    return {"route": route, "receivers": [{"name": "loopline", "webhook_configs": [webhook]}]}


@asynccontextmanager
async def alertmanager(folder, config):
    (folder / "alertmanager.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    options = ["--config.file=alertmanager.yml", "--storage.path=alertmanager"]
    options += [f"--web.listen-address={address}", "--cluster.listen-address="]
    program = find_alertmanager()
    (folder / "usr").symlink_to(program.parents[1])
    process = Process([program, *options], {}, folder, folder / "alertmanager.log")
    try:
        async with aiohttp.ClientSession() as http:
            server = Alertmanager(http, f"http://{address}")
            await until(server.is_ready, what=lambda: process.output)
            yield server
    finally:
        process.kill()
