"""Each user's time zone: their own choice, else their platform profile's, else the setting."""

from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from loopline_core.messages import Sender
from loopline_core.store.client import Store
from loopline_core.store.keys import NAMESPACE
from loopline_core.store.scripts import Write

TIMEZONES = f"{NAMESPACE}timezones"


async def zone_of(store: Store, person: Sender) -> ZoneInfo:
    chosen = await store.call("HGET", TIMEZONES, person.id)
    for name in filter(None, (chosen, person.timezone)):
        try:
            return ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            continue
    return ZoneInfo(store.settings.timezone)


def find_zone(text: str) -> str | None:
    """The IANA name for "Europe/Berlin", "berlin" or "new york", unless a city's name fits several."""
    wanted = text.strip().lower().replace(" ", "_")
    names = _names()
    cities = sorted((name for key, name in names.items() if key.endswith(f"/{wanted}")), key=len)
    # Old aliases such as Asia/Istanbul repeat a city, and so do places that merely share a name.
    same = len({datetime.now(ZoneInfo(name)).utcoffset() for name in cities}) == 1
    return names.get(wanted) or (cities[0] if same else None)


@cache
def _names() -> dict[str, str]:
    # Etc/GMT+2 is two hours behind UTC, the opposite of what anyone who types "GMT+2" means.
    return {name.lower(): name for name in available_timezones() if not name.startswith("Etc/GMT")}


def choose(user_id: str, zone: str) -> list[Write]:
    return [("HSET", TIMEZONES, user_id, zone)]


def erase(user_id: str) -> list[Write]:
    return [("HDEL", TIMEZONES, user_id)]
