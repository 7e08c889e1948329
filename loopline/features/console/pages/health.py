"""The Health page: what `loopline status` says, the store, the model, and Retry for undelivered replies."""

import asyncio
from functools import partial

from loopline.features.console import windows
from loopline.features.console.run_records import latest_request
from loopline.plugin import Cli, Write
from loopline.plugin.console import Console, Done, Problem, View, Visit
from loopline.plugin.core import Outgoing, enabled_plugins, new_id
from loopline.plugin.storage import Script, closed_chats, growth, health, outbox, overview

UNDELIVERED = Script("undelivered", package="loopline.features.console", when_full=True)
ROWS = 10
GONE = "This is no longer among the undelivered. Someone may have retried or dismissed it."


def setup(console: Console) -> None:
    console.get("/health", partial(show, Cli(enabled_plugins(console.store.settings))))
    console.post("/health/retry", retry)
    console.post("/health/dismiss", dismiss)


async def show(cli: Cli, visit: Visit) -> View:
    store, first = visit.store, windows.number(visit, "first") or 1
    lost_count, lost = await store.run(UNDELIVERED, start=first - 1, limit=ROWS)
    values = {
        "now": await overview.load(store),
        "store_problem": await health.write_problem(store),
        "store_warnings": await health.durability_warnings(store),
        "server": await health.server_facts(store),
        "memory": await growth.outlook(store),
        "latest": await latest_request(store),
        "reports": await asyncio.gather(*(load(store) for load in cli.sections)),
        "lost": [outbox.Undelivered.load(each) for each in lost],
        "lost_count": lost_count,
        "first": first,
        "page_size": ROWS,
        "why_no_retry": why_no_retry,
    }
    return View("health.html", values, live=3)


def why_no_retry(entry: Outgoing) -> str:
    if entry.confidential:
        return "It was confidential, so it was not kept."
    if entry.kind == "card":
        return "A card is not sent again. If its approval still waits, it is under Approvals."
    return "The file was not kept. Ask for it again." if entry.kind == "file" else ""


async def retry(visit: Visit) -> Done:
    if not (stored := await visit.store.run(UNDELIVERED, id=visit.text("id"))):
        raise Problem(GONE, 409)
    entry = outbox.Undelivered.load(stored).entry
    if why := why_no_retry(entry):
        raise Problem(why)
    # With its old id, a channel could take it for a message that it has sent. Its report has been made.
    again = entry.but(id=new_id(), report=None)
    await _remove(visit, [closed_chats.reopen(entry.route), *outbox.post(again)])
    return Done("Queued again. If it fails again, it comes back to this list.")


async def dismiss(visit: Visit) -> Done:
    await _remove(visit, [])
    return Done("Dismissed.")


async def _remove(visit: Visit, writes: list[Write]) -> None:
    if not await visit.store.run(UNDELIVERED, id=visit.text("id"), writes=writes):
        raise Problem(GONE, 409)
