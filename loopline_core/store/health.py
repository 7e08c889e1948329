"""The store's health: whether it takes writes, and whether it keeps them. Nothing here writes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import structlog
from redis.exceptions import ResponseError

from loopline_core.programs import OLDEST_REDIS
from loopline_core.store.client import Store, pairs
from loopline_core.store.connection.embedded import full_disk
from loopline_core.store.connection.pipe import StoreUnavailable
from loopline_core.store.connection.replicas import ADVICE
from loopline_core.tasks import in_background

log = structlog.get_logger()

REFUSALS = {
    "maxmemory": "It is full, so no message can be stored: raise `maxmemory`, or free some memory.",
    "read only": "It is a read-only replica: point REDIS_URL at the primary.",
    "misconf": "It cannot write to its disk: free some space there, and see its log.",
    "too few replicas": f"Too few replicas confirm its writes: {ADVICE}.",
    "noreplicas": "It has too few replicas to take writes: start them, or lower `min-replicas-to-write`.",
}


async def write_problem(store: Store) -> str | None:
    """Why no message could be stored now, and what to do. It does not retry, so it answers at once."""
    if disk := full_disk(store.settings):
        return f"Its disk is full: free some space for {disk}."
    try:
        # Redis treats a script with this header as a write, and refuses it when it is full or read-only.
        await store.call_once("EVAL", "#!lua\nreturn 1", 0)
    except (StoreUnavailable, ResponseError) as error:
        cause = str(error).lower().replace("readonly", "read only")
        otherwise = f"It refuses scripts ({error}): use Redis {OLDEST_REDIS}.0 or later, and allow EVAL."
        if isinstance(error, StoreUnavailable):
            otherwise = f"It does not answer ({error})."
        return next((text for sign, text in REFUSALS.items() if sign in cause), otherwise)
    return None


async def server_facts(store: Store) -> dict[str, str]:
    """Fields from INFO and CONFIG. Hosted servers often disable CONFIG, so INFO is preferred."""
    facts: dict[str, str] = {}
    with suppress(ResponseError):
        lines = (await store.call("INFO")).splitlines()
        facts |= dict(line.split(":", 1) for line in lines if ":" in line)
    with suppress(ResponseError):
        for name in ("appendfsync", "save"):
            facts |= pairs(await store.call("CONFIG", "GET", name))
    return facts


async def durability_warnings(store: Store) -> list[str]:
    """One line for each way in which this server may lose data, with its fix."""
    facts = await server_facts(store)
    warnings = []
    policy = facts.get("maxmemory_policy")
    if policy is None:
        warnings.append("Redis does not say whether it evicts keys: check for `maxmemory-policy noeviction`.")
    elif policy != "noeviction" and facts.get("maxmemory") != "0":
        warnings.append(
            f"Redis can evict keys when it is full ({policy}), which loses messages and approvals: "
            "set `maxmemory-policy noeviction`."
        )

    fix = "`appendonly yes` and `appendfsync always`"
    if "aof_enabled" not in facts:
        warnings.append(f"Redis does not say whether it has persistence: check for {fix}.")
    elif facts["aof_enabled"] == "0":
        loss = "all data" if facts.get("save") == "" else "everything since its last snapshot"
        warnings.append(f"Redis has no persistence for each write, so a crash loses {loss}: set {fix}.")
    elif "appendfsync" not in facts:
        warnings.append("Redis does not say how often it syncs to disk: check for `appendfsync always`.")
    elif facts["appendfsync"] != "always":
        warnings.append(
            f"Redis has `appendfsync {facts['appendfsync']}`, so a power cut loses its latest writes: "
            "set `appendfsync always`."
        )
    return warnings


@asynccontextmanager
async def overfilling_on(stop: asyncio.Event, store: Store) -> AsyncIterator[None]:
    """Once `stop` is set, record the work in progress even if Redis is full, and log any write problem.

    That takes Redis a little past its limit. Waiting for room would use up the grace period, and then
    lose the results of effects that have run.
    """

    async def watch() -> None:
        await stop.wait()
        store.may_overfill = True
        if problem := await write_problem(store):
            log.warning("stopping", cause=f"The store takes no writes. {problem}")

    try:
        async with in_background(watch()):
            yield
    finally:
        store.may_overfill = False
