"""What goes wrong with Redis, or with the machine that everything runs on."""

import asyncio
import os
import signal
import subprocess
import time
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from loopline_core.programs import find_store_server
from tests.support.sentinel import Server, eventually
from tests.system.chaos.cluster import LEASE_SECONDS


def _heal(server):
    server.heal()
    # A Sentinel that connected meanwhile was refused as the peer, and would not try to sign in again.
    server.client.execute_command("CLIENT", "KILL", "USER", "default")


FAILOVERS = {
    "kill primary": (Server.kill, Server.start),
    "cut off primary": (Server.cut_off, _heal),
    "freeze primary": (Server.freeze, Server.thaw),
}


class StoreFaults:
    def __init__(self, cluster):
        self.failovers = []
        """Each one's kind, and when the primary was lost."""
        self.torn_bytes = []
        """For each loss of power, the size of the half-written end that it left."""
        self._cluster, self._redis = cluster, cluster.redis
        self._one_at_a_time, self._recovery = asyncio.Lock(), asyncio.Lock()
        self.mild = {"drop Redis connections": self._drop_connections, "fill Redis": self._fill}
        self.grave = {"power loss": self._lose_power, "kill Redis": self._kill}
        if self._redis.can_fail_over:
            self.grave = {kind: partial(self._fail_over, kind) for kind in FAILOVERS} | self.grave

    @asynccontextmanager
    async def _primary(self):
        async with self._one_at_a_time:
            yield await asyncio.to_thread(lambda: self._redis.primary)

    @asynccontextmanager
    async def _primary_of_a_whole_group(self):
        """No group is meant to outlive a second loss before it has recovered from the first."""
        async with self._recovery:
            await asyncio.to_thread(self._redis.wait_until_whole)
            async with self._primary() as primary:
                yield primary

    async def _drop_connections(self, random):
        async with self._primary() as primary:
            for _ in range(10):
                await _tell(primary, "CLIENT", "KILL", "TYPE", random.choice(("normal", "normal", "pubsub")))
                await asyncio.sleep(random.uniform(0, 0.2))

    async def _fill(self, random):
        async with self._primary() as primary:
            with self._cluster.outage():
                await _tell(primary, "CONFIG", "SET", "maxmemory", 1)
                await asyncio.sleep(random.uniform(0.5, 3))
                await _tell(primary, "CONFIG", "SET", "maxmemory", 0)

    async def _kill(self, random):
        """With Sentinel, it is back before a replica takes its place."""
        pauses = (0, 1) if self._redis.can_fail_over else (0, 1, LEASE_SECONDS + 1)
        async with self._primary_of_a_whole_group() as primary:
            with self._cluster.outage():
                primary.kill()
                await asyncio.sleep(random.choice(pauses))
                await asyncio.to_thread(primary.start)

    async def _fail_over(self, kind, random):
        strike, mend = FAILOVERS[kind]
        async with self._primary_of_a_whole_group() as primary:
            with self._cluster.outage():
                await asyncio.to_thread(strike, primary)
                self.failovers.append((kind, time.time()))
                await asyncio.to_thread(self._redis.wait_for_failover, primary)
            await asyncio.sleep(random.uniform(1, 5))
            await asyncio.to_thread(mend, primary)

    async def _lose_power(self, random):
        """Everything dies, and the primary's file ends inside writes that it has acknowledged to nobody.

        To be sure of that, it is frozen while requests pile up, and woken when their senders are dead.
        """
        async with self._primary_of_a_whole_group() as primary:
            others = await asyncio.to_thread(lambda: self._redis.others)
            with self._cluster.outage():
                primary.process.send_signal(signal.SIGSTOP)
                os.waitpid(primary.process.pid, os.WUNTRACED)
                synced = {
                    file: file.stat().st_size for file in primary.folder.glob("appendonlydir/*.incr.aof")
                }
                await asyncio.sleep(0.5)
                for victim in (self._cluster, *others):
                    victim.kill()
                primary.process.send_signal(signal.SIGCONT)
                await asyncio.sleep(0.3)
                primary.kill()
                file = _last_file(primary.folder)
                self.torn_bytes.append(_tear(file, synced.get(file, 0), random))
                await asyncio.to_thread(_repair, file)
                for server in (primary, *others):
                    await asyncio.to_thread(server.start)
                await self._cluster.start()


async def _tell(server, *command):
    await asyncio.to_thread(eventually, lambda: server.client.execute_command(*command) is not None)


def _last_file(folder):
    files = folder / "appendonlydir"
    return files / (files / "appendonly.aof.manifest").read_text().splitlines()[-1].split()[1]


def _tear(file, start, random):
    """Returns how many bytes are left after `start`."""
    end = file.stat().st_size
    cut = random.randrange(start + 1, end) if end - start > 1 else end
    os.truncate(file, cut)
    return cut - start


def _repair(file):
    """As docs/guides/storage.md says."""
    server = Path(find_store_server())
    command = [server.with_name(server.name.replace("server", "check-aof")), "--fix", file]
    repair = subprocess.run(command, input="y\n", capture_output=True, text=True)
    assert repair.returncode == 0, repair.stdout + repair.stderr
