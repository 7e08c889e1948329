"""Finding the episodes and facts that are relevant to a message, in a local index of what Redis holds."""

import asyncio
from base64 import b64decode
from collections.abc import Sequence, Set
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

from loopline.features.memory import MemorySettings
from loopline.features.memory import store as memory
from loopline.features.memory.records import Episode, Fact
from loopline.features.memory.store import Memory
from loopline.plugin import Runtime
from loopline.plugin.core import Record, Tasks, now_ms
from loopline.plugin.index import Change, Collection, EmbeddingError, Hit, Item, index_of, query_terms
from loopline.plugin.runs import Run, digest, marks_of, run_of
from loopline.plugin.storage import erasure, people, retry_while_store_down

FACTS = "facts"
BRIEF = "-"
MIN_COVERAGE = 0.15
MIN_SIMILARITY = 0.3
# A marked episode's reply marks the conversation, so it takes a closer match.
CLOSE_COVERAGE = 0.4
CLOSE_SIMILARITY = 0.5
# Some hits are dropped because the prompt has them already.
SPARE_HITS = 15


class Cursor(Record):
    """How much of a scope's memory its local index holds."""

    generation: str = ""
    revision: str = ""
    facts: str = ""
    place: str = ""
    episodes: int = 0


class Line(NamedTuple):
    id: str
    """What its message stores: its item's id, and `BRIEF` after an episode's if the reply is left out."""
    text: str
    outside: tuple[str, ...] = ()
    at_ms: int = 0
    """An episode's time."""
    once_marked: "Line | None" = None
    """For a scheduled run, which gets marked replies once it has read outside text itself."""


def out_of_sight(run: Run, known: Memory) -> bool:
    """Whether the scope may have an episode that this conversation does not hold word for word."""
    return bool(known.revision) or known.conversation not in ("", run.conversation_id)


class Recall:
    def __init__(self, runtime: Runtime, erasure_check_seconds: float) -> None:
        self._erasure_check_seconds = erasure_check_seconds
        self._runtime = runtime
        self._index = index_of(runtime)
        self._tasks = Tasks()
        self._following: dict[Collection, asyncio.Task[None]] = {}
        # Earlier messages want their episodes' lines in every turn. These go when their index does.
        self._written = WeakKeyDictionary[Collection, dict[str, Line]]()
        self._watching = False
        runtime.exits.push_async_callback(self._tasks.cancel)

    async def find(self, run: Run, known: Memory, facts: Sequence[Fact], query: str) -> list[Line]:
        """Lines for the prompt, from most to least relevant. `facts` are those not in the prompt already."""
        if not query_terms(query):
            return []
        settings = self._runtime.settings.of(MemorySettings)
        collection = await self._caught_up(run, known, facts)
        vector = await self._index.embed_query(query, settings.recall_timeout / 2)
        hits = await collection.search(query, vector, limit=settings.recall_items + SPARE_HITS, recent=True)
        relevant = list(filter(_is_relevant, hits))
        in_sight = set(map(run_of, run.transcript)) if relevant else ()
        by_key, is_marked = {fact.key: fact for fact in facts}, bool(relevant and marks_of(run))
        lines = (
            _fact_line(by_key.get(hit.item.id))
            if hit.item.group == FACTS
            else _episode_line(run, hit.item, is_brief=not (is_marked or _may_mark(run, hit)))
            for hit in relevant
            if hit.item.id not in in_sight
        )
        distinct: dict[str, Line] = {}
        for line in filter(None, lines):
            distinct.setdefault(line.text or line.id, line)
        return list(distinct.values())[: settings.recall_items]

    async def again(self, run: Run, known: Memory, facts: Sequence[Fact], ids: Set[str]) -> dict[str, Line]:
        """The lines that `find` gave earlier, without those that have been forgotten since."""
        collection = await self._caught_up(run, known, facts)
        # A scheduled run's lines differ, and it has few.
        written = {} if run.profile.kind == "scheduled" else self._written.setdefault(collection, {})
        of_facts = {line.id: line for fact in facts if fact.key in ids and (line := _fact_line(fact))}
        if missing := ids - written.keys() - of_facts.keys():
            items = await collection.get({id.removesuffix(BRIEF) for id in missing})
            for id in missing:
                item = items.get(id.removesuffix(BRIEF))
                if (
                    item
                    and item.group != FACTS
                    and (line := _episode_line(run, item, is_brief=id.endswith(BRIEF)))
                ):
                    written[id] = line
        oldest = now_ms() - self._runtime.store.retention_ms
        return {id: line for id in ids if (line := written.get(id)) and line.at_ms >= oldest} | of_facts

    async def _caught_up(self, run: Run, known: Memory, facts: Sequence[Fact]) -> Collection:
        if not self._watching:
            self._watching = True
            self._tasks.start(self._drop_erased_forever())
        collection = self._index.collection(_name(run.shared_scope_id))
        while earlier := self._following.get(collection):
            await asyncio.wait([earlier])
        cursor = Cursor.load(await collection.cursor() or "{}")
        wanted = cursor.but(
            generation=known.generation, revision=known.revision, facts=digest(*(f.text for f in facts))
        )
        # While the latest episode is this conversation's, those after the cursor are all in the prompt.
        if wanted != cursor or known.conversation not in ("", run.conversation_id):
            task = self._tasks.start(self._follow(collection, run.shared_scope_id, cursor, wanted, facts))
            self._following[collection] = task
            task.add_done_callback(lambda _: self._following.pop(collection))
            # If this run times out, the indexing goes on for a later one.
            await asyncio.shield(task)
        return collection

    async def _follow(
        self, collection: Collection, scope_id: str, cursor: Cursor, wanted: Cursor, facts: Sequence[Fact]
    ) -> None:
        # Starting afresh now and then also sheds the episodes that Redis has trimmed.
        clear = wanted.generation != cursor.generation or cursor.episodes > 2 * memory.MAX_EPISODES
        if clear:
            cursor = Cursor()
        episodes = await memory.load_episodes(self._runtime.store, scope_id, after=cursor.place)
        new_facts = wanted.facts != cursor.facts
        reached = wanted.but(
            place=next(reversed(episodes), cursor.place), episodes=cursor.episodes + len(episodes)
        )
        items = [*map(self._item, episodes.values()), *(await self._fact_items(facts) if new_facts else ())]
        await collection.update(
            Change(cursor=reached.dump(), clear=clear, remove_groups=[FACTS] if new_facts else [], add=items)
        )
        if clear:
            self._written.pop(collection, None)

    def _item(self, episode: Episode) -> Item:
        embedder = self._index.embedder
        vector = b64decode(episode.vector) if embedder and embedder.name == episode.embedder else None
        return Item(episode.run_id, episode.text, vector=vector, data=episode.but(vector="").dump())

    async def _fact_items(self, facts: Sequence[Fact]) -> list[Item]:
        vectors: Sequence[bytes | None] = [None] * len(facts)
        if facts and self._index.embedder:
            with suppress(EmbeddingError):
                vectors = await self._index.embedder.embed([fact.text for fact in facts])
        paired = zip(facts, vectors, strict=True)
        return [Item(fact.key, fact.text, group=FACTS, vector=vector) for fact, vector in paired]

    async def _drop_erased_forever(self) -> None:
        """Free an erased scope's index. The `generation` mark already keeps its rows out of prompts."""
        seen: set[tuple[str, str]] = set()
        while True:
            await asyncio.sleep(self._erasure_check_seconds)
            erased = await retry_while_store_down(lambda: erasure.lately_erased(self._runtime.store))
            for scope_id, _ in erased - seen:
                accounts_of = partial(people.accounts_of, self._runtime.store, scope_id)
                for account in await retry_while_store_down(accounts_of):
                    self._index.drop(_name(account))
            seen = erased


def _may_mark(run: Run, hit: Hit) -> bool:
    # A task always matches its earlier firings, so one marked firing would mark all the later ones.
    is_close = hit.coverage >= CLOSE_COVERAGE or (hit.similarity or 0) >= CLOSE_SIMILARITY
    return is_close and run.profile.kind != "scheduled"


def _episode_line(run: Run, item: Item, *, is_brief: bool) -> Line | None:
    """With `is_brief`, a marked reply is left out."""
    episode = Episode.load(item.data)
    if episode.at_ms < now_ms() - run.runtime.store.retention_ms:
        return None
    day = datetime.fromtimestamp(episode.at_ms / 1000, UTC)
    asked = f"{day:%Y-%m-%d}: {episode.request} → {episode.outcome}"
    whole = Line(item.id, f"{asked}: {episode.reply}", episode.sources, episode.at_ms)
    if not (is_brief and episode.sources):
        return whole
    brief = Line(item.id + BRIEF, asked if episode.has_own_request else "", at_ms=episode.at_ms)
    if run.profile.kind == "scheduled":
        return brief._replace(once_marked=whole)
    return brief if brief.text else None


def _fact_line(fact: Fact | None) -> Line | None:
    if fact is None:
        return None
    return Line(fact.key, f"{'Unconfirmed fact' if fact.outside else 'Fact'}: {fact.text}", fact.outside)


def _name(scope_id: str) -> str:
    return f"memory {scope_id}"


def _is_relevant(hit: Hit) -> bool:
    return hit.coverage >= MIN_COVERAGE or (hit.similarity or 0) >= MIN_SIMILARITY
