"""One collection's SQLite database. Everything here blocks, and is for one thread at a time."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from worker.services.index import keywords
from worker.services.index.items import Change, Hit, Item
from worker.services.index.terms import terms

if TYPE_CHECKING:
    from worker.services.index.vectors import Matrix

SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS state (cursor TEXT, size INTEGER, changes INTEGER);
    INSERT INTO state SELECT '', 0, 0 WHERE NOT EXISTS (SELECT * FROM state);
    CREATE TABLE IF NOT EXISTS items (
        row INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, text TEXT, title TEXT, grouping TEXT,
        vector BLOB, data TEXT
    );
    CREATE INDEX IF NOT EXISTS groupings ON items (grouping);
    {keywords.SCHEMA};
    COMMIT;
"""
FIELDS = "id, text, title, grouping, vector, data"
CANDIDATES = 50
BUSY_SECONDS = 30


class Database:
    """With a path, the processes on a machine share it. Without, it lives in this process's memory."""

    def __init__(self, path: Path | None) -> None:
        self._db = sqlite3.connect(
            path or ":memory:", timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        self._matrix: Matrix | None = None
        self._matrix_changes = -1
        try:
            if path:
                self._enable_wal()
            if not self._db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                self._db.executescript(SCHEMA)
        except sqlite3.Error:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def cursor(self) -> str:
        return str(self._db.execute("SELECT cursor FROM state").fetchone()[0])

    def groups(self) -> set[str]:
        return {group for (group,) in self._db.execute("SELECT DISTINCT grouping FROM items")}

    def get(self, ids: Iterable[str]) -> dict[str, Item]:
        query = f"SELECT {FIELDS} FROM items WHERE id = ?"
        return {id: Item(*row) for id in ids for row in self._db.execute(query, (id,))}

    def update(self, change: Change) -> bool:
        db = self._db
        with self._transaction("IMMEDIATE"):
            if change.after is not None and change.after != self.cursor():
                return False
            if change.clear:
                db.execute("DELETE FROM items")
                db.execute("DROP TABLE words")
                db.execute(keywords.SCHEMA)
                db.execute("UPDATE state SET size = 0")
            add = {item.id: item for item in change.add}
            growth = len(add) - sum(self._remove("id", id) for id in add)
            growth -= sum(self._remove("grouping", group) for group in change.remove_groups)
            for item in add.values():
                values = (item.id, item.text, item.title, item.group, item.vector, item.data)
                row = db.execute(f"INSERT INTO items ({FIELDS}) VALUES (?, ?, ?, ?, ?, ?)", values).lastrowid
                words = (row, " ".join(terms(item.title)), " ".join(terms(item.text)))
                db.execute("INSERT INTO words (rowid, title, text) VALUES (?, ?, ?)", words)
            db.execute(
                "UPDATE state SET cursor = ?, size = size + ?, changes = changes + 1", (change.cursor, growth)
            )
        return True

    def search(self, query: str, vector: bytes | None, limit: int, recent: bool = False) -> list[Hit]:
        candidates = max(CANDIDATES, limit)
        with self._transaction("DEFERRED"):
            size, changes = self._db.execute("SELECT size, changes FROM state").fetchone()
            words = (keywords.RecentQuery if recent else keywords.KeywordQuery)(self._db, query, size)
            scores = words.best(candidates)
            cosines = self._vectors(vector, changes).nearest(vector, candidates, [*scores]) if vector else {}
            rows = fused(scores, cosines)[:limit]
            coverage = words.coverage(rows)
            return [Hit(self._item(row), coverage[row], cosines.get(row)) for row in rows]

    def _enable_wal(self) -> None:
        # SQLite does not wait here when several processes open a new file at once.
        give_up = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                    raise
                time.sleep(0.01)

    def _item(self, row: int) -> Item:
        return Item(*self._db.execute(f"SELECT {FIELDS} FROM items WHERE row = ?", (row,)).fetchone())

    def _remove(self, column: str, value: str) -> int:
        rows = self._db.execute(f"SELECT row FROM items WHERE {column} = ?", (value,)).fetchall()
        if rows:
            self._db.executemany("DELETE FROM words WHERE rowid = ?", rows)
            self._db.executemany("DELETE FROM items WHERE row = ?", rows)
        return len(rows)

    def _vectors(self, like: bytes, changes: int) -> Matrix:
        from worker.services.index.vectors import Matrix

        if self._matrix is None or self._matrix.vector_bytes != len(like):
            self._matrix, self._matrix_changes = Matrix(len(like)), -1
        if self._matrix_changes != changes:
            self._matrix.refresh(self._db)
            self._matrix_changes = changes
        return self._matrix

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[None]:
        self._db.execute(f"BEGIN {kind}")
        with self._db:
            yield


def fused(scores: dict[int, float], cosines: dict[int, float]) -> list[int]:
    """Rows from best to worst, by the sum of both measures, each scaled so that its best is 1."""
    totals = dict.fromkeys([*scores, *cosines], 0.0)
    top_score = max(scores.values(), default=1)
    floor = min(0.0, *cosines.values()) if 0 < len(cosines) < CANDIDATES else min(cosines.values(), default=0)
    spread = max(cosines.values(), default=1) - floor or 1
    for row in totals:
        totals[row] = scores.get(row, 0) / top_score + (cosines.get(row, floor) - floor) / spread
    return sorted(totals, key=totals.__getitem__, reverse=True)
