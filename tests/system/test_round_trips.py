"""Each wait for Redis adds to every answer's delay, so the hooks must read together."""

from loopline_core.store.connection.pipe import Pipe
from tests.support.system import OWNER


async def test_all_that_a_message_needs_is_asked_for_at_once(start, monkeypatch):
    system, batches, exchange = await start(), [], Pipe._exchange

    async def recording(pipe, batch):
        batches.append({str(part) for request in batch for part in request.command[1:2]})
        await exchange(pipe, batch)

    monkeypatch.setattr(Pipe, "_exchange", recording)
    await system.ask("hi")

    families = ("erasing", "posts", "facts", "memory-marks")
    needed = {"loopline:timezones", *(f"loopline:{family}:{OWNER}" for family in families)}
    reads = [batch & needed for batch in batches if batch & needed]
    assert set().union(*reads) == needed
    # The run's status event leaves first, and takes along whatever is queued by then.
    assert len(reads) <= 2
