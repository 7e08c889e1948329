"""One run's preview as this bot knows it: what it shows, and when it is due."""

import asyncio
import time
from contextlib import suppress

from bot.previews.posts import Posted
from bot.previews.preview_target import Style
from bot.previews.progress import Progress, View
from loopline_core.messages import Route
from loopline_core.store import runs
from loopline_core.waits import CALLBACK

STALE_PROGRESS_SECONDS = 15 * 60
"""A run that waits for a callback keeps its preview for this long after each report of progress."""
MAX_SECONDS = 24 * 3600
"""Telegram deletes no message that is over two days old. The run's next event opens another."""
SLOWEST_DRAW_SECONDS = 10


class Preview:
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
