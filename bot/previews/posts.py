"""The store's record of previews: which bot looks after each, and which are real messages in a chat.

A message is recorded before it holds any of the answer, so any bot can delete it.
"""

from contextlib import suppress

import structlog

from bot.channel import Refused, TryLater
from bot.previews.preview_target import PreviewTarget
from loopline_core.messages import Route
from loopline_core.records import Record, now_ms
from loopline_core.store import Store, StoreUnavailable
from loopline_core.store.channel_state import ChannelState

log = structlog.get_logger()

GIVE_UP_MS = 48 * 3600 * 1000
POSTED = "previews"


class Posted(Record):
    route: Route
    at_ms: int
    ref: str | None = None


class Posts:
    def __init__(self, store: Store, channel: str, target: PreviewTarget) -> None:
        self._state = ChannelState(store, channel)
        self._target = target
        self._lease = store.settings.lease_seconds

    async def claim(self, run_id: str, token: str) -> bool:
        return await self._state.set_if_absent(f"preview:{run_id}", token, self._lease) == token

    async def renew(self, run_id: str, token: str) -> None:
        await self._state.set(f"preview:{run_id}", token, self._lease)

    async def release(self, run_id: str) -> None:
        with suppress(StoreUnavailable):
            await self._state.delete(f"preview:{run_id}")

    async def run_ids(self) -> set[str]:
        return set(await self._state.fields(POSTED))

    async def until_any(self) -> None:
        await self._state.until_any_field(POSTED)

    async def load(self, run_id: str) -> Posted | None:
        stored = await self._state.field(POSTED, run_id)
        return Posted.load(stored) if stored else None

    async def save(self, run_id: str, posted: Posted) -> None:
        await self._state.set_field(POSTED, run_id, posted.dump())

    async def forget(self, run_id: str) -> None:
        await self._state.delete_field(POSTED, run_id)

    async def remove_if_posted(self, run_id: str) -> None:
        with suppress(StoreUnavailable):
            if posted := await self.load(run_id):
                await self.remove(run_id, posted)

    async def remove(self, run_id: str, posted: Posted) -> bool:
        """After a failure the record stays, and a bot tries again once the claim has lapsed."""
        try:
            with suppress(Refused):
                if now_ms() - posted.at_ms < GIVE_UP_MS and (
                    ref := posted.ref or await self._target.locate(posted.route, run_id)
                ):
                    await self._target.erase(posted.route, ref)
            await self.forget(run_id)
        except Exception as error:
            log.info("preview_not_removed", run_id=run_id, cause=f"{type(error).__name__}: {error}")
            if isinstance(error, TryLater) and error.seconds:
                with suppress(StoreUnavailable):
                    await self._state.set(f"preview:{run_id}", "paused", error.seconds)
            return False
        return True
