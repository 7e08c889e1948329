"""`loopline status`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from loopline.cli.operating import brief, count, duration, say, say_json, say_table, with_store
from loopline.cli.registry import Cli
from loopline_core.approvals import Approval
from loopline_core.plugins import enabled_plugins
from loopline_core.store import Store, approvals, growth, health, outbox, overview, presence
from loopline_core.store.connection import failover
from loopline_core.store.outbox import Undelivered
from loopline_core.store.overview import Overview

MAX_LISTED = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, with every approval and reply")


def run(arguments: Namespace) -> int:
    return with_store(lambda store: show(store, arguments), wait_for_replicas=False)


async def show(store: Store, arguments: Namespace) -> int:
    problem = await health.write_problem(store)
    replication = await failover.findings(store.settings)
    now = await overview.load(store)
    cards = await approvals.load_all(store, await overview.open_approval_ids(store))
    lost = await outbox.undelivered(store)
    memory = await growth.outlook(store)
    sections = [await load(store) for load in Cli(enabled_plugins(store.settings)).sections]
    if arguments.json:
        figures = now.model_dump(exclude={"open_approval_count", "undelivered_count"})
        figures |= {title.lower().replace(" ", "_"): rows for title, rows in sections}
        figures["memory"] = memory.model_dump()
        figures["failover"] = [finding._asdict() for finding in replication]
        say_json({**figures, "open_approvals": cards, "undelivered": lost, "store_problem": problem})
        return 0
    for finding in replication:
        say(f"Failover: {finding.text}")
    if problem:
        # Heartbeats are writes too, so their absence says nothing.
        say(f"The store takes no writes. {problem}")
        unknown = "unknown until the store takes writes"
        say(f"Workers: {'connected' if await presence.any_worker(store) else unknown}")
        say(f"Channels: {unknown}")
    else:
        _processes(now)
    say(f"Store memory: {memory.text}")
    _backlog(now, cards, lost)
    for title, rows in sections:
        _section(title, [list(row.values()) for row in rows])
    return 0


def _ago(now: Overview, at_ms: int) -> str:
    return f"{duration(now.now_ms - at_ms)} ago"


def _processes(now: Overview) -> None:
    workers = [
        (f"{worker.host}, pid {worker.pid}", f"{worker.running} running", f"seen {_ago(now, worker.seen_ms)}")
        for worker in now.workers
    ]
    say(f"Workers: {len(workers) or 'none. Messages wait until `loopline up` or `loopline worker` runs.'}")
    say_table(workers, "  ")
    channels = [
        (
            channel.name,
            count(channel.bots, "bot") if channel.bots else "no bot",
            f"seen {_ago(now, channel.seen_ms)}",
            f"{count(channel.unsent_chats, 'chat')} with something to send" if channel.unsent_chats else "",
        )
        for channel in now.channels
    ]
    say(f"Channels: {len(channels) or 'none'}")
    say_table(channels, "  ")


def _backlog(now: Overview, cards: list[Approval], lost: list[Undelivered]) -> None:
    say(f"Queue: {count(now.queued_jobs, 'job')}, and {now.queued_background_jobs:,} in the background")
    seconds = now.oldest_message_seconds
    oldest = "" if seconds is None else f", the oldest for {duration(seconds * 1000)}"
    say(f"Waiting messages: {now.waiting_messages:,}{oldest}")
    waiting = [
        (
            f"run {card.request.run_id}",
            card.request.tool,
            f"for {brief(card.request.requester.label, 30)} in {card.request.route.session_id}",
            duration(now.now_ms - card.asked_ms),
        )
        for card in cards
    ]
    _section("Open approvals", waiting)
    given_up = [
        (f"{each.entry.kind} to {each.entry.route.session_id}", _ago(now, each.at_ms), brief(each.cause, 100))
        for each in lost
    ]
    _section("Undelivered replies", given_up)


def _section(title: str, rows: Sequence[Sequence[str]]) -> None:
    say(f"{title}: {len(rows):,}")
    say_table(rows[:MAX_LISTED], "  ")
    if len(rows) > MAX_LISTED:
        say(f"  and {len(rows) - MAX_LISTED:,} more, which --json lists")
