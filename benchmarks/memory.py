"""The Redis memory that a finished turn keeps, and which keys hold it."""

import asyncio
import secrets
from collections import Counter
from typing import NamedTuple

from benchmarks import pages
from benchmarks.report import verdict
from benchmarks.stage import EXTRACTION_PROMPT, QUESTION, Stage, staged
from loopline_core.configuration import build_settings
from loopline_core.store import Store, health, open_store
from loopline_core.store.backup.snapshots import scan
from loopline_core.store.keys import Key
from tests.support.model_server import Call, Reply, Request
from tests.support.waiting import until

CHATS, READS, ANSWER_CHARS = 300, 3, 1000
GOAL_BYTES = 8000
TURNS = {
    "prose": "Reads prose",
    "code": "Reads code",
    "logs": "Reads logs full of ids",
    "hi": 'Says "hi"',
}


class Kept(NamedTuple):
    """Bytes for each turn."""

    total: float
    by_family: dict[str, float]
    later: float
    """For the next turn in the same chat."""


def reading(kind: str, request: Request) -> Reply:
    """Read three pages, one in each round, and then answer in prose."""
    if request.system.startswith(EXTRACTION_PROMPT):
        return Reply("{}")
    asked = QUESTION.findall(" ".join(request.texts("user")))
    number, read = int(asked[-1]), len(request.texts("tool")) - READS * (len(set(asked)) - 1)
    if read < READS:
        arguments = f'{{"kind": "{kind}", "number": {number * READS + read}}}'
        # As long and as random as a provider's ids.
        return Reply(calls=[Call(f"call_{secrets.token_urlsafe(18)}", "read_page", arguments)])
    return Reply(f"Hello a{number}! {pages.page('prose', -number, ANSWER_CHARS)}")


async def _used(store: Store) -> int:
    """Without the buffers of clients and of the log, which come and go."""
    facts = await health.server_facts(store)
    return int(facts["used_memory"]) - int(facts["mem_clients_normal"]) - int(facts["mem_aof_buffer"])


async def _by_family(store: Store) -> Counter[str]:
    used: Counter[str] = Counter()
    for key in {key async for keys in scan(store) for key in keys}:
        used[key.split(":")[1]] += await store.call("MEMORY", "USAGE", key, "SAMPLES", 0) or 0
    return used


async def _turns(stage: Stage, store: Store, first_chat: int) -> None:
    await stage.seconds_for(range(first_chat, first_chat + CHATS))

    async def is_settled() -> bool:
        return not await store.call("EXISTS", Key.DUE, Key.DELIVERIES + "telegram")

    await until(is_settled, 60)
    # Redis trims its clients' buffers within seconds.
    await asyncio.sleep(3)


async def measure(kind: str) -> Kept:
    async with (
        staged("loopline", config=f'tools = ["{pages.__file__}"]') as stage,
        open_store(build_settings(home=stage.folder), upgrade=False) as store,
    ):
        if kind != "hi":
            stage.model.otherwise = lambda request: reading(kind, request)
        # The first crowd also pays for loading scripts, and for Redis's statistics on each command.
        await _turns(stage, store, 10_000)
        families, before = await _by_family(store), await _used(store)
        await _turns(stage, store, 20_000)
        families, after = await _by_family(store) - families, await _used(store)
        await _turns(stage, store, 20_000)
        later = await _used(store) - after
    by_family = {name: size / CHATS for name, size in families.items()}
    return Kept((after - before) / CHATS, by_family, later / CHATS)


async def report() -> str:
    kept = {kind: await measure(kind) for kind in TURNS}
    families = [name for name, size in Counter(kept["prose"].by_family).most_common() if size >= 250]
    heads = ["Turn", "Total", *(f"`{name}`" for name in families), "The rest", "Within 8 kB", "Next turn"]
    lines = [
        f"Redis memory that a turn keeps, in kB, over {CHATS} new chats. The total is by `INFO memory`, "
        "and each family of keys by `MEMORY USAGE`.\n",
        f"| {' | '.join(heads)} |",
        "|---" * len(heads) + "|",
    ]
    for kind, (total, by_family, later) in kept.items():
        sizes = [by_family.get(name, 0) for name in families]
        cells = " | ".join(f"{size / 1000:.1f}" for size in (total, *sizes, total - sum(sizes)))
        lines.append(f"| {TURNS[kind]} | {cells} | {verdict(total <= GOAL_BYTES)} | {later / 1000:.1f} |")
    return "\n".join(lines)
