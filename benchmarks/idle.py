"""The commands that an idle bot and worker send, since a hosted Redis bills each."""

import asyncio
from collections import Counter
from contextlib import suppress

import redis.asyncio

from benchmarks.report import verdict
from benchmarks.stage import staged
from loopline_core.configuration import build_settings
from loopline_core.store.connection.embedded import store_url

GOAL = 3
SETTLING_SECONDS, SECONDS = 12, 60


async def _watch(client: redis.asyncio.Redis) -> tuple[Counter[str], int]:
    """What clients sent, by name, and how many commands their scripts ran."""
    sent: Counter[str] = Counter()
    within_scripts = 0
    async with client.monitor() as monitor:
        with suppress(TimeoutError):
            async with asyncio.timeout(SECONDS):
                async for seen in monitor.listen():
                    if seen["client_type"] == "lua":
                        within_scripts += 1
                    else:
                        sent[seen["command"].split()[0].upper()] += 1
    return sent, within_scripts


async def report() -> str:
    """`loopline up` with every built-in feature and a polling Telegram bot, after one answer."""
    async with staged("loopline") as stage:
        await asyncio.sleep(SETTLING_SECONDS)
        url = store_url(build_settings(home=stage.folder, redis_url=None))
        async with redis.asyncio.Redis.from_url(url, socket_timeout=None) as client:
            before = (await client.info("stats"))["total_reads_processed"]
            sent, within_scripts = await _watch(client)
            packets = (await client.info("stats"))["total_reads_processed"] - before
    rate = sent.total() / SECONDS
    lines = [
        f"An idle bot and worker send {rate:.1f} commands a second, in {packets / SECONDS:.1f} batches. "
        f"{GOAL} commands at most: {verdict(rate <= GOAL)}. "
        f"Their scripts run {within_scripts / SECONDS:.1f} more inside Redis.\n",
        "| Command | A second |",
        "|---|---|",
    ]
    return "\n".join(lines + [f"| {name} | {count / SECONDS:.2f} |" for name, count in sent.most_common()])
