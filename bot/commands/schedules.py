from datetime import datetime
from zoneinfo import ZoneInfo

from bot.commands import Answer, Invocation, command
from loopline_core.store import schedules, timezones


@command("schedules", "List schedules; /schedules cancel ID ends one")
async def list_or_cancel(invocation: Invocation) -> Answer:
    sender = invocation.message.sender
    found = await schedules.in_scope(invocation.store, invocation.message.user_scope_id)
    match invocation.argument.lower().split():
        case []:
            return Answer(
                "\n".join(map(str, found)) or 'Nothing is scheduled. Try "remind me at 9 to call back".'
            )
        case ["cancel", schedule_id]:
            schedule = next((schedule for schedule in found if schedule.id == schedule_id), None)
            if schedule is None:
                return Answer(f"There is no schedule {schedule_id} here. /schedules lists them.")
            if not schedule.may_cancel(sender):
                return Answer("That schedule is someone else's. They or an owner can cancel it.")
            return Answer(f"Cancelled {schedule}", schedules.delete(schedule))
    return Answer("Use /schedules to list them, or /schedules cancel ID.")


@command("timezone", "Show or set your time zone")
async def timezone(invocation: Invocation) -> Answer:
    store, sender, wanted = invocation.store, invocation.message.sender, invocation.argument
    if not wanted:
        return Answer(
            f"{_clock(await timezones.zone_of(store, sender))} To change it: /timezone Europe/Berlin"
        )
    name = timezones.find_zone(wanted)
    if name is None:
        return Answer(f"I do not know the time zone {wanted[:60]!r}. Give a name such as America/New_York.")
    writes = [*timezones.choose(sender.id, name), *await schedules.retime(store, sender.id)]
    return Answer(f"{_clock(ZoneInfo(name))} Your schedules follow it.", writes)


def _clock(zone: ZoneInfo) -> str:
    return f"Your time zone is {zone.key}, where it is {datetime.now(zone):%H:%M}."
