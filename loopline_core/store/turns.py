"""A turn: one worker's lease on a session, from the claim to the checkpoint that gives it up."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from loopline_core.events import Outcome
from loopline_core.messages import RuntimeMessage
from loopline_core.records import new_id
from loopline_core.store.approvals import grants_of
from loopline_core.store.client import Store, pairs, retry_while_store_down
from loopline_core.store.connection.pipe import StoreUnavailable
from loopline_core.store.keys import Key
from loopline_core.store.leases import Lease, LeaseLost
from loopline_core.store.packing import Tail, pack_fields
from loopline_core.store.runs import inbox_depth, parse_preferences, parse_run
from loopline_core.store.scripts import Script, Write
from loopline_core.store.transcript_cache import Known, TranscriptCache

CLAIM = Script("claim")
CHECKPOINT = Script("checkpoint")
LATE_PARTS = Script("late_parts")
PACK_RUN = Script("pack_run", when_full=True)

MAX_BURST_GAP_MS = 2000

Next = Literal["work", "wait", "pause", "end", "hand_over"]
"""A run that waits frees its session. One that pauses keeps it, so that its chat stays in order."""


class RunCancelled(Exception):
    """The checkpoint was refused, because the run was cancelled and the checkpoint does not show it."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome)
        self.outcome = outcome


class Joiner(NamedTuple):
    """A message that the run should take in: its own request, or a later one from the same sender."""

    message: RuntimeMessage
    removal: Write
    """Marks it as taken, in the checkpoint that adds it to the transcript."""


class Turn:
    def __init__(
        self, store: Store, session_id: str, token: str, claimed: Sequence[Any], transcript: Known
    ) -> None:
        run, session, always, joiners, accounts = claimed
        self._store = store
        self._session_id = session_id
        self._sequence = 0
        self.record = parse_run(pairs(run))
        self.lease = Lease(token, Key.SESSION + session_id, Key.DUE, session_id, self.record.id)
        self.preferences = parse_preferences(pairs(session))
        self.always = grants_of(self.record.request.sender.id, always)
        self.joiners = self._parse_joiners(joiners)
        self.accounts: Sequence[str] = accounts.split()
        """Those that are linked to the run's scope. See `people.accounts_of`."""
        self.transcript = list(transcript.entries)
        self._tail = Tail(Key.TRANSCRIPT + self.record.conversation, transcript.items)
        self._ended_record: dict[str, str] = {}

    async def checkpoint(
        self,
        fields: Mapping[str, str],
        writes: Sequence[Write],
        *,
        then: Next,
        progress: bool,
        stopping: bool,
    ) -> None:
        """Store the run's `fields` and apply `writes` atomically, waiting out an outage.

        Raises:
            LeaseLost: Another worker has the session.
            RunCancelled: Record the cancellation, and try again with `stopping`.
        """
        self._sequence += 1
        tail, writes, items = self._tail.after(writes, is_last=then != "work")
        verdict, *detail = await self._store.run_retrying(
            CHECKPOINT,
            session=self._session_id,
            run=self.record.id,
            token=self.lease.token,
            sequence=self._sequence,
            fields=list(fields),
            writes=writes,
            attached=[*items, *fields.values()],
            next=then,
            progress=progress,
            stopping=stopping,
        )
        if verdict == "lost":
            raise LeaseLost
        if verdict == "cancelled":
            raise RunCancelled(detail[0])
        self._tail = tail
        if verdict == "ended":
            self.joiners, self._ended_record = [], pairs(detail[0])
        else:
            self.joiners = self._parse_joiners(detail[0])

    async def pack(self) -> None:
        """Compress the record of a run that has ended. If this is missed, the record just stays plain."""
        if record := self._ended_record:
            names, packed = pack_fields(record)
            with suppress(StoreUnavailable):
                await self._store.run(
                    PACK_RUN, run=self.record.id, names=names, written=record["written"], attached=[packed]
                )

    async def late_parts(self, taken: Sequence[Joiner]) -> list[Joiner]:
        """The rest of a burst whose start the run has `taken` in, such as a forward after its comment."""
        last = taken[-1].message
        if not last.joins:
            return []
        known = [joiner.message.run_id for joiner in taken]
        while await retry_while_store_down(lambda: inbox_depth(self._store, self._session_id)):
            found = await self._store.run_retrying(
                LATE_PARTS,
                session=self._session_id,
                run=self.record.id,
                sender=last.sender.id,
                taken=known,
                latest=last.enqueue_ts_ms + MAX_BURST_GAP_MS,
            )
            if found != "held":
                return [joiner for joiner in self._parse_joiners(found) if joiner.message.run_id not in known]
            # A held message has a deadline, so this wait ends.
            await asyncio.sleep(0.05)
        return []

    def _parse_joiners(self, flat: Sequence[str]) -> list[Joiner]:
        return [
            Joiner(self.record.request, ("HSET", Key.RUN + self.record.id, "admitted", "1"))
            if place == "request"
            else Joiner(RuntimeMessage.load(json), ("HDEL", Key.INBOX + self._session_id, place))
            for place, json in pairs(flat).items()
        ]


async def claim(store: Store, session_id: str, cache: TranscriptCache | None = None) -> Turn | None:
    """Take the session's next turn, unless it has none or another worker holds it."""
    cache, token = cache or TranscriptCache(), new_id()
    known = cache.take(session_id)
    claimed = await store.run_retrying(
        CLAIM,
        binary=True,
        session=session_id,
        token=token,
        known_edition=known.edition,
        known_items=known.items,
    )
    if not claimed:
        return None
    texts, new_items = claimed
    *facts, (edition, accounts) = ([each.decode() for each in part] for part in texts)
    transcript = cache.extend(session_id, known, edition, new_items)
    return Turn(store, session_id, token, [*facts, accounts], transcript)
