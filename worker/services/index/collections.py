"""Collections by name, safe to use from the event loop."""

from __future__ import annotations

import asyncio
import sqlite3
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar
from weakref import WeakKeyDictionary

import structlog

from loopline_core.settings import Settings
from worker.services.index.database import Database
from worker.services.index.embedder import open_embedder
from worker.services.index.items import Change, EmbeddingError, Hit, Item
from worker.services.index.terms import ends_of

if TYPE_CHECKING:
    from worker.runtime import Runtime

T = TypeVar("T")
log = structlog.get_logger()

FORMAT = 1
"""Part of each file's name. Raise it when the schema or the terms change, and the index is rebuilt."""
DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
MAX_IN_MEMORY = 256
# Up to this much text, the work costs less than handing it to a thread.
TINY_CHARS = 8000
QUERY_VECTORS_KEPT = 1024
# Not for ever, since a server can put another model behind the same name.
QUERY_VECTOR_SECONDS = 300


class Collection:
    def __init__(self, path: Path | None, thread: ThreadPoolExecutor) -> None:
        self._path = path
        self._thread = thread
        self._database: Database | None = None
        self._lock = threading.RLock()
        self._chars = 0
        self._cursor = ""

    @property
    def exists(self) -> bool:
        """Whether it has a database, found out without making one."""
        return self._database is not None or (self._path is not None and self._path.exists())

    async def cursor(self) -> str:
        """The cursor of the last change. It is empty when the collection must be filled from the start."""
        return await self._use(Database.cursor) if self._path else self._cursor

    async def groups(self) -> set[str]:
        return await self._use(Database.groups)

    async def get(self, ids: Iterable[str]) -> dict[str, Item]:
        """Those that it holds, by id."""
        return await self._use(lambda database: database.get(ids))

    async def update(self, change: Change) -> bool:
        """False if another task or process changed the collection since `change.after`."""

        def apply(database: Database) -> bool:
            if applied := database.update(change):
                self._cursor = change.cursor
            return applied

        self._chars += sum(len(item.text) for item in change.add)
        return await self._use(apply)

    async def search(
        self, query: str, vector: bytes | None = None, *, limit: int = 5, recent: bool = False
    ) -> list[Hit]:
        """The best items for any text. With the query's vector, the search is hybrid.

        With `recent`, each word is looked for among its newest matches alone, which bounds the cost.
        """
        return await self._use(lambda database: database.search(query, vector, limit, recent))

    def close(self) -> None:
        with self._lock:
            if self._database:
                self._database.close()
            self._database, self._cursor = None, ""

    async def _use(self, work: Callable[[Database], T]) -> T:
        if self._path is None and self._chars <= TINY_CHARS:
            return self._locked(work)
        return await asyncio.wrap_future(self._thread.submit(self._locked, work))

    def _locked(self, work: Callable[[Database], T]) -> T:
        with self._lock:
            try:
                return work(self._opened())
            except sqlite3.DatabaseError as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF not in DAMAGED:
                    raise
                log.warning("index_damaged", path=str(self._path), fix="it is being rebuilt")
                self.close()
                for suffix in ("", "-wal", "-shm"):
                    Path(f"{self._path}{suffix}").unlink(missing_ok=True)
                return work(self._opened())

    def _opened(self) -> Database:
        if self._database is None:
            try:
                if self._path:
                    self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    self._path.touch(mode=0o600)
            except OSError as error:
                log.warning("index_kept_in_memory", path=str(self._path), cause=error.strerror)
                self._database = Database(None)
            else:
                self._database = Database(self._path)
        return self._database


class Index:
    """Creating one opens no file and starts no thread."""

    def __init__(self, settings: Settings) -> None:
        self.embedder = open_embedder(settings)
        """None unless embeddings are configured."""
        self._folder = settings.home / "index"
        self._in_memory: OrderedDict[str, Collection] = OrderedDict()
        self._on_disk: dict[str, Collection] = {}
        self._query_vectors: OrderedDict[tuple[str, float], asyncio.Task[bytes | None]] = OrderedDict()
        # Two threads, so that filling a large collection does not delay searches of those in memory.
        self._memory_thread = ThreadPoolExecutor(1, "index")
        self._disk_thread = ThreadPoolExecutor(1, "index-on-disk")

    def collection(self, name: str) -> Collection:
        """A collection in this process's memory, so that what is private never reaches its disk.

        The least recently used are evicted, and come back with an empty cursor.
        """
        if name not in self._in_memory:
            self._in_memory[name] = Collection(None, self._memory_thread)
            if len(self._in_memory) > MAX_IN_MEMORY:
                self._in_memory.popitem(last=False)
        self._in_memory.move_to_end(name)
        return self._in_memory[name]

    def drop(self, name: str) -> None:
        self._in_memory.pop(name, None)

    def collection_on_disk(self, name: str) -> Collection:
        """A collection that outlasts the process, shared by all with this `LOOPLINE_HOME`."""
        if name not in self._on_disk:
            self._on_disk[name] = Collection(self._folder / f"{name}-{FORMAT}.sqlite", self._disk_thread)
        return self._on_disk[name]

    async def embed_query(self, query: str, seconds: float | None = 1.0) -> bytes | None:
        """None if embeddings are off, failing or slower than `seconds`: search by keywords then.

        Recall and the knowledge base ask about the same message, and it is embedded once.
        """
        query = ends_of(query).strip()
        if self.embedder is None or not query:
            return None
        key = (query, time.monotonic() // QUERY_VECTOR_SECONDS)
        if key not in self._query_vectors:
            self._query_vectors[key] = asyncio.create_task(self._embed(key))
            if len(self._query_vectors) > QUERY_VECTORS_KEPT:
                self._query_vectors.popitem(last=False)[1].cancel()
        task = self._query_vectors[key]
        if not task.done():
            await asyncio.wait([task], timeout=seconds)
        if task.done() and not task.cancelled():
            return task.result()
        log.warning("embedding_slow", seconds=seconds)
        return None

    async def _embed(self, key: tuple[str, float]) -> bytes | None:
        assert self.embedder
        try:
            return (await self.embedder.embed([key[0]]))[0]
        except EmbeddingError as error:
            self._query_vectors.pop(key, None)
            log.warning("embedding_failed", cause=str(error))
            return None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        for task in self._query_vectors.values():
            task.cancel()
        if self.embedder:
            await self.embedder.close()
        self._in_memory.clear()
        for collection in self._on_disk.values():
            await asyncio.wrap_future(self._disk_thread.submit(collection.close))
        for thread in (self._memory_thread, self._disk_thread):
            thread.shutdown(wait=False, cancel_futures=True)


_indexes: WeakKeyDictionary[Runtime, Index] = WeakKeyDictionary()


def index_of(runtime: Runtime) -> Index:
    """The worker's one index."""
    if runtime not in _indexes:
        index = _indexes[runtime] = Index(runtime.settings)
        runtime.exits.push_async_exit(index)
    return _indexes[runtime]
