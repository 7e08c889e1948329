"""What a run leaves besides its chats, and the files in which all of it is kept for finding a cause."""

import json
import shutil
from typing import NamedTuple

from tests.system.chaos.checker import Effect
from tests.system.chaos.model import MESSAGE
from tests.system.chaos.quorum_checker import Trail

COMMAND_SECONDS = 180


class Records(NamedTuple):
    trail: Trail
    runs_began: dict
    """For each message that started a run, when it did, by Redis's clock."""


async def read_records(processes):
    """What Loopline's own commands say."""
    commands = (("audit", "--json"), ("runs", "--json", "--limit", "1000000"), ("audit", "verify"))
    *listings, verifying = (processes.start("loopline", *command) for command in commands)
    for listing in listings:
        assert await listing.exits(COMMAND_SECONDS) == 0, listing.output
    rows, runs = (json.loads(listing.output) for listing in listings)
    complaint = verifying.output if await verifying.exits(COMMAND_SECONDS) else ""
    # The ledger has no line for a file that is sent. `parcel_checker` counts those.
    trail = Trail([row for row in rows if row.get("tool") != "send_file"], complaint)
    began = {found[1]: run["opened_ms"] / 1000 for run in runs if (found := MESSAGE.search(run["request"]))}
    return Records(trail, began)


def read_ledger(folder):
    path = folder / "ledger"
    return [Effect(**json.loads(line)) for line in path.read_text().splitlines()] if path.exists() else []


def keep_lines(folder, **records):
    for name, each in records.items():
        lines = (json.dumps(record, default=vars, ensure_ascii=False) + "\n" for record in each)
        (folder / f"{name}.jsonl").write_text("".join(lines))


def keep_store(folder, redis):
    """The servers' logs, and their append-only files, which hold every write in its order."""
    # Sockets cannot be copied, and a rewrite's files may go meanwhile.
    left_out = shutil.ignore_patterns("socket", "temp-*", "*.rdb")
    shutil.copytree(redis.folder, folder / "redis", ignore=left_out)
