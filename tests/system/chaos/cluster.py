"""Two bots, three workers and their Redis. A process that ends is started again."""

import asyncio
import math
import signal
import time
from contextlib import asynccontextmanager, contextmanager
from itertools import count

from tests.support.ports import free_port
from tests.support.waiting import until

ROLES = {"bot": 2, "worker": 3}
START_SECONDS = 120
LEASE_SECONDS = 5


class Member:
    """One place in the cluster, and the process that now fills it."""

    def __init__(self, role):
        self.role, self.port = role, free_port()
        self.process = self.key = None
        self.ready = self.taken = self.wanted = False
        self.signalled = None

    def kill(self):
        self.ready, self.signalled = False, signal.SIGKILL
        self.process.kill()

    def terminate(self):
        self.ready, self.signalled = False, signal.SIGTERM
        self.process.signal(signal.SIGTERM)

    async def comes_back(self):
        await until(lambda: self.ready, START_SECONDS, lambda: self.process.output)


class Cluster:
    def __init__(self, redis, processes):
        self.redis, self.processes = redis, processes
        self.members = [Member(role) for role, number in ROLES.items() for _ in range(number)]
        self.ports = [each.port for each in self.members if each.role == "bot"]
        self.crashes = []
        """The log of each process that ended unasked, or badly when asked."""
        self.log = []
        """Each process that was started."""
        self._outages, self._away_since = [], None
        self._keys = (f"model-key-{number}" for number in count())

    @asynccontextmanager
    async def supervised(self):
        async with asyncio.TaskGroup() as group:
            keepers = [group.create_task(self._keep(member)) for member in self.members]
            yield self
            for keeper in keepers:
                keeper.cancel()

    async def start(self):
        """Start those that are not running, with the settings that `processes` now has."""
        for member in self.members:
            member.wanted = True
        for member in self.members:
            await member.comes_back()

    async def stop(self, role):
        members = [each for each in self.members if each.role == role]
        for member in members:
            await member.comes_back()
        for member in members:
            member.wanted = False
            member.terminate()
        for member in members:
            await member.process.exits(START_SECONDS)

    def kill(self):
        for member in self.members:
            member.wanted = False
            member.kill()

    async def _keep(self, member):
        while True:
            await until(lambda: member.wanted, math.inf)
            # The key tells the model which worker asks.
            member.key, member.signalled = next(self._keys), None
            port = member.port if member.role == "bot" else self.ports[0]
            env = {"OPENAI_API_KEY": member.key, "LOOPLINE_HTTP_PORT": str(port)}
            process = member.process = self.processes.start("loopline", member.role, **env)
            self.log.append({"log": process.log.name, "role": member.role, "from": time.time()})
            while process.popen.poll() is None:
                if not (member.ready or member.signalled):
                    member.ready = f"{member.role}_ready" in process.output
                await asyncio.sleep(0.1)
            # A process that finds the store away as it starts says so and exits.
            status = process.popen.returncode
            if member.ready or (member.signalled == signal.SIGTERM and status != 0):
                self.crashes.append(f"{process.log.name} ended with {status}")
            member.ready = False

    @asynccontextmanager
    async def victim(self, role, choose):
        """One member of that role, while another goes on working."""

        def candidates():
            free = [each for each in self.members if each.role == role and each.ready and not each.taken]
            return free if len(free) > 1 else None

        member = choose(await until(candidates, START_SECONDS))
        member.taken = True
        try:
            yield member
            await member.comes_back()
        finally:
            member.taken = False

    @property
    def poller(self):
        def began_polling(bot):
            return max((line["timestamp"] for line in bot.process.logged("telegram_polling")), default="")

        bots = [each for each in self.members if each.role == "bot" and began_polling(each)]
        return max(bots, key=began_polling, default=None)

    @contextmanager
    def outage(self):
        """Mark a time in which nobody can take anything over."""
        self._away_since = time.monotonic()
        yield
        self._outages.append((self._away_since, time.monotonic()))
        self._away_since = None

    def uptime(self):
        """A clock that stands still during an outage."""
        return (self._away_since or time.monotonic()) - sum(end - start for start, end in self._outages)

    def outage_between(self, start, end):
        """In seconds."""
        return sum(max(min(end, ended) - max(start, began), 0) for began, ended in self._outages)
