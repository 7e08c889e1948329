"""Everything that goes wrong. A fault returns once it has struck and is over."""

import asyncio
import signal
import time
from collections import Counter
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import cycle
from random import Random

from tests.support.waiting import until
from tests.system.chaos.cluster import LEASE_SECONDS
from tests.system.chaos.model import SPOILERS
from tests.system.chaos.store_faults import StoreFaults

STRIKE_SECONDS = 240
PLATFORM_FAULTS = {"429": [429], "500": [500, 502], "hang": ["hang", "accept_hang"], "cut": ["drop", "reset"]}
SENDS = {"telegram": "sendMessage", "slack": "chat.postMessage"}
OTHER_METHODS = {
    "telegram": ["getUpdates", "editMessageText", "answerCallbackQuery", "deleteMessage"],
    "slack": ["chat.update", "users.info", "conversations.history", "conversations.replies"],
}
FILE_METHODS = {
    "telegram": ["getFile", "file", "sendDocument"],
    "slack": ["download", "upload", "files.completeUploadExternal"],
}
# A Sentinel group needs about half a minute to be whole again.
FAULTS_TO_A_GRAVE_ONE = 16
LATE_MESSAGES = 20


class Faults:
    def __init__(self, seed, cluster, crowd, model, telegram, slack):
        self.struck = Counter()
        self.log = []
        self.pollers_lost = []
        self.store = StoreFaults(cluster)
        self._grave = cycle(self.store.grave)
        self._seed = seed
        self._cluster, self._crowd, self._model = cluster, crowd, model
        self._platforms = {"telegram": telegram, "slack": slack}
        self._kinds = {
            "kill worker": self._kill_worker,
            "kill bot": self._kill_bot,
            "freeze worker": self._freeze_worker,
            "freeze bot": self._freeze_bot,
            "SIGTERM worker": partial(self._terminate, "worker"),
            "SIGTERM bot": partial(self._terminate, "bot"),
            "cut Slack sockets": self._cut_sockets,
            "deliver twice": self._deliver_twice,
            "deliver late": self._deliver_late,
            "spoil files": self._spoil_files,
            "model outage": self._model_outage,
            **self.store.mild,
            **self.store.grave,
        }
        for kind in PLATFORM_FAULTS:
            self._kinds[f"model {kind}"] = partial(self._spoil_model, kind)
            self._kinds |= {f"{name} {kind}": partial(self._spoil_platform, name, kind) for name in SENDS}

    async def rain(self, stage, number, seconds_apart, only=()):
        """Returns when the last is over. Faults overlap."""
        random = Random(f"faults {self._seed} {stage}")
        async with asyncio.TaskGroup() as group:
            for kind in self._deal(stage, number, only, random):
                await asyncio.sleep(random.uniform(0, 2 * seconds_apart))
                group.create_task(self._strike(stage, kind, Random(random.random())))

    def _deal(self, stage, number, only, random):
        """From shuffled decks, so that a short run meets every kind, with the grave ones spaced out."""
        # The release cannot follow a failover, and its own faults are not what is looked for.
        left_out = {"release": ["freeze bot", "spoil files"], "webhooks": ["cut Slack sockets"]}.get(
            stage, []
        )
        everyday = [kind for kind in self._kinds if kind not in (*self.store.grave, *left_out)]
        hand, deck = list(only) or [*everyday, "kill worker"], []
        while len(deck) < number:
            deck += random.sample(hand, len(hand))
        if not only and stage != "release":
            for place in range(min(2, number - 1), number, FAULTS_TO_A_GRAVE_ONE):
                deck.insert(place, next(self._grave))
        return deck[:number]

    async def _strike(self, stage, kind, random):
        self.log.append(entry := {"stage": stage, "fault": kind, "from": time.time()})
        await self._kinds[kind](random)
        self.struck[kind] += 1
        entry["to"] = time.time()

    @asynccontextmanager
    async def _busy_worker(self, random):
        """An idle worker's end would test nothing, so wait a little for it to have work."""
        async with self._cluster.victim("worker", random.choice) as worker:
            give_up = time.monotonic() + 3
            await until(lambda: self._model.chats_at(worker.key) or time.monotonic() > give_up)
            self._model.worker_lost(worker.key)
            yield worker

    async def _kill_worker(self, random):
        async with self._busy_worker(random) as worker:
            worker.kill()

    async def _freeze_worker(self, random):
        async with self._busy_worker(random) as worker:
            await _freeze(worker.process, random)

    @asynccontextmanager
    async def _bot(self, random):
        def mostly_the_poller(bots):
            poller = self._cluster.poller
            return poller if poller in bots and random.random() < 0.8 else random.choice(bots)

        async with self._cluster.victim("bot", mostly_the_poller) as bot:
            if bot is self._cluster.poller:
                self.pollers_lost.append(time.monotonic())
            yield bot

    async def _kill_bot(self, random):
        async with self._bot(random) as bot:
            bot.kill()

    async def _freeze_bot(self, random):
        async with self._bot(random) as bot:
            await _freeze(bot.process, random)

    async def _terminate(self, role, random):
        async with self._cluster.victim(role, random.choice) as member:
            member.terminate()

    async def _cut_sockets(self, random):
        outbound = self._platforms["slack"].outbound
        await until(lambda: outbound.sockets, STRIKE_SECONDS)
        # A socket that is already closing has no transport.
        with suppress(AttributeError):
            outbound.cut_sockets()

    async def _deliver_twice(self, random):
        for room, message in await until(lambda: list(self._crowd.recent)):
            room.deliver_again(message)

    async def _deliver_late(self, random):
        for server in self._platforms.values():
            server.delays += [random.choice((0, 0.5, 1, 2)) for _ in range(LATE_MESSAGES)]

    async def _spoil_files(self, random):
        """One download or upload on each platform."""
        kinds = [kind for each in PLATFORM_FAULTS.values() for kind in each]
        platforms = self._platforms.items()
        faults = [
            each.fail(random.choice(FILE_METHODS[name]), random.choice(kinds)) for name, each in platforms
        ]
        await until(lambda: all(fault.fired for fault in faults), STRIKE_SECONDS)

    async def _model_outage(self, random):
        """Longer than the retries, so some runs must say that they failed."""
        self._model.down = True
        await asyncio.sleep(5)
        self._model.down = False

    async def _spoil_model(self, kind, random):
        struck = asyncio.Event()
        self._model.spoilers += [(struck, random.choice(SPOILERS[kind])) for _ in range(random.randint(1, 6))]
        await until(struck.is_set, STRIKE_SECONDS)

    async def _spoil_platform(self, name, kind, random):
        server, how = self._platforms[name], PLATFORM_FAULTS[kind]
        server.fail(random.choice(OTHER_METHODS[name]), random.choice(how))
        fault = server.fail(SENDS[name], random.choice(how), times=random.randint(1, 4))
        await until(lambda: fault.fired, STRIKE_SECONDS)


async def _freeze(process, random):
    """For longer than its leases last."""
    process.signal(signal.SIGSTOP)
    await asyncio.sleep(LEASE_SECONDS + random.uniform(1, 5))
    process.signal(signal.SIGCONT)
