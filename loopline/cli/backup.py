"""`loopline backup [FILE]`."""

from argparse import ArgumentParser, Namespace
from datetime import UTC, datetime
from pathlib import Path

from loopline.backups.writing import back_up
from loopline.cli.operating import count, fail, say, with_store
from loopline_core.store import Store
from loopline_core.store.backup.snapshots import BackupError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="default: loopline-TIME.tar.gz")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")


def run(arguments: Namespace) -> int:
    path = arguments.file or arguments.here / f"loopline-{datetime.now(UTC):%Y%m%d-%H%M%S}.tar.gz"

    async def act(store: Store) -> int:
        try:
            written = await back_up(store, path, overwrite=arguments.overwrite)
        except BackupError as error:
            return fail(f"{error} No backup was written.")
        except OSError as error:
            return fail(f"{path} could not be written: {error.strerror or error}.")
        for skipped in written.skipped:
            say(f"Left out {skipped}.")
        say(f"Wrote {path}: {count(written.keys, 'key')} and {count(written.files, 'workspace file')}.")
        if written.keys:
            say("It holds every conversation, unencrypted. Keep it private.")
        else:
            say("The store is empty. If it should not be, check REDIS_URL and LOOPLINE_HOME.")
        return 0

    return with_store(act)
