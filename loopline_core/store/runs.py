"""Runs and sessions as stored data."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import Json

from loopline_core.events import Outcome
from loopline_core.messages import RuntimeMessage
from loopline_core.records import Record, new_id
from loopline_core.store.client import Store
from loopline_core.store.keys import Key
from loopline_core.store.packing import PACKED, entries_in, unpack_fields
from loopline_core.store.scripts import Write
from loopline_core.transcript import Entry
from loopline_core.waits import Question, Wait

PREFERENCE = "preference:"


class Ledger(Record):
    """What a run has cost so far, summed across workers."""

    queue_wait_ms: int = 0
    worked_ms: int = 0
    extended_ms: int = 0
    """Spent in tools with a longer limit of their own, which the run's limit does not count."""
    llm_ms: int = 0
    tool_ms: int = 0
    memory_ms: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class RunRecord(Record):
    request: RuntimeMessage
    conversation: str
    status: Literal["working", "waiting", "ready", "done"]
    admitted: bool = False
    """Its request is in the transcript."""
    state: str | None = None
    """The machine's checkpoint, which the store does not read."""
    ledger: Ledger = Ledger()
    outcome: Outcome | None = None
    reply: str = ""
    said: str = ""
    """What the model wrote beside its calls, for a caller that has no chat to read it in."""
    outside: tuple[str, ...] = ()
    """The sources of the outside text that came in during this run."""
    waits: Json[tuple[Wait, ...]] = ()
    """What it last waited for."""
    question: Json[Question] | None = None
    """The latest that it asked."""
    cancelled: Outcome | None = None
    takeovers: int = 0
    stuck: int = 0
    """Takeovers since the last new round or result."""
    opened_ms: int = 0
    parked_ms: int = 0
    ready_ms: int = 0
    ended_ms: int = 0

    @property
    def id(self) -> str:
        return self.request.run_id

    @property
    def open_waits(self) -> tuple[Wait, ...]:
        return self.waits if self.status == "waiting" and not self.cancelled else ()

    @property
    def open_question(self) -> Question | None:
        asked = self.question
        return asked if asked and any(wait.key == asked.key for wait in self.open_waits) else None


def parse_run(fields: Mapping[str, str]) -> RunRecord:
    request, ledger = RuntimeMessage.load(fields["request"]), Ledger.load(fields.get("ledger", "{}"))
    outside = fields.get("outside", "").splitlines()
    return RunRecord.model_validate({**fields, "request": request, "ledger": ledger, "outside": outside})


async def load_fields(store: Store, run_id: str, names: Sequence[str] | None = None) -> dict[str, str]:
    """A run's stored fields, packed or not: all, or those of `names` that it has."""
    if names is None:
        flat = await store.call("HGETALL", Key.RUN + run_id, binary=True)
        return unpack_fields(dict(zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True)))
    values = await store.call("HMGET", Key.RUN + run_id, PACKED, *names, binary=True)
    fields = unpack_fields(dict(zip((PACKED, *names), values, strict=True)))
    return {name: fields[name] for name in names if name in fields}


async def load_run(store: Store, run_id: str) -> RunRecord | None:
    fields = await load_fields(store, run_id, tuple(RunRecord.model_fields))
    return parse_run(fields) if "request" in fields else None


async def open_runs(store: Store, session_id: str) -> list[RunRecord]:
    ids = await store.call("SMEMBERS", Key.OPEN_RUNS + session_id)
    return list(filter(None, await asyncio.gather(*(load_run(store, run_id) for run_id in ids))))


async def inbox_depth(store: Store, session_id: str) -> int:
    return int(await store.call("HLEN", Key.INBOX + session_id))


async def current_conversation(store: Store, session_id: str) -> str | None:
    return await store.text("HGET", Key.SESSION + session_id, "conversation")


async def load_transcript(store: Store, conversation_id: str) -> list[Entry]:
    items = await store.call("LRANGE", Key.TRANSCRIPT + conversation_id, 0, -1, binary=True)
    return [Entry.load(entry) for item in items for entry in entries_in(item)]


def append_entry(conversation_id: str, entry: Entry) -> Write:
    return ("RPUSH", Key.TRANSCRIPT + conversation_id, entry.dump())


def replace_transcript(conversation_id: str, entries: Sequence[Entry]) -> list[Write]:
    appends = (append_entry(conversation_id, entry) for entry in entries)
    new_edition = ("HSET", Key.SESSION + conversation_id.rpartition("#")[0], "rewritten", new_id())
    return [("DEL", Key.TRANSCRIPT + conversation_id), new_edition, *appends]


def open_run(message: RuntimeMessage) -> Write:
    """Start a child or a scheduled run, whose session is new."""
    return ("open_run", message.dump())


def set_preference(session_id: str, name: str, value: str | None) -> list[Write]:
    """A session's choice, such as its model. It outlives `/reset`."""
    key, field = Key.SESSION + session_id, PREFERENCE + name
    return [("HDEL", key, field) if value is None else ("HSET", key, field, value), ("keep", key)]


def parse_preferences(session: Mapping[str, str]) -> dict[str, str]:
    return {
        name.removeprefix(PREFERENCE): value for name, value in session.items() if name.startswith(PREFERENCE)
    }


async def preferences(store: Store, session_id: str) -> dict[str, str]:
    return parse_preferences(await store.hash(Key.SESSION + session_id))
