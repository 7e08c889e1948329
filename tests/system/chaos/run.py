"""One chaos run, from starting the servers to its report."""

import asyncio
import os
import time
from contextlib import AsyncExitStack

from tests.support.model_server import ModelServer
from tests.support.processes import Processes
from tests.system.chaos import evidence
from tests.system.chaos.breakages import BREAKAGES, broken_copy
from tests.system.chaos.cluster import Cluster
from tests.system.chaos.errands import Errands, Mind
from tests.system.chaos.faults import Faults
from tests.system.chaos.judging import judge
from tests.system.chaos.model import Model
from tests.system.chaos.pace import Pace
from tests.system.chaos.parcels import Parcels, parcel_reply
from tests.system.chaos.people import Crowd
from tests.system.chaos.platforms import Slack, Telegram
from tests.system.chaos.proxy import proxy_to
from tests.system.chaos.stages import SHARES, Stages, doctor_reply
from tests.system.chaos.stops import Stops, chore_reply
from tests.system.chaos.stores import STORES

LAST_WORDS_SECONDS = 2
SETTINGS = {
    "LOOPLINE_OWNERS": "telegram:1",
    "LOOPLINE_ALLOWED_USERS": "telegram:*,slack:*",
    "LOOPLINE_TELEGRAM_RATE": "0",
    "LOOPLINE_MODEL_TIMEOUT": "5",
}


async def run_chaos(
    folder, *, seed, messages, faults, seconds, redis="sentinel", stages=(*SHARES,), only=(), breaking=None
):
    """A breakage brings its own Redis, stages and faults."""
    source = None
    if breaking:
        breakage, source = BREAKAGES[breaking], broken_copy(breaking, folder / "broken")
        redis, stages, only = breakage.redis, breakage.stages, breakage.faults
    run = Run(folder, seed)
    async with AsyncExitStack() as exits:
        await run.set_up(exits, STORES[redis](), source, messages, seconds)
        exits.callback(run.keep_evidence)
        await run.play(stages, faults, seconds, only)
        await asyncio.sleep(LAST_WORDS_SECONDS)
        return judge(run, await evidence.read_records(run.cluster.processes))


class Run:
    def __init__(self, folder, seed):
        self.folder, self.seed, self.began = folder, seed, time.monotonic()
        self.model = Model(seed, [Mind(seed).reply, chore_reply, parcel_reply, doctor_reply])

    async def set_up(self, exits, redis, source, messages, seconds):
        enter, seed = exits.enter_async_context, self.seed
        exits.enter_context(redis)
        self.telegram, self.slack = platforms = await enter(Telegram()), await enter(Slack())
        self.provider = await enter(ModelServer(self.model, key=None, record=False))
        env = SETTINGS | self.provider.env
        processes = exits.enter_context(Processes(self.folder, **env))
        processes.env = _without_own_settings(processes.env, env)
        self.cluster = await enter(Cluster(redis, processes).supervised())
        self.stages = Stages(self.cluster, *platforms, await enter(proxy_to(self.cluster.ports)), source)
        self.pace = Pace(messages, seconds, self.cluster.uptime, self.telegram.unconfirmed)
        self.crowd = Crowd(seed, self.pace, self.stages, *platforms)
        self.errands = Errands(seed, self.pace, self.folder, self.cluster.ports, *platforms)
        self.stops, self.parcels = Stops(seed, self.pace, *platforms), Parcels(seed, self.pace, *platforms)
        self.faults = Faults(seed, self.cluster, self.crowd, self.model, *platforms)

    async def play(self, stages, faults, seconds, only):
        async def after_the_upgrade(play):
            await self.stages.upgraded.wait()
            await play()

        await self.stages.begin(stages[0])
        async with asyncio.TaskGroup() as group:
            group.create_task(self.crowd.talk())
            group.create_task(self.parcels.run())
            group.create_task(after_the_upgrade(self.errands.run))
            group.create_task(after_the_upgrade(self.stops.run))
            for place, stage in enumerate(stages):
                if place:
                    await self.stages.move_to(stage)
                share = SHARES[stage] / sum(SHARES[each] for each in stages[place:])
                number = round((faults - self.faults.struck.total()) * share)
                await self.faults.rain(stage, number, seconds / faults, only)
            self.pace.faults_over = True

    def keep_evidence(self):
        approvers = self.crowd.approvers
        evidence.keep_lines(
            self.folder,
            chats=self.crowd.read(),
            errands=self.errands.read(),
            stops=self.stops.read(),
            parcels=self.parcels.read(),
            approvers=(each._asdict() for each in (*approvers.acts, *approvers.copies())),
            faults=self.faults.log,
            processes=self.cluster.log,
        )
        evidence.keep_store(self.folder, self.cluster.redis)


def _without_own_settings(env, wanted):
    """A developer's settings must not send the run anywhere but to the simulators."""
    ours = ("LOOPLINE_", "OPENAI_", "ANTHROPIC_", "TELEGRAM_", "SLACK_", "MATRIX_", "DISCORD_", "PORT")
    inherited = {name for name, value in os.environ.items() if name.startswith(ours) and env[name] == value}
    return {name: value for name, value in env.items() if name not in inherited} | wanted
