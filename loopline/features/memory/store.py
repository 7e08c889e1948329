"""A scope's facts, its episodes, and what its people said. Each scope has keys of its own."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from loopline.features.memory import EPISODES, FACTS, LEARN, MARKS, SAID, MemorySettings
from loopline.features.memory.records import Episode, Fact, Saying, mentions
from loopline.plugin import Store, Write
from loopline.plugin.core import Sender, new_id, now_ms
from loopline.plugin.storage import StoredKey, people

NOTE = "note"

MAX_EPISODES = 1000
MAX_SAYINGS = 200


@dataclass(frozen=True)
class Memory:
    facts: Sequence[Fact] = ()
    """Oldest to newest."""
    note: str = ""
    """How this scope's people like to be addressed."""
    sayings_waiting: int = 0

    # The marks. They tell a worker, without reading an episode, whether its index is needed or behind.
    conversation: str = ""
    """That of the latest episode."""
    revision: str = ""
    """Changes when episodes go out of a prompt's sight: at a change of conversation, or a compaction."""
    generation: str = ""
    """Changes when episodes are deleted."""


async def load(store: Store, scope_id: str) -> Memory:
    flat, marks, sayings_waiting = await store.call_all(
        ("HGETALL", FACTS(scope_id).name),
        ("HMGET", MARKS(scope_id).name, "conversation", "revision", "generation"),
        ("XLEN", SAID(scope_id).name),
    )
    fields = dict(zip(flat[::2], flat[1::2], strict=True))
    note = fields.pop(NOTE, "")
    facts = sorted(map(Fact.load, fields.values()), key=lambda fact: fact.number)
    return Memory(facts, note, sayings_waiting, *(mark or "" for mark in marks))


def save_facts(scope_id: str, *facts: Fact) -> list[Write]:
    return [write for fact in facts for write in FACTS(scope_id).set_field(fact.key, fact.dump())]


def keep_fact(scope_id: str, fact: Fact, by: Sender) -> list[Write]:
    """Vouch for an unconfirmed fact."""
    return save_facts(scope_id, fact.but(origin="kept", by=by.label)) if fact.outside else []


def forget_note(scope_id: str) -> list[Write]:
    # An extraction in flight has read the note, and would write it back.
    return FACTS(scope_id).delete_field(NOTE) + LEARN.clear(scope_id) + learn_in(scope_id, 0)


async def retire_facts(store: Store, scope_id: str, facts: Sequence[Fact]) -> list[Write]:
    """Delete facts, and the episodes from which recall would bring them back."""
    if not facts:
        return []
    writes = FACTS(scope_id).write("HDEL", *(fact.key for fact in facts))
    places = await asyncio.to_thread(_mentioning, await load_episodes(store, scope_id), facts)
    return writes + delete(EPISODES(scope_id), places) + MARKS(scope_id).set_field("generation", new_id())


async def forget_facts(store: Store, scope_id: str, facts: Sequence[Fact]) -> list[Write]:
    """Retire facts, and stop any waiting or running extraction from learning them again."""
    places = await asyncio.to_thread(_mentioning, await load_sayings(store, scope_id), facts)
    return [
        *await retire_facts(store, scope_id, facts),
        *delete(SAID(scope_id), places),
        *LEARN.clear(scope_id),
        *learn_in(scope_id, store.settings.of(MemorySettings).learn_after),
    ]


def learn_in(scope_id: str, seconds: float) -> list[Write]:
    return LEARN.set(scope_id, datetime.fromtimestamp(now_ms() / 1000 + seconds if seconds else 0, UTC))


async def on_reset(store: Store, scope_id: str) -> list[Write]:
    return learn_in(await people.shared_scope(store, scope_id), 0)


def add_saying(scope_id: str, saying: Saying) -> list[Write]:
    return _append(SAID(scope_id), MAX_SAYINGS, saying.dump())


async def load_sayings(store: Store, scope_id: str) -> dict[str, Saying]:
    stored = await store.call("XRANGE", SAID(scope_id).name, "-", "+")
    return {place: Saying.load(fields[1]) for place, fields in stored}


def add_episode(store: Store, scope_id: str, episode: Episode, known: Memory) -> list[Write]:
    episodes, marks = EPISODES(scope_id), MARKS(scope_id)
    writes = _append(episodes, MAX_EPISODES, episode.dump())
    writes.append(("XTRIM", episodes.name, "MINID", str(max(episode.at_ms - store.retention_ms, 0))))
    if known.conversation != episode.conversation_id:
        writes += marks.set_field("conversation", episode.conversation_id)
        writes += revise(scope_id) if known.conversation else ()
    return writes + marks.write("HSETNX", "generation", new_id())


def restore_episodes(scope_id: str, episodes: Sequence[Episode]) -> list[Write]:
    writes = [write for each in episodes for write in _append(EPISODES(scope_id), MAX_EPISODES, each.dump())]
    return writes + revise(scope_id) if writes else []


def replace_episode(scope_id: str, place: str, episode: Episode) -> list[Write]:
    """Move it to the end of the stream, so that every worker's index reads it again."""
    key = EPISODES(scope_id)
    return [*delete(key, [place]), *_append(key, MAX_EPISODES, episode.dump())]


async def load_episodes(store: Store, scope_id: str, after: str = "") -> dict[str, Episode]:
    """By stream id, in the order in which they were stored."""
    stored = await store.call("XRANGE", EPISODES(scope_id).name, f"({after}" if after else "-", "+")
    return {place: Episode.load(fields[1]) for place, fields in stored}


def revise(scope_id: str) -> list[Write]:
    return MARKS(scope_id).set_field("revision", new_id())


def delete(stream: StoredKey, places: Sequence[str]) -> list[Write]:
    return [("XDEL", stream.name, *places)] if places else []


def _append(stream: StoredKey, limit: int, record: str) -> list[Write]:
    return stream.write("XADD", "MAXLEN", str(limit), "*", "json", record)


def _mentioning(stream: Mapping[str, Episode | Saying], facts: Sequence[Fact]) -> list[str]:
    return [place for place, each in stream.items() if any(mentions(each.text, fact) for fact in facts)]
