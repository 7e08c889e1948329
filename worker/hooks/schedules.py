"""Firing a schedule. Its message and its next time are stored as its timer ends, so it fires once."""

from functools import partial

import structlog

from loopline_core.access import admit
from loopline_core.messages import Profile, RuntimeMessage, Sender
from loopline_core.outgoing import Outgoing
from loopline_core.schedules import Schedule
from loopline_core.store import Store, Write, closed_chats, outbox, runs, schedules, timezones
from loopline_core.transcript import Entry
from worker.hook import Hook
from worker.model import ModelReply, ModelRequest
from worker.run import Run
from worker.runtime import Runtime

log = structlog.get_logger()

LATE_AFTER_MS = 60_000
MOST_UNFINISHED_FIRINGS = 3
TASK_CONTEXT = (
    "The user scheduled this request earlier, and it is due now. Carry it out; do not schedule it again."
)


async def fire(store: Store, schedule_id: str) -> list[Write]:
    schedule = await schedules.load(store, schedule_id)
    if schedule is None:
        return []
    zone, now_ms = await timezones.zone_of(store, schedule.creator), await store.now_ms()
    if now_ms < schedule.due_ms:
        return schedules.save(schedule.retimed(zone, now_ms))
    # Counting on from now, not from the due time, is what makes many missed firings one.
    writes = schedules.save(schedule.retimed(zone, now_ms)) if schedule.cron else schedules.delete(schedule)
    creator = await admit(store, schedule.creator)
    if creator is None or await _is_piling_up(store, schedule):
        cause = "earlier firings are unfinished" if creator else "its creator has no access"
        log.info("schedule_skipped", schedule_id=schedule.id, cause=cause)
        return writes
    if refusal := await closed_chats.why_closed(store, schedule.route):
        log.info("schedule_skipped", schedule_id=schedule.id, cause=refusal)
        # One that will not come again is kept where `loopline status` shows it.
        skipped = Outgoing(kind="notice", route=schedule.route, text=f"Skipped: {schedule.text}")
        return writes if schedule.cron else writes + outbox.set_aside(skipped, refusal)
    if now_ms - schedule.due_ms > LATE_AFTER_MS:
        writes += outbox.notice(schedule.route, f"This is late: it was due {schedule.due}, while I was down.")
    return [*writes, runs.open_run(_message(schedule, creator))]


async def _is_piling_up(store: Store, schedule: Schedule) -> bool:
    unfinished = await runs.open_runs(store, schedule.route.session_id)
    own = [run for run in unfinished if schedule.fired_as(run.request.dedup_key)]
    return len(own) >= MOST_UNFINISHED_FIRINGS


def _message(schedule: Schedule, creator: Sender) -> RuntimeMessage:
    route, firing = schedule.route, f"{schedule.id}/{schedule.due_ms}"
    return RuntimeMessage(
        channel=route.channel,
        session_id=f"{route.session_id}/schedule/{firing}",
        user_scope_id=schedule.scope_id,
        sender=creator,
        text=schedule.text,
        context=TASK_CONTEXT if schedule.is_task else "",
        route=route,
        dedup_key=schedule.firing_key,
        joins=False,
        profile=Profile(kind="scheduled" if schedule.is_task else "reminder"),
    )


class Reminders(Hook):
    # Ahead of recall and spend limits: a reminder needs no model.
    order = 0

    async def before_round(self, run: Run, request: ModelRequest) -> ModelReply | None:
        if run.profile.kind != "reminder":
            return None
        whose = "" if run.request.route.private else f" for {run.sender.label}"
        return ModelReply(Entry(role="assistant", text=f"⏰ Reminder{whose}: {run.request.text}"))


def install(runtime: Runtime) -> None:
    runtime.timers[schedules.TIMER_KIND] = partial(fire, runtime.store)
    runtime.add_hook(Reminders())
