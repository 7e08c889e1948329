import asyncio
import io
import json
import os
import random
import tarfile
from contextlib import AsyncExitStack

import pytest
import redis

from bot.channel import TryLater
from loopline import tool
from loopline.backups.file_marks import NEWER
from loopline.backups.restoring import restore
from loopline.backups.writing import back_up
from loopline_core.store import access, api_keys, callers, open_store, trail
from loopline_core.store.audit import record
from loopline_core.store.backup.snapshots import BackupError, Snapshot, backup_filter
from loopline_core.store.keys import FORMAT_VERSION, Key
from loopline_core.store.trail_check import NotedHead, verify
from loopline_core.tasks import in_background
from loopline_core.workspaces import workspace_of
from tests.features.waiting.using import parked, pass_time
from tests.support.file_marks import ALONE, MAIL, marks_on, result
from tests.support.redis_server import RedisServer
from tests.support.scripted import call
from tests.support.system import OWNER, RecordingChannel, System
from tests.support.trails import facts_in, fill
from tests.support.waiting import until
from worker.tools.results import Suspension


@pytest.fixture(scope="module")
def second_redis():
    with RedisServer() as server:
        yield server


@pytest.fixture
def target(second_redis, tmp_path):
    """The settings of another machine, with an empty store."""
    second_redis.client.flushall()
    return {"redis_url": second_redis.url, "home": tmp_path / "other"}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "backup.tar.gz"


@pytest.fixture
async def move(make_settings, target, file):
    """Back a running system up, and start another from that backup."""
    async with AsyncExitStack() as exits:

        async def moved(old, channel=None):
            await back_up(old.store, file)
            new = await exits.enter_async_context(System(make_settings(**target), old.tools, channel))
            await restore(new.store, file)
            await new.start_bot()
            await new.start_worker()
            return new

        yield moved


@pytest.fixture
def tools(done):
    @tool(effect="sensitive")
    def restart(name: str) -> str:
        """Restart a service."""
        done.append(name)
        return f"restarted {name}"

    @tool(effect="write")
    async def publish(name: str) -> str:
        """Publish a page."""
        done.append(name)
        if name == "slow":
            await asyncio.Event().wait()
        return f"published {name}"

    return restart, publish


def contents(url):
    with redis.Redis.from_url(url, protocol=2) as client:
        read = {
            b"string": client.get,
            b"hash": client.hgetall,
            b"set": client.smembers,
            b"stream": client.xrange,
            b"list": lambda key: client.lrange(key, 0, -1),
            b"zset": lambda key: client.zrange(key, 0, -1, withscores=True),
        }
        keys = [key for key in client.scan_iter() if key != b"loopline:format"]
        return {key.decode(): (read[client.type(key)](key), round(client.ttl(key), -3)) for key in keys}


async def test_a_waiting_card_still_works_and_its_chat_is_warned(start, move, tools, done):
    old = await start(*tools)
    await old.ask("my name is on file")
    old.model.will(call("restart", name="web"))
    await old.say("restart it")
    card = await old.next_card()
    await old.settled()

    new = await move(old)

    assert "may have been used since" in (await new.next_sent()).text
    assert (await new.press(card)).verdict == "recorded"
    assert (await new.next_sent()).text == "result: restarted web"
    assert done == ["web"]
    assert "my name is on file" in str(await new.transcript())


async def test_an_approved_call_that_had_not_started_is_unknown_and_is_not_run(start, move, tools, done):
    old = await start(*tools)
    old.model.will(call("restart", name="web"))
    await old.say("restart it")
    card = await old.next_card()
    await old.worker.stop()
    await old.press(card)

    new = await move(old)

    await until(lambda: any(sent.text.startswith("result: Outcome unknown") for sent in new.sent_to()))
    assert done == []


@pytest.mark.slow
@pytest.mark.parametrize(("effect", "told"), [("write", "Outcome unknown"), ("read", "Not run: this run")])
async def test_a_postponed_call_ends_at_once_and_is_not_run_again(start, move, done, effect, told):
    @tool(effect=effect)
    async def book() -> object:
        """Book it."""
        done.append("called")
        return Suspension("answer", 3600, "an answer", step=str(len(done)))

    old = await start(book)
    old.model.will(call("book"))
    await old.say("book")
    await parked(old)
    new = await move(old)
    await pass_time(new, 0)
    await until(lambda: any(told in entry.text for entry in new.channel.sent))
    assert done == ["called"]


async def test_effects_in_flight_or_next_in_line_are_unknown(start, move, tools, done):
    old = await start(*tools)
    old.model.will([call("publish", name="slow"), call("publish", name="next")])
    await old.say("publish both")
    await until(lambda: done)

    new = await move(old)

    await new.settled()
    results = [entry.text for entry in await new.transcript() if entry.role == "tool"]
    assert [text.startswith("Outcome unknown") for text in results] == [True, True]
    assert done == ["slow"]


async def test_a_request_that_may_have_been_served_since_asks_before_any_effect(
    start, make_settings, target, file, tools, done
):
    old = await start(*tools, worker=False)
    await old.say("publish it")
    await back_up(old.store, file)

    async with System(make_settings(**target), tools) as new:
        await restore(new.store, file)
        new.model.will(call("publish", name="old"), call("publish", name="new"))
        await new.start_bot()
        await new.start_worker()
        assert "restored from a backup" in (await new.next_card()).request.reason
        await new.say("a new request")
        assert await until(lambda: done) == ["new"]
        assert any(sent.text.startswith("I was restored") for sent in new.sent_to())


async def test_a_restored_request_enters_its_conversation_once(start, move):
    old = await start()
    old.model.will(lambda request: asyncio.Event().wait())
    await old.say("hi")
    await until(lambda: old.model.requests)

    new = await move(old)

    await new.settled()
    assert [entry.text for entry in await new.transcript()] == ["hi", "echo: hi"]


async def test_a_ticket_that_may_have_been_used_does_not_come_back(store, make_settings, target, file):
    ticket = await callers.issue_ticket(store, "grant")
    await back_up(store, file)
    async with open_store(make_settings(**target)) as other:
        await restore(other, file)
        assert await callers.redeem_ticket(other, ticket) is None


async def test_a_plugins_keys_are_copied_as_it_declares_even_when_it_is_off(
    make_settings, target, file, tmp_path
):
    (tmp_path / "notes.py").write_text(
        "from loopline.plugin import Keys, Plugin\n"
        "plugin = Plugin('notes', keys=(Keys('note', ''), Keys('draft', '', per='id', backup=False)))"
    )
    notes = {"plugins": [str(tmp_path / "notes.py")], "disabled_plugins": ["notes"]}
    async with open_store(make_settings(**notes)) as old, open_store(make_settings(**notes, **target)) as new:
        await old.apply([("SET", "loopline:note", "a"), ("SET", "loopline:draft:1", "b")])
        await back_up(old, file)
        await restore(new, file)
        assert await new.call("MGET", "loopline:note", "loopline:draft:1") == ["a", None]


async def test_a_trail_that_grows_and_is_trimmed_during_the_backup_verifies_afterwards(
    store, make_settings, target, file
):
    await fill(store, 1000)
    head = (await verify(store)).head

    async def keep_writing():
        for _ in range(15):
            await fill(other, 3)
            await other.run(trail.TRIM, period=0, limit=2)

    async with store.own_connection() as other:
        await asyncio.gather(back_up(store, file), keep_writing())
    async with open_store(make_settings(**target)) as new:
        await restore(new, file)
        found = await verify(new, NotedHead(head.hash.decode(), head.number))
        *votes, last = await facts_in(new)
    assert (found.faults, found.blanked, last["kind"]) == ([], 0, "restore")
    assert len(votes) >= 1000 and {vote["reason"] for vote in votes} == {"not web"}


async def test_a_store_that_was_started_but_never_used_counts_as_empty(store, make_settings, target, file):
    await fill(store, 2)
    await back_up(store, file)
    async with open_store(make_settings(**target)) as new:
        await new.apply([("HSET", Key.RULES, "rules", "{}"), record("rules")])
        await restore(new, file)
        found = await verify(new)
        assert (found.checked, found.faults) == (3, [])

        await new.call("FLUSHALL")
        await new.apply([record("rules"), record("erase")])
        with pytest.raises(BackupError, match="not empty"):
            await restore(new, file)


async def test_an_unsent_reply_goes_out_as_a_possible_repeat(start, move):
    class Away(RecordingChannel):
        async def pace(self, route):
            tried.append(route)
            raise TryLater("no connection", 60)

    class Noting(RecordingChannel):
        async def send(self, send, part):
            sends.append((part.text, send.resend))
            return send.key

    tried, sends = [], []
    old = await start(channel=Away())
    await old.say("hi")
    await until(lambda: tried)
    await old.bot.stop()

    await (await move(old, Noting())).settled()

    assert sends[0] == ("echo: hi", True)
    assert "You may already have had" in sends[1][0]


async def test_every_type_byte_and_lifetime_survives(command, make_settings, redis_server, target, file):
    data, client = random.Random(1).randbytes(1_500_000), redis_server.client
    client.set("loopline:blob:big", data, ex=50_000)
    client.set("loopline:seen:empty", "")
    client.rpush("loopline:transcript:long", *(f"{number} é\u2028\n" for number in range(1000)))
    client.hset(
        "loopline:vectors", mapping={str(number): data[number : number + 99] for number in range(999)}
    )
    client.zadd("loopline:runs", {str(number): 1.8e12 + number / 8 for number in range(999)} | {"x": "inf"})
    client.sadd("loopline:set", *range(999))
    for number in range(150):
        client.xadd("loopline:episodes:x", {"json": number})
    client.set("another-programs", "key")

    assert (await command("backup", file))[0] == 0
    assert (await command("restore", file, **target))[0] == 0

    of_the_restore = (Key.RESTORING, Key.TRAIL)
    moved = contents(target["redis_url"])
    moved = {key: value for key, value in moved.items() if not key.startswith(of_the_restore)}
    belongs = backup_filter(make_settings())
    assert moved == {key: value for key, value in contents(redis_server.url).items() if belongs(key)}
    assert (len(moved), file.stat().st_mode & 0o777) == (7, 0o600)


async def test_a_backup_of_a_busy_store_is_of_one_moment(store, make_settings, target, file):
    await store.apply([("SET", f"loopline:account:{number}", "0") for number in range(300)])
    moves = []

    async def transfer_forever():
        chance = random.Random(1)
        async with store.own_connection() as writer:
            while True:
                giver, taker = (f"loopline:account:{chance.randrange(400)}" for _ in range(2))
                amount = str(chance.randrange(10**6))
                moves.append(await writer.apply([("DECRBY", giver, amount), ("INCRBY", taker, amount)]))

    async with in_background(transfer_forever(), transfer_forever()):
        await back_up(store, file)
    async with open_store(make_settings(**target)) as other:
        await restore(other, file)

    balances = [int(value) for key, (value, _) in contents(target["redis_url"]).items() if "account" in key]
    assert (sum(balances), any(balances), len(moves) > 5) == (0, True, True)


async def test_where_tracking_is_forbidden_a_backup_needs_the_system_stopped(
    start, command, redis_server, file
):
    system = await start(worker=False)
    redis_server.client.execute_command("ACL", "SETUSER", "default", "-client|tracking")
    try:
        status, printed = await command("backup", file)
        assert (status, "stop the bots" in printed, file.exists()) == (1, True, False)
        await system.bot.stop()
        assert (await command("backup", file))[0] == 0
    finally:
        redis_server.client.execute_command("ACL", "SETUSER", "default", "+@all")


async def test_workspaces_move_and_no_link_is_followed(command, make_settings, target, file, tmp_path):
    (tmp_path / "secret").write_text("outside")
    here, there = (workspace_of(make_settings(**each), OWNER) for each in ({}, target))
    (here / "bin" / "empty").mkdir(parents=True)
    (here / "bin" / "rün").write_bytes(b"\xff\x00")
    (here / "bin" / "rün").chmod(0o4750)
    (here / "link").symlink_to(tmp_path)
    os.mkfifo(here / "pipe")
    for changes, text in (({}, "older"), (target, "newer")):
        workspace_of(make_settings(**changes), "telegram:2").mkdir(parents=True)
        (workspace_of(make_settings(**changes), "telegram:2") / "notes").write_text(text)

    assert "Left out workspaces/telegram%3A1/pipe" in (await command("backup", file))[1]
    assert "telegram:2 is here already" in (await command("restore", file, **target))[1]

    script = there / "bin" / "rün"
    assert (script.read_bytes(), script.stat().st_mode & 0o7777) == (b"\xff\x00", 0o750)
    assert ((there / "link").readlink(), (there / "bin" / "empty").is_dir()) == (tmp_path, True)
    assert (there.parent / "telegram%3A2" / "notes").read_text() == "newer"
    with tarfile.open(file) as archive:
        assert not [name for name in archive.getnames() if "secret" in name]


async def test_nothing_is_overwritten_unasked(start, command, file):
    system = await start()
    assert (await command("backup", file))[0] == 0
    assert "exists" in (await command("backup", file))[1]
    assert "A bot or a worker is using this store" in (await command("restore", file))[1]
    await system.ask("hi")
    status, printed = await command("restore", file)
    assert (status, "The store is not empty" in printed) == (1, True)
    assert (await command("backup", file, "--overwrite"))[0] == 0
    assert sorted(path.name for path in file.parent.glob("*backup*")) == [file.name]


def forged(*members, key="loopline:a", kind="string", **manifest):
    described = {"archive_version": 1, "store_format": 1, "release": "9", "taken_ms": 0, "keys": 1} | manifest
    piece = {"key": key, "type": kind, "ttl_ms": 0, "items": ["value"]}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, member_type, content in [
            ("manifest.json", tarfile.REGTYPE, json.dumps(described)),
            ("store.jsonl", tarfile.REGTYPE, json.dumps(piece)),
            ("workspaces/w", tarfile.DIRTYPE, ""),
            *members,
        ]:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = member_type, content[:50]
            member.size = len(content) if member.isreg() else 0
            archive.addfile(member, io.BytesIO(content.encode()))
    return packed.getvalue()


BAD_ARCHIVES = {
    "empty": b"",
    "not an archive": b"hello",
    "cut in half": forged()[:150],
    "last byte missing": forged()[:-1],
    "wrong checksum": forged()[:-8] + bytes(4) + forged()[-4:],
    "newer": forged(store_format=FORMAT_VERSION + 1),
    "no such format": forged(store_format=0),
    "keys missing": forged(keys=2),
    "foreign key": forged(key="rq:job:1"),
    "wrong type": forged(key="loopline:due"),
    "odd hash": forged(kind="hash"),
    "dot dot": forged(("workspaces/w/../../escaped", tarfile.REGTYPE, "x")),
    "outside": forged(("escaped", tarfile.REGTYPE, "x")),
    "through a link": forged(
        ("workspaces/w/up", tarfile.SYMTYPE, "../../.."), ("workspaces/w/up/escaped", tarfile.REGTYPE, "x")
    ),
    "over a link": forged(
        ("workspaces/w/a", tarfile.SYMTYPE, "../../../escaped"), ("workspaces/w/a", tarfile.REGTYPE, "x")
    ),
    "linked workspace": forged(("workspaces/v", tarfile.SYMTYPE, "..")),
    "hard link": forged(("workspaces/w/a", tarfile.LNKTYPE, "manifest.json")),
}


@pytest.mark.parametrize("name", BAD_ARCHIVES)
async def test_a_bad_archive_is_refused_and_leaves_nothing(command, target, file, name):
    file.write_bytes(BAD_ARCHIVES[name])
    status, printed = await command("restore", file, **target)
    assert (status, "Nothing was restored" in printed) == (1, True)
    assert contents(target["redis_url"]) == {}
    assert [path.name for path in target["home"].rglob("*")] == ["workspaces"]

    file.write_bytes(forged())
    assert (await command("restore", file, **target))[0] == 0


async def test_a_sleeper_and_an_open_question_are_restored(start, move):
    old = await start()
    for step in (call("wait", seconds=600), call("ask_user", question="Which?")):
        old.model.will(step)
        await old.ask("go")
    await old.settled()
    new = await move(old)
    assert "restored from a backup" in (await new.next_sent()).text
    assert await new.ask("prod") == "result: The user answered: prod"
    await pass_time(new, 600)
    assert "The wait is over" in (await new.next_sent()).text


async def test_marks_are_restored_and_a_file_newer_than_the_store_is_marked(start, move, monkeypatch):
    old = await start(allow_tools="*", **ALONE)
    await result(old, "write_file", outside=MAIL, path="theirs.txt", content="x")
    await result(old, "write_file", path="own.txt", content="x")
    take = Snapshot.take

    async def take_then_write(snapshot, store):
        await take(snapshot, store)
        await result(old, "write_file", outside=MAIL, path="late.txt", content="x")

    monkeypatch.setattr(Snapshot, "take", take_then_write)
    await old.settled()
    new = await move(old)
    found = [await marks_on(new, f"{name}.txt") for name in ("theirs", "own", "late")]
    assert found == [MAIL, (), NEWER.outside]


async def test_a_restore_names_the_api_keys_that_work_again(start, command, file, target):
    old = await start()
    for name in ("leaked", "retired", "suspended"):
        await api_keys.add(old.store, name, ["ask"])
    await api_keys.revoke(old.store, "retired")
    await old.store.apply(access.set_role("http:suspended", "revoked"))
    await back_up(old.store, file)
    await api_keys.revoke(old.store, "leaked")

    status, printed = await command("restore", file, **target)
    assert (status, printed.count("the API key")) == (0, 1) and "`loopline keys revoke leaked`" in printed
