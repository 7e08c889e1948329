"""A schedule, and when it next falls due."""

from datetime import datetime
from zoneinfo import ZoneInfo

from loopline_core.messages import Route, Sender
from loopline_core.records import Record, Text


class Schedule(Record):
    id: str
    creator: Sender
    scope_id: str
    route: Route
    text: Text
    is_task: bool = False
    """The text is a request for the agent. Otherwise it is sent as it stands, with no model."""
    cron: str | None = None
    wall_time: datetime | None = None
    """For a single firing that was given by the clock, not as a delay."""
    zone: str
    due_ms: int

    def retimed(self, zone: ZoneInfo, now_ms: int) -> "Schedule":
        """The same schedule with its next firing after `now_ms`, by the clocks of `zone`."""
        due_ms = self.due_ms
        if self.cron:
            due_ms = next_firing(self.cron, zone, now_ms)
        elif self.wall_time:
            due_ms = max(instant(self.wall_time, zone), now_ms)
        return self.but(zone=zone.key, due_ms=due_ms)

    def may_cancel(self, person: Sender) -> bool:
        return person.owner or person.id == self.creator.id

    @property
    def firing_key(self) -> str:
        """The dedup key of the run that it becomes when it is next due."""
        return f"{self.route.channel}:schedule:{self.id}/{self.due_ms}"

    def fired_as(self, dedup_key: str) -> bool:
        return dedup_key.rpartition("/")[0] == self.firing_key.rpartition("/")[0]

    @property
    def due(self) -> str:
        local = datetime.fromtimestamp(self.due_ms / 1000, ZoneInfo(self.zone))
        return f"{local:%a %d %b %Y, %H:%M} {self.zone}"

    def __str__(self) -> str:
        when = f"repeats ({self.cron}), next {self.due}" if self.cron else self.due
        return f"{self.id}: {'Task' if self.is_task else 'Reminder'}, {when}: {self.text}"


def next_firing(cron: str, zone: ZoneInfo, after_ms: int) -> int:
    """By the wall clock: a time that the clocks skip fires an hour on, and one that they repeat once."""
    from croniter import croniter

    times = croniter(cron, datetime.fromtimestamp(after_ms / 1000, zone).replace(tzinfo=None))
    while (due_ms := instant(times.get_next(datetime), zone)) <= after_ms:
        pass
    return due_ms


def instant(wall_time: datetime, zone: ZoneInfo) -> int:
    return int(wall_time.replace(tzinfo=wall_time.tzinfo or zone, fold=0).timestamp() * 1000)
