"""Handing what a run saw to the checkers, and timing its recoveries."""

import math
import time

from tests.system.chaos.checker import Effect, check, names_in
from tests.system.chaos.errand_checker import check_errands
from tests.system.chaos.evidence import keep_lines, read_ledger
from tests.system.chaos.order_checker import check_order
from tests.system.chaos.parcel_checker import check_parcels
from tests.system.chaos.quorum_checker import check_quorums
from tests.system.chaos.report import Report, Takeover
from tests.system.chaos.stop_checker import check_stops, is_step


def judge(run, records):
    stories, errands, chores, parcels = (
        each.read() for each in (run.crowd, run.errands, run.stops, run.parcels)
    )
    acts, copies = run.crowd.approvers.acts, run.crowd.approvers.copies()
    ledger, upgraded_at = read_ledger(run.folder), run.stages.upgraded_at
    deploys = [Effect("deploy", each.job, 0) for each in errands if each.deploys]
    # The release keeps no audit trail.
    audited = [*(effect for effect in ledger if effect.at > upgraded_at), *deploys]
    waited_until = run.model.replied_before | {
        name: max(at, run.model.replied_before.get(name, 0)) for name, at in records.runs_began.items()
    }
    found = (
        check(stories, [effect for effect in ledger if not is_step(effect)])
        | check_order(stories, waited_until, upgraded_at)
        | check_quorums(acts, copies, audited, records.trail)
        | check_errands(errands)
        | check_stops(chores, ledger, records.trail.rows)
        | check_parcels(parcels)
        | {"invalid transcripts": run.provider.refusals, "crashes": run.cluster.crashes}
        | {"failed steps of the upgrade": run.stages.failed_steps}
    )
    by_the_clock = time.time() - time.monotonic()
    takeovers = [
        {"from": start + by_the_clock, "to": end + by_the_clock} for start, end in run.model.takeovers
    ]
    keep_lines(run.folder, found=found.items(), waited_until=waited_until.items(), takeovers=takeovers)
    return Report(
        seed=run.seed,
        seconds=time.monotonic() - run.began,
        stories=stories,
        errands=errands,
        chores=chores,
        parcels=parcels,
        effects=len(ledger) + len(deploys),
        faults=run.faults.struck,
        carried_over=run.stages.carried_over,
        torn_bytes=run.faults.store.torn_bytes,
        trail=records.trail.rows,
        approvers_presses=len(acts),
        copies=len(copies),
        found=found,
        previews=sum(chat.room.previews for chat in run.crowd.chats) + run.errands.previews,
        takeovers=_takeovers(run),
        failovers=[(kind, seconds_to_an_answer(stories, at)) for kind, at in run.faults.store.failovers],
        longest_silence=run.crowd.longest_silence,
    )


def seconds_to_an_answer(stories, since):
    """Until a chat shows the answer to a message that was sent after that time."""
    sent_later = {each.name for story in stories for each in story.said if each.at > since}
    later = (each for story in stories for each in story.seen if each.at > since)
    return (
        min((each.at for each in later if sent_later.intersection(names_in([each]))), default=math.inf)
        - since
    )


def _takeovers(run):
    def timed(takeovers, losses):
        for start, end in takeovers:
            outage = run.cluster.outage_between(start, end)
            yield Takeover(end - start, outage, bool(outage) or any(start < at < end for at in losses))

    lost = run.faults.pollers_lost
    # After the last loss, the bots may have moved to webhooks.
    polls = [(at, min(later)) for at in lost if (later := [t for t in run.telegram.new_pollers if t > at])]
    return {
        "worker": list(timed(run.model.takeovers, run.model.workers_lost)),
        "Telegram poller": list(timed(polls, lost)),
    }
