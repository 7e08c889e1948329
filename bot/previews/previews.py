"""Live replies: a sign of life, then the answer as it is written. The reply never depends on them.

A run that ends within `preview_after` costs one timer. The bot that claims a slower one draws on its
channel's `PreviewTarget`. The bot that sends the reply deletes a preview that is a real message, and
`tidy_forever` finds the rest.

A channel passes `show` and `make_way` on to its `Previews`, and runs `tidy_forever` while it listens.
"""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress

import structlog

from bot.channel import Refused, Timings, TryLater
from bot.previews.posts import Posted, Posts
from bot.previews.preview import Preview
from bot.previews.preview_target import PreviewTarget
from bot.previews.progress import View
from loopline_core.events import LiveEvent
from loopline_core.outgoing import Outgoing
from loopline_core.records import new_id, now_ms
from loopline_core.store import Store, StoreUnavailable, runs
from loopline_core.tasks import Tasks

log = structlog.get_logger()

# In a burst of thousands of runs, the bot's time belongs to their replies.
STARTS_PER_SECOND = 20
IDLE_WAITS = ("approval", "time", "answer")
"""Nothing happens during these, so they end a preview."""
OPENING_EVENTS = ("status", "delta", "tool_call", "progress")


class Previews:
    def __init__(self, store: Store, channel: str, target: PreviewTarget, timings: Timings) -> None:
        self._timings = timings
        self._store = store
        self._posts = Posts(store, channel, target)
        self._target = target
        self._lease = store.settings.lease_seconds
        self._live: dict[str, Preview] = {}
        self._posted: set[str] = set()
        """The runs whose preview is a message, as last read."""
        self._tasks = Tasks()
        self._starting = asyncio.Lock()
        self._closed = False

    def show(self, event: LiveEvent) -> None:
        if self._closed:
            return
        preview = self._live.get(event.parent_run_id or event.run_id)
        if not event.parent_run_id:
            if event.type == "reply" or (event.type == "status" and event.data.get("on") in IDLE_WAITS):
                return self._end(preview) if preview else None
            if event.type in OPENING_EVENTS and (preview is None or preview.over):
                style = self._target.style(event.route)
                if pace := self._timings.draw_pace:
                    style = style._replace(draw_after=pace[0], draw_every=pace[1])
                preview = Preview(event.run_id, event.route, style)
                preview.timer = asyncio.get_running_loop().call_later(
                    self._timings.preview_after, self._start, preview
                )
                self._live[event.run_id] = preview
        if preview:
            preview.progress.take(event)
            if event.type == "progress" and not preview.mine:
                # It may be watched from now on.
                preview.due["check"] = 0

    async def make_way(self, entry: Outgoing) -> None:
        """Remove the preview that this entry replaces. It never raises, and never takes long."""
        if entry.outcome is None and entry.kind != "card":
            return
        session_id = entry.route.session_id
        run_ids = (
            [entry.run_id]
            if entry.run_id
            else [each.run_id for each in self._live.values() if each.route.session_id == session_id]
        )
        removals = []
        for run_id in run_ids:
            if preview := self._live.get(run_id):
                preview.replaced = True
                self._end(preview)
            if preview and preview.task and preview.token:
                removals.append(preview.task)
            may_be_posted = run_id in self._posted or (preview and preview.token and preview.style.lasting)
            if may_be_posted and not (preview and preview.mine):
                removals.append(self._tasks.start(self._posts.remove_if_posted(run_id)))
        if removals:
            await asyncio.wait(removals, timeout=self._timings.handover)

    async def tidy_forever(self) -> None:
        """Delete the previews that no bot looks after: its bot died, or an earlier attempt failed."""
        try:
            while True:
                with suppress(StoreUnavailable):
                    self._posted = await self._posts.run_ids()
                    for run_id in self._posted:
                        if await self._posts.claim(run_id, new_id()):
                            self._tasks.start(self._posts.remove_if_posted(run_id))
                await asyncio.sleep(self._lease / 5)
                if not self._posted:
                    await self._posts.until_any()
        finally:
            self._closed = True
            for preview in list(self._live.values()):
                self._end(preview)
            await self._tasks.cancel()

    def _start(self, preview: Preview) -> None:
        preview.task = self._tasks.start(self._tend(preview))
        preview.task.add_done_callback(lambda _: self._forget(preview))

    def _end(self, preview: Preview) -> None:
        preview.over = True
        preview.wake.set()
        if preview.timer:
            preview.timer.cancel()
        if not preview.token:
            self._forget(preview)
            if preview.task:
                preview.task.cancel()

    def _forget(self, preview: Preview) -> None:
        if self._live.get(preview.run_id) is preview:
            del self._live[preview.run_id]

    async def _tend(self, preview: Preview) -> None:
        async with self._starting:
            await asyncio.sleep(1 / STARTS_PER_SECOND)
        preview.token = new_id()
        while not preview.over:
            if preview.is_due("check", self._lease / 3):
                await self._check(preview)
            if preview.mine:
                await self._refresh(preview)
            if not preview.over:
                await preview.nap(self._timings.preview_tick)
        if not preview.replaced:
            await preview.nap(self._timings.handover)
        if preview.mine:
            await self._clear(preview)

    async def _check(self, preview: Preview) -> None:
        """Renew the claim, and ask the store how the run stands: the event that ended it may be lost."""
        try:
            run = await runs.load_run(self._store, preview.run_id)
            if run is None or not preview.is_wanted_by(run):
                preview.over = True
            elif preview.is_watched(run):
                was_mine, preview.mine = preview.mine, await self._posts.claim(preview.run_id, preview.token)
                if preview.mine and was_mine:
                    await self._posts.renew(preview.run_id, preview.token)
                elif preview.mine and preview.style.lasting:
                    preview.posted = await self._posts.load(preview.run_id)
        except StoreUnavailable:
            preview.mine = False

    async def _refresh(self, preview: Preview) -> None:
        style = preview.style
        if style.signal_every and not preview.shown and preview.is_due("signal", style.signal_every):
            await self._attempt(preview, "signal", self._target.signal(preview.route, preview.run_id))
        if time.monotonic() < preview.due["draw"]:
            return
        view = preview.progress.view()
        if view == preview.shown and time.monotonic() < preview.drawn_at + style.redraw_every:
            return
        worth_showing = any(view) or preview.shown or not style.signal_every
        if worth_showing and preview.is_due("draw", preview.draw_every(view)):
            await self._attempt(preview, "draw", self._draw(preview, view))

    async def _draw(self, preview: Preview, view: View) -> None:
        if preview.style.lasting and not (preview.posted and preview.posted.ref):
            await self._open(preview)
            preview.shown = View()
            if preview.over or not any(view):
                return
        ref = preview.posted.ref if preview.posted else None
        await self._target.draw(preview.route, preview.run_id, ref, view)
        preview.shown, preview.drawn_at = view, time.monotonic()

    async def _open(self, preview: Preview) -> None:
        if preview.posted:
            raise Refused("an earlier placeholder may be in the chat")
        posted = Posted(route=preview.route, at_ms=now_ms())
        await self._posts.save(preview.run_id, posted)
        preview.posted = posted
        try:
            ref = await self._target.open(preview.route, preview.run_id)
        except (TryLater, Refused):
            preview.posted = None
            await self._posts.forget(preview.run_id)
            raise
        preview.posted = posted.but(ref=ref)
        await self._posts.save(preview.run_id, preview.posted)

    async def _attempt(self, preview: Preview, action: str, request: Awaitable[None]) -> None:
        try:
            await request
        except TryLater as later:
            preview.due[action] = max(preview.due[action], time.monotonic() + (later.seconds or 0))
        except Exception as error:
            log.debug("preview_failed", run_id=preview.run_id, cause=f"{type(error).__name__}: {error}")
            if isinstance(error, Refused | StoreUnavailable):
                preview.due[action] = float("inf")

    async def _clear(self, preview: Preview) -> None:
        if preview.posted and not await self._posts.remove(preview.run_id, preview.posted):
            return
        if not preview.replaced:
            await self._attempt(preview, "signal", self._target.rest(preview.route, preview.run_id))
        await self._posts.release(preview.run_id)
