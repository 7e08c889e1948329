"""Restoring a backup. All of it is read and checked under other names before any of it takes effect."""

import gzip
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from pydantic import ValidationError
from redis.exceptions import ResponseError

from loopline.backups import ARCHIVE_VERSION, MANIFEST, STORE, WORKSPACES, Manifest
from loopline.backups.file_marks import mark_newer_files
from loopline.backups.reconcile import Doubts, reconcile
from loopline.backups.workspaces import Unpacking
from loopline_core.plugins import installed_plugins
from loopline_core.store import Store, StoreUnavailable, api_keys
from loopline_core.store.backup import snapshots, staging
from loopline_core.store.backup.snapshots import BackupError
from loopline_core.store.backup.staging import Staging
from loopline_core.store.backup.unfinished import Unfinished
from loopline_core.store.keys import FORMAT_VERSION

MAX_LINE_BYTES = 256 * 2**20
DAMAGE = (ValueError, LookupError, OverflowError, EOFError, zlib.error, gzip.BadGzipFile, tarfile.TarError)


class Restored(NamedTuple):
    taken: str
    keys: int
    workspaces: int
    kept_workspaces: list[str]
    doubts: Doubts
    api_keys: list[str]
    """The names of those that work, though they may have been revoked since."""


async def restore(store: Store, path: Path) -> Restored:
    with gzip.open(path) as stream:
        await _require_empty(store)
        await staging.discard_staged(store)
        staged = Staging(store)
        with closing(Unpacking(store.settings.home / WORKSPACES)) as unpacking:
            try:
                try:
                    manifest = await _stage(stream, staged, unpacking)
                    taken = f"{datetime.fromtimestamp(manifest.taken_ms / 1000, UTC):%Y-%m-%d %H:%M} UTC"
                    pending = [
                        await plugin.resolve(plugin.restore)(staged, await store.now_ms())
                        for plugin in installed_plugins(store.settings.plugins)
                        if plugin.restore
                    ]
                    doubts = await reconcile(Unfinished(staged), pending, taken)
                except (*DAMAGE, ResponseError) as error:
                    # A validation error quotes what it was given.
                    cause = "it holds a malformed record" if isinstance(error, ValidationError) else error
                    raise BackupError(f"{path} is damaged, or is not a Loopline backup: {cause}.") from error
                await _require_empty(store)
                unpacking.put_in_place()
                await mark_newer_files(
                    staged, store.settings, manifest.taken_ms, unpacking.late, unpacking.kept
                )
                await staged.finish(manifest.store_format, f"from a backup taken at {taken}")
            except BaseException as error:
                # After an interrupt the keys may already be in place, so the workspaces must stay.
                if isinstance(error, Exception):
                    unpacking.take_back()
                with suppress(StoreUnavailable):
                    await staging.discard_staged(store)
                raise
    working = []
    with suppress(StoreUnavailable):
        await store.upgrade()
        working = [key.name for key in await api_keys.live(store) if await api_keys.works(store, key)]
    return Restored(taken, manifest.keys, len(unpacking.placed), unpacking.kept, doubts, working)


async def _require_empty(store: Store) -> None:
    if not await staging.is_empty(store):
        raise BackupError(
            "The store is not empty: set REDIS_URL to an empty database, "
            "or for the embedded store set LOOPLINE_HOME to a new folder."
        )
    if await snapshots.in_use(store):
        raise BackupError(
            "A bot or a worker is using this store: stop it. One that was killed counts for up to a minute."
        )


async def _stage(stream: gzip.GzipFile, staged: Staging, unpacking: Unpacking) -> Manifest:
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        members = iter(archive)
        manifest = Manifest.load(_expect(archive, members, MANIFEST).read(10_000))
        if manifest.archive_version > ARCHIVE_VERSION or manifest.store_format > FORMAT_VERSION:
            raise BackupError(f"This backup is from a newer release ({manifest.release}): upgrade Loopline.")
        if manifest.store_format < 1:
            raise ValueError(f"no release has the format {manifest.store_format}")
        await staged.load(iter(partial(_expect(archive, members, STORE).readline, MAX_LINE_BYTES), b""))
        if len(staged) != manifest.keys:
            raise ValueError(f"it has {len(staged):,} keys, not {manifest.keys:,}")
        for member in members:
            unpacking.add(member, archive.extractfile(member) if member.isreg() else None)
    # gzip checks the length and the checksum at the very end.
    while stream.read(2**20):
        pass
    return manifest


def _expect(archive: tarfile.TarFile, members: Iterator[tarfile.TarInfo], name: str) -> IO[bytes]:
    member = next(members, None)
    content = archive.extractfile(member) if member and member.name == name and member.isreg() else None
    if content is None:
        raise ValueError(f"it lacks {name}")
    return content
