"""What is measured. Each function gives figures by name."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from statistics import median

from benchmarks.stage import OWNER, Stage, cpu_seconds, memory_mb
from loopline_core.approvals import ApprovalRequest
from loopline_core.configuration import build_settings
from loopline_core.messages import Route, Sender
from loopline_core.records import new_id
from loopline_core.store import Write, approvals, open_store
from loopline_core.store.keys import Key

Figures = dict[str, float]
MODEL_SECONDS = 2


async def idle(stage: Stage) -> Figures:
    await asyncio.sleep(3)
    return {"idle_mb": memory_mb(), "request_bytes": stage.request_bytes}


async def turn_ms(stage: Stage, turns: int = 60) -> float:
    """The median of turns taken one at a time, with an instant model."""
    seconds = []
    for _ in range(turns):
        seconds.append(await stage.seconds_for([None]))
        await asyncio.sleep(0.03)
    return median(seconds) * 1000


async def by_turns_ms(*works: Callable[[], Awaitable[float]], times: int = 200) -> list[float]:
    """The median of each. They take turns, so that other load on the machine falls on all alike."""
    seconds: list[list[float]] = [[] for _ in works]
    for _ in range(times):
        for work, taken in zip(works, seconds, strict=True):
            taken.append(await work())
            await asyncio.sleep(0.02)
    return [median(taken) * 1000 for taken in seconds]


async def crowd(stage: Stage, chats: int, model_seconds: float = MODEL_SECONDS) -> Figures:
    stage.model.delay = model_seconds
    before, peak_mb = cpu_seconds(), 0.0
    answering = asyncio.create_task(stage.seconds_for([None] * chats))
    while not answering.done():
        await asyncio.wait([answering], timeout=1)
        peak_mb = max(peak_mb, await asyncio.to_thread(memory_mb))
    seconds = answering.result()
    # Work that follows the last answer counts too.
    await asyncio.sleep(0.5)
    used, stage.model.delay = cpu_seconds() - before, 0
    parts = {f"cpu_ms_{part}": spent * 1000 / chats for part, spent in used.items()}
    return {"crowd_s": seconds, "crowd_mb": peak_mb, "cpu_ms": used.total() * 1000 / chats, **parts}


async def working_turns(stage: Stage, chats: int) -> Figures:
    """A crowd whose turns have four rounds and three reads."""
    stage.reads = 3
    await stage.seconds_for([None])
    return {f"working_{name}": value for name, value in (await crowd(stage, chats, model_seconds=0)).items()}


async def after_many_turns(stage: Stage, turns: int) -> Figures:
    aged, fresh = partial(stage.seconds_for, [OWNER]), partial(stage.seconds_for, [None])
    for _ in range(turns):
        await aged()
    return dict(zip(("aged_ms", "fresh_ms"), await by_turns_ms(aged, fresh, times=60), strict=True))


async def streaming_cpu_ms(stage: Stage, tokens: int, answers: int = 5) -> float:
    stage.streamed_tokens, before = tokens, cpu_seconds()
    await stage.seconds_for([None] * answers)
    stage.streamed_tokens = 0
    return (cpu_seconds() - before).total() * 1000 / answers


async def fill_store(stage: Stage, sessions: int, cards: int) -> None:
    """Copy the keys of a real chat under other ids, and open cards through the store's own operation."""
    template = 999
    await stage.seconds_for([template])
    async with open_store(build_settings(home=stage.folder)) as store:
        run_id = (await store.call("ZRANGE", Key.RUNS, -1, -1))[0]
        keys = [*await store.call("KEYS", f"*telegram:{template}*"), Key.RUN + run_id]
        for first in range(0, sessions, 500):
            writes: list[Write] = []
            for number in range(first, min(first + 500, sessions)):
                copy_id, user = new_id(), f"telegram:{10**9 + number}"
                renamed = (key.replace(f"telegram:{template}", user).replace(run_id, copy_id) for key in keys)
                writes += [("COPY", key, copy) for key, copy in zip(keys, renamed, strict=True)]
                writes.append(("index", Key.RUNS, copy_id))
                if number < cards:
                    writes.append(_card(user, copy_id))
            await store.apply(writes)
        # A real store's log would have been rewritten long ago, not while the next figure is taken.
        while "aof_rewrite_in_progress:1" in await store.call("INFO", "persistence"):
            await asyncio.sleep(0.2)
        assert await store.call("ZCARD", Key.EXPIRIES) == cards
        assert await store.call("DBSIZE") > sessions * 3


def _card(user: str, run_id: str) -> Write:
    route = Route(channel="telegram", session_id=user, line=None)
    request = ApprovalRequest(
        id=new_id(),
        run_id=run_id,
        call_id=f"{run_id}-1-1",
        route=route,
        requester=Sender(id=user),
        tool="shell",
        arguments='{"command": "uptime"}',
        reason="This tool is sensitive.",
    )
    return approvals.open_approval(request, ttl=86_400, scope_id=user, reachable=True)
