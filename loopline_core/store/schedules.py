"""Schedules, found by id, by scope and by creator. Each has one timer."""

from loopline_core.schedules import Schedule
from loopline_core.store.client import Store
from loopline_core.store.keys import NAMESPACE
from loopline_core.store.scripts import Write
from loopline_core.store.timers import clear_timer, set_timer

TIMER_KIND = "schedule"
SCHEDULES = f"{NAMESPACE}schedules"
IN_SCOPE = f"{NAMESPACE}schedules-in:"
BY_CREATOR = f"{NAMESPACE}schedules-by:"


def save(schedule: Schedule) -> list[Write]:
    return [
        ("HSET", SCHEDULES, schedule.id, schedule.dump()),
        ("SADD", IN_SCOPE + schedule.scope_id, schedule.id),
        ("SADD", BY_CREATOR + schedule.creator.id, schedule.id),
        set_timer(TIMER_KIND, schedule.id, schedule.due_ms),
    ]


def delete(schedule: Schedule) -> list[Write]:
    return [
        ("HDEL", SCHEDULES, schedule.id),
        ("SREM", IN_SCOPE + schedule.scope_id, schedule.id),
        ("SREM", BY_CREATOR + schedule.creator.id, schedule.id),
        clear_timer(TIMER_KIND, schedule.id),
    ]


async def load(store: Store, schedule_id: str) -> Schedule | None:
    stored = await store.call("HGET", SCHEDULES, schedule_id)
    return Schedule.load(stored) if stored else None


async def in_scope(store: Store, scope_id: str) -> list[Schedule]:
    """Soonest due at the front."""
    ids = await store.call("SMEMBERS", IN_SCOPE + scope_id)
    stored = await store.call("HMGET", SCHEDULES, *ids) if ids else []
    return sorted(map(Schedule.load, filter(None, stored)), key=lambda schedule: schedule.due_ms)


async def retime(store: Store, creator_id: str) -> list[Write]:
    """Fire a person's timers now. A worker finds each schedule early, and sets it by their current zone."""
    ids = await store.call("SMEMBERS", BY_CREATOR + creator_id)
    return [set_timer(TIMER_KIND, schedule_id, 0) for schedule_id in ids]


async def erase(store: Store, scope_id: str) -> list[Write]:
    return [write for schedule in await in_scope(store, scope_id) for write in delete(schedule)]
