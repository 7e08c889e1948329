"""Runs as a feature's section of the console shows them, and who may see what of a run."""

import asyncio
from collections.abc import Iterable
from typing import NamedTuple

from bot.console import Visit
from loopline_core.messages import RuntimeMessage, Sender
from loopline_core.store import runs

FIELDS = ("request", "conversation", "status", "outcome", "reply", "waits", "cancelled", "opened_ms")


def holders(request: RuntimeMessage) -> list[str]:
    """Whose run it is: its requester's, and that of the person in whose private chat a trigger started it."""
    in_private = [request.user_scope_id] if request.route.private else []
    return list(dict.fromkeys([request.sender.id, *in_private]))


def may_see(request: RuntimeMessage, person: Sender) -> bool:
    return person.owner or person.id in holders(request)


def may_read(request: RuntimeMessage, person: Sender) -> bool:
    """Whether this person also sees its words: the request, arguments, errors, reasons and reply."""
    return person.id in holders(request) or (person.owner and not request.route.private)


class SeenRun(NamedTuple):
    record: runs.RunRecord
    is_readable: bool


async def seen_runs(visit: Visit, ids: Iterable[str]) -> list[SeenRun]:
    """Those that are still stored and that this person may see, in the order given."""
    stored = await asyncio.gather(*(runs.load_fields(visit.store, id, FIELDS) for id in ids))
    found = (runs.parse_run(fields) for fields in stored if "request" in fields)
    person = visit.person
    return [SeenRun(run, may_read(run.request, person)) for run in found if may_see(run.request, person)]
