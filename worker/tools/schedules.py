"""Tools that create, list and cancel schedules. A change is stored in the same step as its result."""

from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from loopline_core.schedules import Schedule, instant, next_firing
from loopline_core.store import schedules, timezones
from worker.machine.state import digest
from worker.run import Run
from worker.runtime import Runtime
from worker.tool import RunContext, ToolError, tool, tool_of

MOST_PER_SCOPE = 50
LONGEST_DELAY_MINUTES = 10 * 366 * 24 * 60


@tool(effect="write", idempotent=True)
async def create_schedule(
    ctx: RunContext, text: str, at: str = "", in_minutes: float = 0, cron: str = "", is_task: bool = False
) -> str:
    """Send text later as a reminder, or with is_task carry it out then. Give one of at (2030-01-31T09:00),
    in_minutes, cron (5 fields), in the user's local time."""
    run, store = ctx.run, ctx.run.runtime.store
    if sum(map(bool, (at, in_minutes, cron))) != 1 or not text.strip():
        raise ToolError("give some text, and exactly one of at, in_minutes and cron")
    if len(await schedules.in_scope(store, run.scope_id)) >= MOST_PER_SCOPE:
        raise ToolError(f"this chat has its limit of {MOST_PER_SCOPE} schedules; cancel one first")
    zone, now_ms = await timezones.zone_of(store, run.sender), await store.now_ms()
    wall_time = _parse_time(at) if at else None
    schedule = Schedule(
        id=digest(ctx.call_id)[:10],
        creator=run.sender,
        scope_id=run.scope_id,
        route=run.request.route.but(reply_to=None),
        text=text,
        is_task=is_task,
        cron=cron or None,
        wall_time=wall_time,
        zone=zone.key,
        due_ms=_due_ms(wall_time, in_minutes, cron, zone, now_ms),
    )
    run.stage(*schedules.save(schedule))
    run.post("notice", f"Scheduled {schedule}\nIf that is the wrong time zone, /timezone moves it.")
    return f"Scheduled, and the user was shown this: {schedule}"


def _parse_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise ToolError(f"at must look like 2030-01-31T09:00, not {text!r}") from None


def _due_ms(wall_time: datetime | None, in_minutes: float, cron: str, zone: ZoneInfo, now_ms: int) -> int:
    if cron:
        if len(cron.split()) != 5:
            raise ToolError("cron takes five fields: minute hour day month weekday")
        try:
            return next_firing(cron, zone, now_ms)
        except ValueError as error:
            raise ToolError(f"cron {cron!r} is invalid or never fires: {error}") from None
    minutes = (instant(wall_time, zone) - now_ms) / 60_000 if wall_time else in_minutes
    if not 0 < minutes <= LONGEST_DELAY_MINUTES:
        now = datetime.fromtimestamp(now_ms / 1000, zone)
        raise ToolError(
            f"the time must be within the next ten years; it is now {now:%Y-%m-%dT%H:%M} {zone.key}"
        )
    return now_ms + round(minutes * 60_000)


@tool(effect="read")
async def list_schedules(ctx: RunContext) -> str:
    """List this chat's schedules."""
    return (
        "\n".join(map(str, await schedules.in_scope(ctx.run.runtime.store, ctx.scope_id)))
        or "There are none."
    )


@tool(effect="write", idempotent=True)
async def cancel_schedule(ctx: RunContext, id: str) -> str:
    """Cancel a schedule."""
    schedule = await schedules.load(ctx.run.runtime.store, id)
    if schedule is None or schedule.scope_id != ctx.scope_id:
        raise ToolError(f"there is no schedule {id!r} here; list_schedules gives the ids")
    if not schedule.may_cancel(ctx.sender):
        raise ToolError("that schedule is someone else's; they or an owner can cancel it")
    ctx.run.stage(*schedules.delete(schedule))
    return f"Cancelled {schedule}"


def _in_a_chat(run: Run) -> bool:
    """A scheduled run could otherwise multiply itself, and with no line a firing has nowhere to go."""
    return run.profile.kind == "chat" and run.request.route.line is not None


def install(runtime: Runtime) -> None:
    tools = filter(None, map(tool_of, (create_schedule, list_schedules, cancel_schedule)))
    runtime.toolbox.add(*(replace(each, offered=_in_a_chat) for each in tools))
