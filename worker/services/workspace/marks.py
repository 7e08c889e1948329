"""Marks on files. One is stored before the bytes are written, and cleared after they are gone."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from loopline_core.store.keys import Key
from worker.services.threads import in_own_thread
from worker.services.workspace.folders import Folders
from worker.services.workspace.ledger import RESULT, FileMark, Ledger, combined
from worker.tools.results import Marked

if TYPE_CHECKING:
    from worker.runs.run import Run


class FileMarks:
    """For the files that one run can reach. Paths are real ones: see `Folders.real`."""

    def __init__(self, run: Run, folders: Folders) -> None:
        store, self.folders = run.runtime.store, folders
        self._own = Ledger(store, Key.FILE_MARKS + run.scope_id, folders.workspace)
        self._shared = Ledger(store, Key.MOUNT_MARKS, Path("/"))
        self._loop = asyncio.get_running_loop()

    def ledgers(self, *, writable: bool = False) -> list[tuple[Ledger, list[Path]]]:
        """Each with the folders that it covers here."""
        mounts = [mount.path for mount in self.folders.mounts if mount.writable or not writable]
        return [(self._own, [self.folders.workspace]), *([(self._shared, mounts)] if mounts else [])]

    async def load(self) -> None:
        await asyncio.gather(*(ledger.load() for ledger, _ in self.ledgers()))

    async def of_all(self) -> FileMark:
        """As last loaded."""
        found = (mark for ledger, roots in self.ledgers() for mark in ledger.marks_under(roots))
        return await in_own_thread(lambda: combined(found))

    async def on_text(self, text: str, contents: Sequence[Path] = (), names: Sequence[Path] = ()) -> Marked:
        """For text made from these files' contents and names. Call `load` before reading them.

        The marks from before and after both count, since another run may replace a file meanwhile.
        """
        # Loopline chose a saved result's name.
        paths = [*contents, *(path for path in names if not RESULT.fullmatch(self._field(path)))]

        def look_up() -> FileMark:
            return combined(self._ledger(path).mark_of(path) for path in paths)

        before = await in_own_thread(look_up)
        await self.load()
        mark = combined([before, await in_own_thread(look_up)])
        return Marked(text, mark.outside, () if mark.composed else None)

    @asynccontextmanager
    async def writing(self, path: Path, mark: FileMark, *, whole: bool) -> AsyncIterator[None]:
        """Around a change to one file, which must leave the file as it was if it raises an `Exception`."""
        ledger, field = self._ledger(path), self._field(path)
        await ledger.load()
        if not mark.outside:
            yield
            if whole:
                await self._clear(path)
            return
        # The names of the folders that it makes are text too.
        made = await in_own_thread(lambda: [each for each in path.parents if not os.path.lexists(each)])
        fields = [field, *(ledger.field(each) for each in made)]
        both = combined([ledger.stored(path), mark])
        value = await ledger.put(fields, both)
        try:
            yield
        except Exception:
            await ledger.swap([(field, value, ledger.fields.get(field, ""))])
            raise
        # Again, in case a clean run replaced the file and cleared the mark just ahead of this write.
        await ledger.put(fields, mark if whole else both)

    @asynccontextmanager
    async def deleting(self, path: Path) -> AsyncIterator[None]:
        ledger, field = self._ledger(path), self._field(path)
        await ledger.load()
        yield
        await ledger.swap([(name, ledger.fields.get(name, ""), "") for name in (field, f"{field}/")])

    async def put(self, path: Path, mark: FileMark) -> None:
        await self._ledger(path).put([self._field(path)], mark)

    def marker(self, mark: FileMark) -> Callable[[Path], None]:
        """`put`, for `keep` to call from its thread once it has chosen a name."""
        return lambda path: asyncio.run_coroutine_threadsafe(self.put(path, mark), self._loop).result()

    async def _clear(self, path: Path) -> None:
        ledger, field = self._ledger(path), self._field(path)
        old = ledger.fields.pop(field, "")
        # With no field, its folder or its name could still mark it.
        new = FileMark().dump() if ledger.stored(path).outside else ""
        await ledger.swap([(field, old, new)] if old != new else [])

    def _ledger(self, path: Path) -> Ledger:
        return self._own if path.is_relative_to(self.folders.workspace) else self._shared

    def _field(self, path: Path) -> str:
        return self._ledger(path).field(path)


def by_model(outside: Iterable[str]) -> FileMark:
    """For what a model writes after reading this."""
    return FileMark(outside=tuple(outside), composed=True)
