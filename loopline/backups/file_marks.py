"""A backup's store is older than some files, so it lacks their marks. A restore takes those for marked."""

from collections.abc import Iterable
from pathlib import PurePosixPath
from urllib.parse import unquote

from loopline_core.settings import Settings
from loopline_core.store.backup.staging import Staging
from loopline_core.store.keys import Key
from worker.services.workspace.ledger import WINDOW, FileMark, Window, field_of

NEWER = FileMark(outside=("a file that changed after the backup began",), composed=True)


async def mark_newer_files(
    staged: Staging, settings: Settings, taken_ms: int, late: Iterable[PurePosixPath], kept: Iterable[str]
) -> None:
    """`late` changed while the archive was written. The `kept` workspaces and the mounts are not from it."""
    for path in late:
        _, workspace, *names = path.parts
        key = Key.FILE_MARKS + unquote(workspace)
        await staged.write("HSET", key, field_of(PurePosixPath(*names)), NEWER.dump(), kept=True)
    writable = (mount.path.resolve() for mount in settings.mounts if mount.writable)
    roots: dict[str, tuple[str, ...]] = {Key.FILE_MARKS + unquote(workspace): (".",) for workspace in kept}
    if mounts := tuple(field_of(path.relative_to("/")) for path in writable):
        roots[Key.MOUNT_MARKS] = mounts
    for key, folders in roots.items():
        # It has lapsed, so the next run that uses these folders marks what changed.
        window = Window(mark=NEWER, roots=folders, since_ns=taken_ms * 1_000_000)
        await staged.write("HSET", key, f"{WINDOW}restored-{taken_ms}", window.dump(), kept=True)
