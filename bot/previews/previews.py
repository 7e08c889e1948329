"""Live replies: a sign of life, then the answer as it is written. The reply never depends on them.

A run that ends within `preview_after` costs one timer. The bot that claims a slower one draws on its
channel's `PreviewTarget`. A preview that is a real message is recorded in the store before it holds any of
the answer, so any bot can delete it: the one that sends the reply does, and `tidy_forever` finds the rest.

A channel passes `show` and `make_way` on to its `Previews`, and runs `tidy_forever` while it listens.
"""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress

import structlog

from bot.channel import Refused, Timings, TryLater
from bot.previews.preview_target import PreviewTarget, Style
from bot.previews.progress import Progress, View
from loopline_core.events import LiveEvent
from loopline_core.messages import Route
from loopline_core.outgoing import Outgoing
from loopline_core.records import Record, new_id, now_ms
from loopline_core.store import Store, StoreUnavailable, runs
from loopline_core.store.channel_state import ChannelState
from loopline_core.tasks import Tasks
from loopline_core.waits import CALLBACK

log = structlog.get_logger()

# In a burst of thousands of runs, the bot's time belongs to their replies.
STARTS_PER_SECOND = 20
GIVE_UP_MS = 48 * 3600 * 1000
POSTED = "previews"
IDLE_WAITS = ("approval", "time", "answer")
"""Nothing happens during these, so they end a preview."""
OPENING_EVENTS = ("status", "delta", "tool_call", "progress")
STALE_PROGRESS_SECONDS = 15 * 60
"""A run that waits for a callback keeps its preview for this long after each report of progress."""
MAX_SECONDS = 24 * 3600
"""Telegram deletes no message that is over two days old. The run's next event opens another."""
SLOWEST_DRAW_SECONDS = 10


class Posted(Record):
    route: Route
    at_ms: int
    ref: str | None = None


class _Preview:
    def __init__(self, run_id: str, route: Route, style: Style) -> None:
        self.run_id = run_id
        self.route = route
        self.style = style
        self.progress = Progress(style.max_chars)
        self.began = time.monotonic()
        self.timer: asyncio.TimerHandle | None = None
        self.task: asyncio.Task[None] | None = None
        self.over = False
        self.replaced = False
        """Its reply or card is about to be sent by this bot."""
        self.wake = asyncio.Event()
        self.token = ""
        """Set once it is this bot's turn to try for the claim."""
        self.mine = False
        self.posted: Posted | None = None
        self.shown: View | None = None
        self.drawn_at = 0.0
        self.due = {"check": 0.0, "signal": 0.0, "draw": self.began + style.draw_after}

    def is_due(self, action: str, every: float) -> bool:
        now = time.monotonic()
        if self.over or now < self.due[action]:
            return False
        self.due[action] = now + every
        return True

    def is_wanted_by(self, run: runs.RunRecord) -> bool:
        now = time.monotonic()
        if run.cancelled or now - self.began > MAX_SECONDS:
            return False
        if run.status != "waiting":
            return run.status != "done"
        is_reporting = now - self.progress.reported_at < STALE_PROGRESS_SECONDS
        return self.progress.waits_for_children or (
            is_reporting and any(wait.kind == CALLBACK for wait in run.waits)
        )

    def is_watched(self, run: runs.RunRecord) -> bool:
        """A scheduled run works in another session, and nobody is waiting for it.

        So does an incident's where there are no threads, but people follow the progress of its calls.
        """
        has_progress = self.progress.reported_at > float("-inf")
        is_at_home = run.request.session_id == self.route.session_id
        return is_at_home or (has_progress and bool(run.request.sender.trigger))

    def draw_every(self, view: View) -> float:
        """A long call's progress is drawn ever less often, since all chats share the platform's limit."""
        slowed = 0 if view.text else min((time.monotonic() - self.began) / 20, SLOWEST_DRAW_SECONDS)
        return max(self.style.draw_every, slowed)

    async def nap(self, seconds: float) -> None:
        self.wake.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.wake.wait()


class Previews:
    def __init__(self, store: Store, channel: str, target: PreviewTarget, timings: Timings) -> None:
        self._timings = timings
        self._store = store
        self._state = ChannelState(store, channel)
        self._target = target
        self._lease = store.settings.lease_seconds
        self._live: dict[str, _Preview] = {}
        self._posted: dict[str, str] = {}
        """The store's records, as last read."""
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
                preview = _Preview(event.run_id, event.route, style)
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
                removals.append(self._tasks.start(self._remove_posted(run_id)))
        if removals:
            await asyncio.wait(removals, timeout=self._timings.handover)

    async def tidy_forever(self) -> None:
        """Delete the previews that no bot looks after: its bot died, or an earlier attempt failed."""
        try:
            while True:
                with suppress(StoreUnavailable):
                    self._posted = await self._state.fields(POSTED)
                    for run_id in self._posted:
                        if await self._claim(run_id, new_id()):
                            self._tasks.start(self._remove_posted(run_id))
                await asyncio.sleep(self._lease / 5)
                if not self._posted:
                    await self._state.until_any_field(POSTED)
        finally:
            self._closed = True
            for preview in list(self._live.values()):
                self._end(preview)
            await self._tasks.cancel()

    def _start(self, preview: _Preview) -> None:
        preview.task = self._tasks.start(self._tend(preview))
        preview.task.add_done_callback(lambda _: self._forget(preview))

    def _end(self, preview: _Preview) -> None:
        preview.over = True
        preview.wake.set()
        if preview.timer:
            preview.timer.cancel()
        if not preview.token:
            self._forget(preview)
            if preview.task:
                preview.task.cancel()

    def _forget(self, preview: _Preview) -> None:
        if self._live.get(preview.run_id) is preview:
            del self._live[preview.run_id]

    async def _tend(self, preview: _Preview) -> None:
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

    async def _check(self, preview: _Preview) -> None:
        """Renew the claim, and ask the store how the run stands: the event that ended it may be lost."""
        try:
            run = await runs.load_run(self._store, preview.run_id)
            if run is None or not preview.is_wanted_by(run):
                preview.over = True
            elif preview.is_watched(run):
                was_mine, preview.mine = preview.mine, await self._claim(preview.run_id, preview.token)
                if preview.mine and was_mine:
                    await self._state.set(f"preview:{preview.run_id}", preview.token, self._lease)
                elif preview.mine and preview.style.lasting:
                    preview.posted = await self._load(preview.run_id)
        except StoreUnavailable:
            preview.mine = False

    async def _refresh(self, preview: _Preview) -> None:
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

    async def _draw(self, preview: _Preview, view: View) -> None:
        if preview.style.lasting and not (preview.posted and preview.posted.ref):
            await self._open(preview)
            preview.shown = View()
            if preview.over or not any(view):
                return
        ref = preview.posted.ref if preview.posted else None
        await self._target.draw(preview.route, preview.run_id, ref, view)
        preview.shown, preview.drawn_at = view, time.monotonic()

    async def _open(self, preview: _Preview) -> None:
        if preview.posted:
            raise Refused("an earlier placeholder may be in the chat")
        posted = Posted(route=preview.route, at_ms=now_ms())
        await self._state.set_field(POSTED, preview.run_id, posted.dump())
        preview.posted = posted
        try:
            ref = await self._target.open(preview.route, preview.run_id)
        except (TryLater, Refused):
            preview.posted = None
            await self._state.delete_field(POSTED, preview.run_id)
            raise
        preview.posted = posted.but(ref=ref)
        await self._state.set_field(POSTED, preview.run_id, preview.posted.dump())

    async def _attempt(self, preview: _Preview, action: str, request: Awaitable[None]) -> None:
        try:
            await request
        except TryLater as later:
            preview.due[action] = max(preview.due[action], time.monotonic() + (later.seconds or 0))
        except Exception as error:
            log.debug("preview_failed", run_id=preview.run_id, cause=f"{type(error).__name__}: {error}")
            if isinstance(error, Refused | StoreUnavailable):
                preview.due[action] = float("inf")

    async def _clear(self, preview: _Preview) -> None:
        if preview.posted and not await self._remove(preview.run_id, preview.posted):
            return
        if not preview.replaced:
            await self._attempt(preview, "signal", self._target.rest(preview.route, preview.run_id))
        with suppress(StoreUnavailable):
            await self._state.delete(f"preview:{preview.run_id}")

    async def _remove_posted(self, run_id: str) -> None:
        with suppress(StoreUnavailable):
            if posted := await self._load(run_id):
                await self._remove(run_id, posted)

    async def _remove(self, run_id: str, posted: Posted) -> bool:
        """After a failure the record stays, and `tidy_forever` tries again once the claim has lapsed."""
        try:
            with suppress(Refused):
                if now_ms() - posted.at_ms < GIVE_UP_MS and (
                    ref := posted.ref or await self._target.locate(posted.route, run_id)
                ):
                    await self._target.erase(posted.route, ref)
            await self._state.delete_field(POSTED, run_id)
        except Exception as error:
            log.info("preview_not_removed", run_id=run_id, cause=f"{type(error).__name__}: {error}")
            if isinstance(error, TryLater) and error.seconds:
                with suppress(StoreUnavailable):
                    await self._state.set(f"preview:{run_id}", "paused", error.seconds)
            return False
        return True

    async def _claim(self, run_id: str, token: str) -> bool:
        return await self._state.set_if_absent(f"preview:{run_id}", token, self._lease) == token

    async def _load(self, run_id: str) -> Posted | None:
        stored = await self._state.field(POSTED, run_id)
        return Posted.load(stored) if stored else None
