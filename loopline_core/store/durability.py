"""Whether a Redis is set up to keep what it has acknowledged."""

from contextlib import suppress

from redis.exceptions import ResponseError

from loopline_core.programs import OLDEST_REDIS
from loopline_core.store.client import Store, pairs


async def durability_warnings(store: Store) -> list[str]:
    """One line for each way in which this server may lose data, with its fix.

    Hosted servers often disable CONFIG, so INFO is asked for all that it can tell.
    """
    facts = await _facts(store)
    warnings = []
    version = facts.get("redis_version", "")
    if version.partition(".")[0].isdigit() and int(version.partition(".")[0]) < OLDEST_REDIS:
        warnings.append(f"Redis {version} lacks commands that Loopline uses: upgrade to {OLDEST_REDIS}.0.")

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


async def _facts(store: Store) -> dict[str, str]:
    facts: dict[str, str] = {}
    with suppress(ResponseError):
        lines = (await store.call("INFO")).splitlines()
        facts |= dict(line.split(":", 1) for line in lines if ":" in line)
    with suppress(ResponseError):
        for name in ("appendfsync", "save"):
            facts |= pairs(await store.call("CONFIG", "GET", name))
    return facts
