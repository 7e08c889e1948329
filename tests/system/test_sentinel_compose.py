"""The members of docker-compose.sentinel.yml, started by their own script on loopback."""

import asyncio
import os
from pathlib import Path

import pytest
import yaml
from redis import Redis

from loopline_core.programs import find_store_server
from tests.support.model_server import ModelServer
from tests.support.ports import free_port
from tests.support.processes import Process, Processes
from tests.support.sentinel import NODE, SENTINEL, SentinelGroup, eventually
from tests.support.telegram_server import TelegramServer
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
SCRIPT = ROOT / "docker" / "redis-member"
SERVICES = yaml.safe_load((ROOT / "docker-compose.sentinel.yml").read_text())["services"]


def test_the_guide_the_script_and_the_tests_have_the_same_settings():
    tested = NODE + SENTINEL.format(port=0, down_after_ms=3000)
    guide = (ROOT / "docs" / "guides" / "failover.md").read_text()
    starts = ("append", "aof", "maxmemory", "repl-", "sentinel down", "sentinel failover")
    settings = [line for line in SCRIPT.read_text().splitlines() if line.startswith(starts)]
    assert settings == [line for line in tested.splitlines() if line.startswith(starts)]
    assert [line for line in settings if line not in guide] == []


class Members:
    def __init__(self, folder):
        self.ports = {name: free_port() for name, service in SERVICES.items() if "command" in service}
        self.running, self._folder = {}, folder
        entry_point = folder / "docker-entrypoint.sh"
        entry_point.write_text(f'#!/bin/sh\nshift\nexec {find_store_server()} "$@"\n')
        entry_point.chmod(0o755)

    def start(self, name):
        (data := self._folder / name).mkdir(exist_ok=True)
        where = ["--bind", "127.0.0.1", "--port", str(self.ports[name])]
        env = {"PATH": f"{self._folder}:{os.defpath}", "FIRST_PRIMARY": f"127.0.0.1 {self.ports['redis']}"}
        self.running[name] = Process(
            ["sh", SCRIPT, *SERVICES[name]["command"], *where], env, data, data / "log"
        )

    def ask(self, name, *command):
        with Redis("127.0.0.1", self.ports[name], decode_responses=True, protocol=2, retry=None) as client:
            return client.execute_command(*command)

    def url(self):
        url = SERVICES["worker"]["environment"]["REDIS_URL"]
        for name in ("sentinel-1", "sentinel-2", "sentinel-3"):
            url = url.replace(name, f"127.0.0.1:{self.ports[name]}")
        return url


@pytest.fixture
def members(tmp_path):
    members = Members(tmp_path)
    try:
        for name in members.ports:
            members.start(name)
        for name in ("sentinel-1", "sentinel-2", "sentinel-3"):

            def knows_all(name=name):
                facts = members.ask(name, "SENTINEL MASTER", "loopline")
                return facts["num-slaves"] == facts["num-other-sentinels"] == 2

            eventually(knows_all)
        yield members
    finally:
        for process in members.running.values():
            process.kill()


async def answered(telegram, chat, text):
    shown = []
    telegram.on_message = lambda message: shown.append(message.text)
    telegram.private(chat).say(text)
    await until(lambda: f"echo: {text}" in shown, 60, lambda: shown)


@pytest.mark.slow
async def test_up_outlives_the_primary_which_then_rejoins_and_stays_a_replica(members, tmp_path):
    async with TelegramServer() as telegram, ModelServer() as model:
        env = {"REDIS_URL": members.url(), "LOOPLINE_OWNERS": "telegram:1", **telegram.env, **model.env}
        with Processes(tmp_path, **env) as processes:
            up = await processes.start("loopline", "up").prints("worker_ready")
            await answered(telegram, 1, "before")
            members.running["redis"].kill()
            await answered(telegram, 1, "after")
            assert "before" in str(model.requests[-1].messages) and len(up.logged("worker_ready")) == 1
            backup = processes.start("loopline", "backup", "backup.tar.gz")
            assert await backup.exits() == 0, backup.output
            up.popen.terminate()
            assert await up.exits() == 0

    members.start("redis")
    await asyncio.to_thread(eventually, lambda: members.ask("redis", "ROLE")[0] == "slave")
    members.running["redis"].kill()
    members.start("redis")
    assert eventually(lambda: members.ask("redis", "ROLE"))[0] == "slave"


@pytest.mark.slow
async def test_an_idle_stock_rq_worker_follows_the_primary(tmp_path):
    async with TelegramServer() as telegram, ModelServer() as model:
        env = {"LOOPLINE_OWNERS": "telegram:1", **telegram.env, **model.env}
        with SentinelGroup() as group, Processes(tmp_path, REDIS_URL=group.url, **env) as processes:
            config = ["--config", "worker.rq_settings"]
            worker = processes.start("rq", "worker", *config, "--serializer", "json", "loopline")
            await processes.role("bot")
            await answered(telegram, 1, "before")
            await until(lambda: "result discarded" in worker.output)
            # The bot blocks too, but on its bell.
            await until(lambda: any(each["cmd"] == "blmove" for each in group.client.client_list()))
            group.kill_primary()
            await answered(telegram, 1, "after")
            await processes.start("rq", "info", *config).prints("1 workers")
