"""The store's Sentinels and replicas, if it has any."""

from collections.abc import AsyncIterator, Iterator

from loopline_core.findings import Check, Finding
from loopline_core.settings import Settings
from loopline_core.store.connection import failover


def checks(settings: Settings) -> Iterator[Check]:
    async def examine() -> AsyncIterator[Finding]:
        for finding in await failover.findings(settings):
            yield finding

    if settings.redis_url:
        yield Check("failover", examine)
