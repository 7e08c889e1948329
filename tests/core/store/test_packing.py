"""What is finished is compressed, and reads as it did before."""

import pytest

from benchmarks.pages import page, read_page
from loopline.backups.restoring import restore
from loopline.backups.writing import back_up
from loopline.features.console.run_records import latest_request, load_events, load_summaries
from loopline.plugin import Keys
from loopline_core.store import history, packing, runs, turns
from loopline_core.store.keys import Key
from loopline_core.store.transcript_cache import TranscriptCache
from loopline_core.transcript import Entry
from tests.support.command import command  # noqa: F401
from tests.support.contents import everything_in
from tests.support.scripted import call
from tests.support.system import OWNER
from tests.support.waiting import until

ANSWER = "It says “zebra”.\n" + page("prose", 9, 500).strip()


async def work(system):
    """Three reads and an answer. Gives the run's id."""
    system.model.will(*(call("read_page", kind="prose", number=number) for number in range(3)), ANSWER)
    receipt = await system.say("read them")
    await system.next_sent()
    await system.settled()
    return receipt.run_id


async def packed_work(system):
    run_id = await work(system)
    await until(lambda: system.store.call("HEXISTS", Key.RUN + run_id, packing.PACKED))
    return run_id


async def step(turn, *entries, then="work"):
    writes = [runs.append_entry(turn.record.conversation, entry) for entry in entries]
    await turn.checkpoint({}, writes, then=then, progress=True, stopping=False)


def words(number, chars=2000):
    return Entry(role="user", text=page("code", number, chars))


async def test_a_working_turn_keeps_less_than_its_text_and_reads_back(start, command, redis_server):  # noqa: F811
    system = await start(read_page)
    run_id, client = await packed_work(system), redis_server.client
    keys = [Key.RUN + run_id, *client.keys(Key.TRANSCRIPT + "*")]
    assert sum(client.memory_usage(key, samples=0) for key in keys) < 10_000
    assert client.pttl(Key.RUN + run_id) > system.store.retention_ms - 60_000

    await system.ask("and now?")
    texts = [entry.text for entry in system.model.requests[-1].entries if entry.text]
    assert texts == ["read them", *(page("prose", number) for number in range(3)), ANSWER, "and now?"]
    assert (await runs.load_run(system.store, run_id)).reply == ANSWER
    assert (await command("runs", "show", run_id))[1].count("read_page") >= 3


async def test_every_reader_sees_a_run_alike_before_and_after_it_is_packed(start, monkeypatch):
    ended, pack = [], turns.Turn.pack

    async def put_off(turn):
        ended.append(turn)

    monkeypatch.setattr(turns.Turn, "pack", put_off)
    system = await start(read_page)
    store, run_id = system.store, await work(system)
    await store.apply([history.annotate(run_id, mine="a plugin's")])

    async def as_read():
        run = await history.load(store, run_id)
        pages = [await load_events(store, run_id, upto, 3) for upto in (None, 4, 1)]
        console = (await load_summaries(store, [run_id]), pages, await latest_request(store))
        return run.record, sorted(map(str, run.steps)), run.fields["mine"], console

    before = await as_read()
    # The second is a replay, after a lost reply.
    for _ in range(2):
        await pack(ended[-1])
        assert sorted(await store.call("HKEYS", Key.RUN + run_id)) == ["mine", "packed", "status"]
        assert await as_read() == before

    await store.call("DEL", Key.RUN + run_id)
    await pack(ended[-1])
    assert not await store.call("EXISTS", Key.RUN + run_id)


async def test_it_survives_a_backup_and_is_erased_by_forget_all(start, redis_server, tmp_path):
    system = await start(read_page)
    store, run_id = system.store, await packed_work(system)
    before = await system.transcript(), await history.load(store, run_id)
    await back_up(store, tmp_path / "backup")
    assert "zebra" in everything_in(redis_server.client)
    await system.ask("/forget all confirm")
    await system.settled()
    assert "zebra" not in everything_in(redis_server.client)

    for service in system.services:
        await service.stop()
    redis_server.client.flushall()
    await restore(store, tmp_path / "backup")
    assert (await system.transcript(), await history.load(store, run_id)) == before


async def test_caches_follow_blocks_among_the_plain_entries_of_a_dead_worker(start):
    system = await start(worker=False)
    store, caches, expected = system.store, [TranscriptCache(), TranscriptCache()], []
    for number in range(9):
        await system.say("next")
        turn = await turns.claim(store, OWNER, caches[number % 2])
        assert turn.transcript == expected
        # The longest turns make a block midway.
        added = [words(number * 100 + index, 30_000 if number % 4 == 1 else 200) for index in range(12)]
        expected += added
        for index in range(0, 10, 2):
            await step(turn, *added[index : index + 2])
        if number % 3 == 0:
            await store.call("HDEL", Key.SESSION + OWNER, "lease")
            turn = await turns.claim(store, OWNER, caches[(number + 1) % 2])
        await step(turn, *added[10:], then="end")
        assert await system.transcript() == expected
    assert await store.call("LLEN", Key.TRANSCRIPT + turn.record.conversation) < len(expected) / 2


async def test_a_checkpoint_that_a_weak_redis_lost_costs_no_earlier_entry(start):
    system = await start(worker=False)
    for number in (0, 2):
        await system.say("next")
        turn = await turns.claim(system.store, OWNER)
        await step(turn, words(number))
        await system.store.call("RPOP", Key.TRANSCRIPT + turn.record.conversation, binary=True)
        await step(turn, words(number + 1), then="end")
    assert await system.transcript() == [words(number) for number in range(4)]


async def test_a_damaged_block_does_not_block_its_session(start):
    system = await start()
    await system.ask("one")
    conversation = await runs.current_conversation(system.store, OWNER)
    await system.store.call(
        "RPUSH", Key.TRANSCRIPT + conversation, packing.pack_entries([words(0).dump()])[:-9]
    )
    assert await system.ask("two") == "echo: two"
    assert "could not be read" in system.model.requests[-1].entries[-2].text
    with pytest.raises(ValueError, match="damaged"):
        await system.transcript()


async def test_a_short_stream_takes_little_room_and_keeps_its_ids(store):
    stream = Keys("said", "A stream", per="scope")("someone")
    for number in (5, 6):
        await store.apply(stream.write("XADD", f"{number}-0", "json", "{}"))
        assert await store.call("MEMORY", "USAGE", stream.name) < 2000
    assert [place for place, _ in await store.call("XRANGE", stream.name, "-", "+")] == ["5-0", "6-0"]
    assert await store.call("KEYS", "loopline:said*") == [stream.name]
    assert await store.call("PTTL", stream.name) > 0
