"""Writing a backup. The file is renamed into place once it is complete and synced."""

import io
import os
import tarfile
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from typing import IO, NamedTuple

from loopline.backups import ARCHIVE_VERSION, MANIFEST, STORE, WORKSPACES, Manifest
from loopline.backups.workspaces import Packing, add_file
from loopline_core.store import Store
from loopline_core.store.backup.snapshots import BackupError, Snapshot


class Written(NamedTuple):
    keys: int
    files: int
    skipped: list[str]


async def back_up(store: Store, path: Path, *, overwrite: bool = False) -> Written:
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise BackupError(f"{path} is not a plain file: name one, such as loopline.tar.gz.")
    if path.exists() and not overwrite:
        raise BackupError(f"{path} exists: choose another name, or give --overwrite.")
    if path.resolve().is_relative_to((store.settings.home / WORKSPACES).resolve()):
        raise BackupError(
            f"{path} is among the workspaces, where the agent could read it: choose another place."
        )
    # Readable by its owner alone, like every temporary file.
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name[:100]}.") as draft:
        written = await _write(store, draft, path.parent)
        draft.flush()
        os.fsync(draft.fileno())
        Path(draft.name).replace(path)
        # The context manager deletes this name, and fails if it is missing.
        Path(draft.name).touch()
    return written


async def _write(store: Store, file: IO[bytes], scratch_folder: Path) -> Written:
    began_ns = time.time_ns()
    with tarfile.open(fileobj=file, mode="w:gz", compresslevel=3) as archive:
        with tempfile.TemporaryFile(dir=scratch_folder) as scratch:
            snapshot = Snapshot(scratch)
            store_format = await store.format()
            await snapshot.take(store)
            if await store.format() != store_format:
                raise BackupError("The store was upgraded during the backup: run this again.")
            manifest = Manifest(
                archive_version=ARCHIVE_VERSION,
                store_format=store_format,
                release=version("loopline"),
                taken_ms=snapshot.taken_ms,
                keys=len(snapshot),
            )
            described = io.BytesIO()
            described.write(manifest.dump().encode())
            add_file(archive, MANIFEST, described, 0o600, snapshot.taken_ms / 1000)
            with tempfile.TemporaryFile(dir=scratch_folder) as lines:
                snapshot.write_to(lines)
                add_file(archive, STORE, lines, 0o600, snapshot.taken_ms / 1000)
        packing = Packing(archive, scratch_folder, began_ns)
        packing.add_all(store.settings.home / WORKSPACES)
    return Written(manifest.keys, packing.files, packing.skipped)
