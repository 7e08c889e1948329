"""`loopline restore FILE`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from urllib.parse import unquote

from loopline.backups.restoring import Restored, restore
from loopline.cli.operating import count, fail, say, with_store
from loopline_core.store import Store, StoreUnavailable
from loopline_core.store.backup.snapshots import BackupError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="what `loopline backup` wrote")


def run(arguments: Namespace) -> int:
    async def act(store: Store) -> int:
        try:
            restored = await restore(store, arguments.file)
        except BackupError as error:
            return fail(f"{error} Nothing was restored.")
        except StoreUnavailable as error:
            return fail(f"The store cannot be used ({error}). Nothing was restored.")
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            return fail(f"{where}{error.strerror or error}. Nothing was restored.")
        _report(restored)
        return 0

    return with_store(act)


def _report(restored: Restored) -> None:
    doubts, workspaces = restored.doubts, count(restored.workspaces, "workspace")
    say(f"Restored {count(restored.keys, 'key')} and {workspaces}, as of {restored.taken}.")
    for name in restored.kept_workspaces:
        say(f"The workspace of {unquote(name)} is here already, and was left as it is.")
    for run_id, tool in doubts.calls:
        say(f"Outcome unknown: {tool} in run {run_id} may have run since. It will not be started.")
    for card in doubts.cards:
        say(
            f"Warning: the waiting card for {card.tool} in {card.route.session_id} may have been used since. "
            "Its buttons work: check before approving."
        )
    if doubts.requests:
        say(f"{count(doubts.requests, 'open request')} will go on, and will need approval for any effect.")
    for report in doubts.reports:
        say(report)
    if doubts.unsent:
        say(f"{count(doubts.unsent, 'unsent message')} will be sent, with word of a possible repeat.")
    for name in restored.api_keys:
        say(
            f"Warning: the API key {name} works, as it did at the backup. "
            f"If it was revoked or replaced since, run `loopline keys revoke {name}` before you start."
        )
    say("Anything erased or revoked since the backup is back. Keep the old system stopped.")
