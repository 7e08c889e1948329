from loopline import tool
from loopline.cli.audit_output import sentence
from tests.features.waiting.using import parked, pass_time
from tests.support.scripted import call
from tests.support.trails import facts_in
from worker.tools.results import Suspension


async def test_the_audit_trail_shows_one_start_for_a_call_that_put_off_its_work(start, done):
    @tool(effect="write")
    async def book() -> object:
        done.append("tried")
        return Suspension("answer", 3600, "an answer", step="1") if len(done) == 1 else "booked"

    system = await start(book)
    system.model.will(call("book"))
    await system.say("book")
    await parked(system)
    await pass_time(system, 3600)
    assert (await system.next_sent()).text == "result: booked"
    assert [sentence(each).partition(" (")[0] for each in await facts_in(system.store)] == [
        "book started for telegram:1",
        "book for telegram:1 was tried again, having put off its work",
        "book for telegram:1 succeeded",
    ]
