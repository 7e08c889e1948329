"""Searching the knowledge base."""

import asyncio
import hashlib
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import structlog

from loopline.features.knowledge import store as knowledge
from loopline.features.knowledge.embedding_identity import PROBE, belongs_to
from loopline.features.knowledge.index_sync import LIMITS, Limits, catch_up, cursor_of
from loopline.features.knowledge.store import State
from loopline.plugin import Store
from loopline.plugin.index import Hit, Index, query_terms
from loopline.plugin.storage import StoreUnavailable, store_url

log = structlog.get_logger()

WATCH_SECONDS = 5
MIN_REQUEST_CHARS = 6
RELEVANT_COVERAGE = 0.5
RELEVANT_SIMILARITY = 0.45
OTHER_MODEL = (
    "The knowledge base was embedded with another model ({model}), so it is searched by keywords alone. "
    "Run `loopline knowledge add` to embed it again."
)
NO_VECTORS = (
    "The knowledge base has no vectors, so it is searched by keywords alone. Run `loopline knowledge add`."
)
NO_EMBEDDING = "The query could not be embedded, so it was searched by keywords alone."


@dataclass(frozen=True)
class Found:
    id: str
    source: str
    text: str
    relevant: bool
    """Close enough to the query to be offered unasked."""


class Library:
    def __init__(self, store: Store, index: Index, limits: Limits = LIMITS) -> None:
        self.limits = limits
        self._store = store
        self._index = index
        # Two stores may be used from one home.
        store_id = hashlib.sha256(store_url(store.settings).encode()).hexdigest()[:12]
        self.collection = index.collection_on_disk(f"knowledge-{store_id}")
        self.state = State()
        self.warning = ""
        """Why the last search was not hybrid, though embeddings are configured."""
        self._checked = float("-inf")
        self._catching_up: asyncio.Task[None] | None = None

    @property
    def is_empty(self) -> bool:
        """As last checked."""
        return not self.state.version

    async def check(self) -> None:
        """An empty knowledge base is asked about a few times a second at most, however busy the worker is."""
        if not self.is_empty or time.monotonic() - self._checked > self.limits.trust_empty_seconds:
            self._checked = time.monotonic()
            self.state = await knowledge.load_state(self._store)

    async def catch_up(self) -> None:
        """Callers share one task, which goes on if they time out."""
        if await self.collection.cursor() == cursor_of(self.state):
            return
        if self._catching_up is None or self._catching_up.done():
            self._catching_up = asyncio.create_task(catch_up(self._store, self.collection, self.limits))
            self._catching_up.add_done_callback(lambda task: task.cancelled() or task.exception())
        await asyncio.shield(self._catching_up)

    async def search(self, query: str, limit: int, embedding_seconds: float | None = None) -> list[Found]:
        """Uses the state that `check` last loaded."""
        if self.is_empty:
            return []
        vector = await self._vector(query, embedding_seconds)
        await self.catch_up()
        hits = await self.collection.search(query, vector, limit=limit)
        return [
            Found(hit.item.id, hit.item.data, hit.item.text, self._is_relevant(query, hit)) for hit in hits
        ]

    async def get(self, ids: Iterable[str]) -> list[Found]:
        """Passages that were relevant earlier, unless their document has changed or gone."""
        await self.catch_up()
        items = await self.collection.get(ids)
        return [Found(item.id, item.data, item.text, relevant=True) for item in items.values()]

    async def watch(self) -> None:
        """Follow the store, so that the index is ready before anyone asks. Never returns."""
        warm = False
        while True:
            try:
                if self.state.space and not warm:
                    # Loading a local model, or a server's, takes longer than a run waits.
                    warm = True
                    await self._index.embed_query(PROBE, WATCH_SECONDS)
                if not self.is_empty or self.collection.exists:
                    await self.catch_up()
            except Exception as error:
                log.warning("knowledge_not_indexed", cause=repr(error))
            await asyncio.sleep(WATCH_SECONDS)
            with suppress(StoreUnavailable):
                await self.check()

    def close(self) -> None:
        if self._catching_up:
            self._catching_up.cancel()

    async def _vector(self, query: str, seconds: float | None) -> bytes | None:
        space = self.state.space
        if self._index.embedder is None:
            return None
        if space is None:
            self._warn(NO_VECTORS)
            return None
        probe, vector = await asyncio.gather(
            *(self._index.embed_query(each, seconds) for each in (PROBE, query))
        )
        if probe is None or vector is None:
            self.warning = NO_EMBEDDING
            return None
        if not belongs_to(space, probe):
            self._warn(OTHER_MODEL.format(model=space.model))
            return None
        self.warning = ""
        return vector

    def _warn(self, warning: str) -> None:
        if warning != self.warning:
            log.warning("knowledge_needs_embedding", cause=warning)
        self.warning = warning

    def _is_relevant(self, query: str, hit: Hit) -> bool:
        if hit.similarity is not None and self.state.space:
            floor = self.state.space.floor
            if (hit.similarity - floor) / (1 - floor) >= RELEVANT_SIMILARITY:
                return True
        return hit.coverage >= RELEVANT_COVERAGE


def could_be_a_question(text: str) -> bool:
    """Not "hi" or "continue": a lone word is somewhere in any large collection."""
    if "?" in text or "？" in text:
        return bool(query_terms(text))
    return len(text) >= MIN_REQUEST_CHARS and len(query_terms(text)) > 1
