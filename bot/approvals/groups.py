"""Looking up the members of the platform groups that the rules name, such as Slack's user groups."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import structlog

from bot.channel import Channel, MaybeSent, Refused, TryLater
from loopline_core.approvals import Approval, Roster
from loopline_core.store import Store, StoreUnavailable, rules

log = structlog.get_logger()

POLL_SECONDS = 5
FRESH_SECONDS = 60
# A press must be acknowledged within three seconds.
LOOKUP_SECONDS = 1


class Groups:
    def __init__(self, store: Store, channels: Sequence[Channel[Any]]) -> None:
        self._store = store
        self._channels = {each.name: each for each in channels if store.settings.facts_of(each.name).group_id}
        self._tried_at: dict[str, float] = {}

    async def follow(self) -> None:
        while self._channels:
            with suppress(StoreUnavailable):
                named = published.all_approvers() if (published := await rules.published(self._store)) else ()
                stale_before = time.monotonic() - FRESH_SECONDS
                await self.look_up(
                    name for name in named if self._tried_at.get(name, stale_before) <= stale_before
                )
            await asyncio.sleep(POLL_SECONDS)

    async def look_up_for(self, approval: Approval) -> None:
        """Ask the platform now, since someone is about to vote."""
        if self._channels:
            tallies = approval.counted(
                Roster(await rules.published(self._store)), await self._store.now_ms()
            ).tallies
            await self.look_up(name for tally in tallies for name in tally.approvers)

    async def look_up(self, names: Iterable[str]) -> None:
        groups = {name for name in names if self._store.settings.facts_of(name).is_group(name)}
        await asyncio.gather(*map(self._look_up, groups))

    async def _look_up(self, group: str) -> None:
        """While the platform cannot say, the last known members stand. A group that it refuses is unknown."""
        channel_name, _, group_id = group.partition(":")
        if (channel := self._channels.get(channel_name)) is None:
            return
        self._tried_at[group] = time.monotonic()
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                members: list[str] | None = await channel.members_of(group_id)
        except (TryLater, MaybeSent, TimeoutError) as error:
            log.warning("group_not_looked_up", group=group, cause=str(error) or "no answer in time")
            return
        except Refused as refusal:
            log.warning("group_refused", group=group, cause=str(refusal))
            members = None
        await rules.set_members(self._store, group, members)
