"""Cut a process off before and after every boundary in a conversation, recover, and check the promises.

A dry run finds the points by wrapping the store, the model, the tools and the platform, so a new script or
send is covered with no change here. A process that is cut off crosses no boundary again, not even in a
`finally`, which is all that the outside can tell of `kill -9`.
"""

import asyncio
from contextlib import ExitStack
from functools import partial
from itertools import groupby, zip_longest
from random import Random

import pytest
from redis import Redis

from loopline_core.store import Store
from tests.support.redis_server import RedisServer
from tests.system.promises.crash_points.cards import OwnCard, QuorumCard
from tests.system.promises.crash_points.trial import POLLS, cross
from tests.system.promises.crash_points.waits import Alert, Deploy

READS = {"GET", "HGET", "HGETALL", "HMGET", "SMEMBERS", "LRANGE", "EXISTS", "TIME"}
READS |= {"HEXISTS", "HLEN", "XLEN", "ZRANGE", "ZRANGEBYSCORE", "ZSCORE"}
SERVERS, DATABASES = 2, 16
SAMPLE_RUNS, SAMPLE_CUTS = 8, 4


@pytest.fixture
def databases(monkeypatch):
    """Each a server and a number. Every script and write to them is a boundary."""
    run, send = Store.run, Store.call

    def command(store, *words, **options):
        action = lambda: send(store, *words, **options)  # noqa: E731
        return action() if words[0] in READS or words[0].startswith("EVAL") else cross(words[0], action)

    monkeypatch.setattr(Store, "call", command)
    monkeypatch.setattr(
        Store, "run", lambda store, script, **args: cross(script.name, lambda: run(store, script, **args))
    )
    with ExitStack() as exits:
        servers = [exits.enter_context(RedisServer()) for _ in range(SERVERS)]
        yield [(server, number) for server in servers for number in range(DATABASES)]


def one_at_a_time(points):
    return [(point,) for point in points]


def one_in_each_step(points):
    """Of each role. Every point is still cut, in a quarter of the conversations."""
    groups = (list(group) for _, group in groupby(sorted(points), key=lambda point: point[:2]))
    return [tuple(filter(None, cuts)) for cuts in zip_longest(*groups)]


def sample(runs):
    """Few cuts in each, since every cut costs a wait for a lease to run out."""
    random = Random(1)
    return [random.sample(cuts, min(len(cuts), SAMPLE_CUTS)) for cuts in random.sample(runs, SAMPLE_RUNS)]


DEALS = {OwnCard: one_at_a_time} | dict.fromkeys((QuorumCard, Deploy, Alert), one_in_each_step)


@pytest.fixture
def sweep(make_settings, databases):
    free = asyncio.Queue()
    for database in databases:
        free.put_nowait(database)

    async def play(conversation, *options):
        server, number = database = await free.get()
        url = f"{server.url}?db={number}"
        trial = conversation(partial(make_settings, redis_url=url, lease_seconds=2), *options)
        try:
            await trial.play()
        except Exception as error:
            error.add_note(f"{conversation.__name__}, in the step {trial.step!r}, cut at {trial.cuts}")
            raise
        with Redis.from_url(url) as client:
            client.flushdb()
        free.put_nowait(database)
        return trial

    async def sweep(conversation, pick=list):
        dry = await play(conversation)
        assert dry.broken_promises() == []
        labels = {f"{point.role} {point.place}" for point in dry.points}
        assert {*dry.landmarks, "worker after checkpoint", "bot after send"} <= labels

        runs = pick(DEALS[conversation](dry.points))
        async with asyncio.TaskGroup() as group:
            playing = [group.create_task(play(conversation, cuts)) for cuts in runs]
        trials = [each.result() for each in playing]
        assert [broken for trial in trials for broken in trial.broken_promises()] == []

        # A cut can make a run skip a later point, which then gets a run of its own.
        skipped = [cut for trial in trials for cut in trial.cuts if cut not in trial.points]
        again = await asyncio.gather(*(play(conversation, (cut,)) for cut in skipped))
        assert [broken for trial in again for broken in trial.broken_promises()] == []
        # How timed work falls varies from run to run; every other point must have been reached.
        missed = [trial.cuts[0] for trial in again if trial.cuts[0] not in trial.points]
        assert [cut for cut in missed if cut.place.split()[-1] not in (*POLLS, "renew", "trim_trail")] == []
        print(
            f"{conversation.__name__}: {sum(map(len, runs)) - len(missed)} of {len(dry.points)} crash points"
        )

    return sweep


async def test_the_promises_hold_at_a_sample_of_crash_points(sweep):
    async with asyncio.TaskGroup() as group:
        for conversation in DEALS:
            group.create_task(sweep(conversation, sample))


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("conversation", DEALS)
async def test_the_promises_hold_at_every_crash_point(sweep, conversation):
    await sweep(conversation)
