"""Redis does not undo a script that fails midway. One bad write must not take the rest with it."""

import pytest
from structlog.testing import capture_logs

from loopline import tool
from loopline_core.outgoing import Outgoing
from loopline_core.store import outbox, timers
from loopline_core.store.keys import Key
from tests.support.scripted import call
from tests.support.waiting import until
from worker.runs.hooks import Hook
from worker.tools.context import RunContext

WRONG_TYPE = ("RPUSH", Key.FORMAT, "private words")


@pytest.fixture
def failures():
    with capture_logs() as logs:
        yield lambda: [line for line in logs if line["event"] == "store_write_failed"]


@pytest.mark.parametrize(
    "write", [WRONG_TYPE, ("HINCRBYFLOAT", "loopline:x", "a", "nan"), ("NO_SUCH",), ("open_run", "private")]
)
async def test_the_reply_is_sent_though_a_hooks_last_write_fails(start, failures, write):
    class Faulty(Hook):
        def after_run(self, run, reply):
            return [write]

    system = await start(lease_seconds=600)
    system.runtime.add_hook(Faulty())
    assert await system.ask("one") == "echo: one"
    assert await system.ask("two") == "echo: two"
    await until(lambda: len(failures()) == 2)
    assert [(line["script"], line["write"].split()[0]) for line in failures()] == [
        ("checkpoint", write[0])
    ] * 2
    assert "private" not in str(failures())


async def test_the_chat_hears_once_that_a_tools_change_was_not_stored(start, failures):
    @tool(effect="write")
    async def note(ctx: RunContext, text: str) -> str:
        ctx.run.stage(WRONG_TYPE)
        return "noted"

    system = await start(note)
    system.model.will(call("note", text="a"), call("note", text="b"))
    assert "could not be stored" in await system.ask("go")
    assert (await system.next_sent()).text == "result: noted"
    assert len(failures()) == 2


async def test_a_timer_a_message_and_a_delivery_go_on_past_a_failed_write(start, failures):
    system = await start(lease_seconds=2)
    route = system.message("").route

    async def ring(argument):
        return [WRONG_TYPE, *outbox.notice(route, "rang")]

    system.runtime.timers["test"] = ring
    await system.store.apply([timers.set_timer("test", "a", 0)])
    assert (await system.next_sent()).text == "rang"

    assert (await system.intake.receive(system.message("hi"), [WRONG_TYPE])).verdict == "accepted"
    assert (await system.next_sent()).text == "echo: hi"

    elsewhere = Outgoing(kind="reply", route=route.but(session_id="telegram:7", line="other"))
    await system.store.apply(outbox.post(elsewhere))
    (delivery,) = await outbox.take_deliveries(system.store, system.store, "other", 1)
    await delivery.finish_entry([WRONG_TYPE, *outbox.notice(route, "sent")])
    assert (await system.next_sent()).text == "sent"
    assert [line["script"] for line in failures()] == ["finish_timer", "accept", "record_delivery"]


async def test_a_command_whose_write_fails_says_so_and_claims_no_success(start, failures):
    system = await start(worker=False)
    await system.store.call("SET", "loopline:timezones", "not a hash", "EX", 60)
    for command in ("/timezone Asia/Tokyo", "/forget all confirm"):
        assert "could not finish" in await system.ask(command)
    await system.delivered()
    assert len(system.channel.sent) == len(failures()) == 2


async def test_one_record_that_the_sweeper_cannot_read_stops_no_process(start, failures):
    system = await start(lease_seconds=2)
    broken = Key.APPROVAL + "broken"
    await system.store.apply(
        [
            ("HSET", broken, "status", "waiting", "request", "{"),
            ("keep", broken),
            ("ZADD", Key.EXPIRIES, "0", "broken"),
        ]
    )
    await until(lambda: failures() or system.worker.task.done() or system.bot.task.done())
    assert [line["script"] for line in failures()] == ["sweep"]
    assert await system.ask("hi") == "echo: hi"
