"""What waits to be sent, and the progress of each delivery."""

import json
import time
from collections.abc import Sequence
from typing import Any

from loopline_core.messages import Route
from loopline_core.outgoing import Button, Outgoing, Sent
from loopline_core.records import Record, Text, new_id, now_ms
from loopline_core.store.client import Store
from loopline_core.store.keys import Key
from loopline_core.store.leases import Lease, still_held
from loopline_core.store.scripts import Script, Write
from loopline_core.store.timers import set_timer

TAKE = Script("take_deliveries")
RECORD = Script("record_delivery")

WAIT_SECONDS = 0.5
UNDELIVERED_KEPT = 1000
NOT_KEPT = "I could not deliver a confidential answer, and did not keep it. Send the command again."
NOT_LOGGED = "That answer is confidential, and this chat is stored. Send the command in a direct message."


def post(entry: Outgoing) -> list[Write]:
    line = entry.route.line
    entry = entry.but(text=NOT_LOGGED) if entry.confidential and entry.route.log else entry
    return [("post", entry.route.session_id, line, entry.dump())] if line else []


def notice(
    route: Route,
    text: str,
    buttons: tuple[Button, ...] = (),
    *,
    outside: tuple[str, ...] = (),
    confidential: bool = False,
) -> list[Write]:
    entry = Outgoing(kind="notice", route=route, text=text, buttons=buttons, confidential=confidential)
    return post(entry.but(outside=outside) if outside else entry)


def report(
    entry: Outgoing, ref: str | None = None, thread: Route | None = None, *, late: bool = False
) -> list[Write]:
    """Tell whoever asked how the entry's delivery ended."""
    if (to := entry.report) is None:
        return []
    sent = Sent(entry_id=entry.id, ref=ref, thread=thread, late=late)
    return [("RPUSH", to.key, sent.dump()), ("keep", to.key), set_timer(to.timer_kind, to.timer_argument, 0)]


class Undelivered(Record):
    entry: Outgoing
    cause: Text
    at_ms: int


def set_aside(entry: Outgoing, cause: str) -> list[Write]:
    entry = entry.but(text=NOT_KEPT) if entry.confidential else entry
    record = Undelivered(entry=entry, cause=cause, at_ms=now_ms())
    key = Key.UNDELIVERED
    return [("LPUSH", key, record.dump()), ("LTRIM", key, "0", str(UNDELIVERED_KEPT - 1)), ("keep", key)]


async def undelivered(store: Store) -> list[Undelivered]:
    """What delivery gave up on, newest first."""
    return [Undelivered.load(record) for record in await store.call("LRANGE", Key.UNDELIVERED, 0, -1)]


class Delivery:
    """One bot's lease on a session's outbox, and the oldest entry in it."""

    entry: Outgoing
    sent: int
    """How many of the entry's parts are sent."""
    unknown: int
    """How many attempts at the next part have no known outcome."""

    def __init__(
        self, store: Store, line: str, batch_token: str, head: Sequence[Any], confirmed_at: float
    ) -> None:
        self._store = store
        self._line = line
        self._sequence = 0
        self._confirmed_at = confirmed_at
        session_id = head[0]
        self.lease = Lease(
            f"{batch_token} {session_id}", Key.DELIVERY + session_id, Key.DELIVERIES + line, session_id
        )
        self._read(head)

    async def progress(self, *, sent: int, unknown: int, writes: Sequence[Write] = ()) -> None:
        await self._record(sent=sent, unknown=unknown, writes=writes)

    async def finish_entry(self, writes: Sequence[Write] = ()) -> None:
        await self._record(finished=True, writes=writes)

    async def release(self) -> None:
        await self._record(sent=self.sent, unknown=self.unknown, release=True)

    async def is_still_held(self) -> bool:
        return await still_held(self._store, self.lease, self._confirmed_at)

    async def _record(self, **change: Any) -> None:
        self._sequence += 1
        self._confirmed_at = time.monotonic()
        head = await self._store.run_retrying(
            RECORD,
            line=self._line,
            session=self.lease.member,
            token=self.lease.token,
            sequence=self._sequence,
            **change,
        )
        self._read(head if head and await self.is_still_held() else None)

    def _read(self, head: Sequence[Any] | None) -> None:
        self.held = bool(head)
        """False once the outbox is empty or the lease is lost."""
        if head:
            self.entry, self.sent, self.unknown = _readable(head[1]), head[2], head[3]


def _readable(stored: str) -> Outgoing:
    """An entry that this release cannot read would otherwise stop every bot that took it."""
    try:
        return Outgoing.load(stored)
    except ValueError:
        fields = json.loads(stored)
        text = fields.get("text") or "I had something to send here, but its record cannot be read."
        return Outgoing(kind="notice", route=fields["route"], id=fields["id"], text=text)


async def take_deliveries(
    store: Store, waiting: Store, line: str, limit: int, *, wait: bool = True
) -> list[Delivery]:
    """Wait briefly on the connection `waiting`, then lease up to `limit` sessions that have entries."""
    token, asked_at = new_id(), time.monotonic()
    waiting.send(("BLPOP", Key.BELL + line, WAIT_SECONDS) if wait else ("LPOP", Key.BELL + line))
    heads = await waiting.run(TAKE, line=line, token=token, limit=limit)
    return [Delivery(store, line, token, head, asked_at) for head in heads]
