"""Whether the store would come through a failover, for doctor, status and the log. Nothing here writes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from redis.exceptions import ResponseError

from loopline_core.findings import Finding, fail, ok, warn
from loopline_core.settings import Settings
from loopline_core.store.client import Store
from loopline_core.store.connection.connecting import Server, explain, fewest_replicas
from loopline_core.store.connection.pipe import StoreUnavailable
from loopline_core.store.connection.sentinel import Sentinels, spelled
from loopline_core.store.health import server_facts


async def findings(settings: Settings) -> list[Finding]:
    """None for a lone server, or for one that cannot be reached: other checks speak of that."""
    found: list[Finding] = []
    if settings.redis_url:
        async with _briefly(settings, wait_for_replicas=False) as store:
            with suppress(StoreUnavailable, ResponseError):
                facts = await server_facts(store)
                if sentinels := store.server.sentinels:
                    found += await _of_sentinels(sentinels)
                online = sum("state=online" in value for value in facts.values())
                if online or sentinels or fewest_replicas(settings):
                    found.append(await _of_replicas(settings, online))
    return found


async def _of_sentinels(sentinels: Sentinels) -> list[Finding]:
    primary, listed = spelled(await sentinels.primary()), len(sentinels.url.sentinels)
    cannot_vote = await sentinels.quorum_problem()
    risks = [f"A Sentinel gives no answer ({problem})." for problem in await sentinels.all_problems()]
    if cannot_vote:
        risks.append(f"The Sentinels could not fail over now ({cannot_vote}): start more of them.")
    if listed == 1:
        risks.append("REDIS_URL lists one Sentinel, so no process can start while it is down: list them all.")
    return [*map(warn, risks)] or [ok(f"{listed} Sentinels answer, and the primary is {primary}.")]


async def _of_replicas(settings: Settings, online: int) -> Finding:
    if not (fewest := fewest_replicas(settings)):
        return warn(
            "Loopline does not wait for a replica, so a failover can lose messages and repeat effects: "
            "set LOOPLINE_REDIS_REPLICAS=1."
        )
    async with _briefly(settings, wait_for_replicas=True) as store:
        try:
            await store.call_once("PING")
        except StoreUnavailable as error:
            return fail(f"Nothing is acknowledged, started or sent. {explain(settings, error)}")
    if online == fewest:
        return warn(f"It has no replica to spare ({online} online): if one more node fails, Loopline stops.")
    return ok(f"Every write waits for a replica, and {online} are online.")


@asynccontextmanager
async def _briefly(settings: Settings, *, wait_for_replicas: bool) -> AsyncIterator[Store]:
    store = Store(settings, Server(settings, wait_for_replicas=wait_for_replicas), retry_seconds=0)
    try:
        yield store
    finally:
        await store.close()
