"""Intake's side of the store: messages, commands and cancelling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from loopline_core.messages import RuntimeMessage
from loopline_core.records import new_id
from loopline_core.store.client import Store
from loopline_core.store.keys import Key
from loopline_core.store.scripts import Script, Write

ACCEPT = Script("accept")
ANSWER = Script("answer")
CANCEL = Script("cancel")
TAKE_PENDING = Script("take_pending", when_full=True)
COMPLETE_PENDING = Script("complete_pending", when_full=True)

Verdict = Literal["accepted", "answered", "duplicate", "too_fast", "inbox_full", "stale", "stopped"]
CancelResult = Literal["stopped", "idle", "not_yours", "duplicate"]


class Acceptance(NamedTuple):
    verdict: Verdict
    run_id: str
    """For a duplicate, the earlier message's. For an answer, the run that asked. Empty if there is none."""


@dataclass(frozen=True)
class Rate:
    """A sender's limit per minute, and the writes that tell them they passed it."""

    sender: str
    limit: int
    refusal: Sequence[Write]


class Pending(NamedTuple):
    place: str
    message: RuntimeMessage


async def accept(
    store: Store,
    message: RuntimeMessage,
    *,
    rate: Rate | None = None,
    when_full: Sequence[Write] = (),
    writes: Sequence[Write] = (),
) -> Acceptance:
    """Drop a duplicate, or add to the inbox, apply `writes` and enqueue the job: one atomic step."""
    verdict, run_id = await store.run(
        ACCEPT,
        dedup_key=message.dedup_key,
        run=message.run_id,
        session=message.session_id,
        scope=message.user_scope_id,
        sender=message.sender.id,
        message=message.dump(),
        order=message.order,
        conversation=message.conversation_id,
        hold=int(store.settings.pending_seconds * 1000) if message.pending else None,
        depth=store.settings.max_inbox_depth,
        rate=rate,
        when_full=when_full,
        writes=writes,
    )
    return Acceptance(verdict, run_id)


def queue(message: RuntimeMessage) -> Write:
    """For a worker's own message. Nothing checks for a duplicate, a rate or a full inbox."""
    return ("queue_message", message.dump())


async def has_waiting(store: Store, session_id: str, run_id: str) -> bool:
    """Whether the message that would start this run is still in the inbox."""
    entries = await store.call("HVALS", Key.INBOX + session_id)
    return any(RuntimeMessage.load(each.partition(" ")[2]).run_id == run_id for each in entries)


async def answer(
    store: Store, dedup_key: str, writes: Sequence[Write], *, rate: Rate | None = None, remember: bool = False
) -> bool:
    """Apply `writes` unless this key was seen: within 48 hours, or the retention with `remember`.

    Returns False if the sender is past their rate.
    """
    remember_ms = store.retention_ms if remember else None
    return bool(await store.run(ANSWER, dedup_key=dedup_key, writes=writes, rate=rate, remember=remember_ms))


async def cancel(
    store: Store,
    command: RuntimeMessage,
    answers: Mapping[CancelResult, Sequence[Write]],
    *,
    reset: bool,
    rate: Rate | None = None,
) -> CancelResult:
    """Cancel what the sender may cancel in this session, and apply the answer for that result."""
    result: CancelResult = await store.run(
        CANCEL,
        dedup_key=command.dedup_key,
        session=command.session_id,
        scope=command.user_scope_id,
        order=command.order,
        sender=command.sender.id,
        owner=command.sender.owner,
        answers=answers,
        rate=rate,
        new_conversation=f"{command.session_id}#{new_id()}" if reset else None,
    )
    return result


async def take_pending(store: Store, channel: str, limit: int) -> list[Pending]:
    taken = await store.run(TAKE_PENDING, channel=channel, limit=limit)
    return [Pending(place, RuntimeMessage.load(message)) for place, message in taken]


async def complete_pending(store: Store, place: str, message: RuntimeMessage) -> None:
    whole = message.but(pending=False)
    await store.run(COMPLETE_PENDING, channel=message.channel, member=place, message=whole.dump())
