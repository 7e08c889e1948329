"""A release's source, and today's code on what it stored, which `tests/system/release/record.py` made."""

import gzip
import io
import json
import re
import subprocess
import tarfile
from pathlib import Path

import pytest

from loopline import tool
from loopline.backups.restoring import restore
from loopline_core.configuration import build_settings
from loopline_core.records import now_ms
from loopline_core.store.connection.embedded import running_store
from tests.support.system import OWNER, System
from tests.support.waiting import until

RELEASES = sorted(file.parent for file in Path(__file__).parents[1].glob("system/release/*/backup.tar.gz"))
HOUR_MS = 3_600_000


def source_of(commit, folder):
    """Unpack a release from git's history. Returns the folder, to put on PYTHONPATH."""
    command = ["git", "archive", commit, "loopline", "loopline_core", "bot", "worker"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    assert archive.returncode == 0, f"This needs a clone that has {commit}: {archive.stderr.decode()}"
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as source:
        source.extraction_filter = getattr(tarfile, "data_filter", None)
        source.extractall(folder)
    return folder


def an_hour_old(archive):
    """The tar's bytes, with every time in them moved. The data would otherwise expire as the calendar moves.

    A time in milliseconds has 13 digits before and after, so every stored length still holds.
    """
    with tarfile.open(archive.with_name("backup.tar.gz")) as backup:
        shift = now_ms() - HOUR_MS - json.load(backup.extractfile("manifest.json"))["taken_ms"]
    content = gzip.decompress(archive.read_bytes())
    return re.sub(rb"(?<![0-9a-f])\d{13}(?![0-9a-f])", lambda time: b"%d" % (int(time[0]) + shift), content)


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture(params=["store", "backup"])
async def upgraded(request, release, tmp_path, restart, done):
    """Today's code on the release's embedded store, or on its backup. No bot or worker runs yet."""

    @tool(effect="sensitive")
    def deploy(version: str) -> str:
        done.append(version)
        return f"deployed {version}"

    settings = build_settings(home=tmp_path / "home", owners=OWNER, learn_facts=False, lease_seconds=2)
    if request.param == "store":
        with tarfile.open(fileobj=io.BytesIO(an_hour_old(release / "home.tar.gz"))) as home:
            home.extraction_filter = getattr(tarfile, "data_filter", None)
            home.extractall(settings.home)
    async with running_store(settings), System(settings, (restart, deploy)) as system:
        if request.param == "backup":
            (tmp_path / "backup").write_bytes(gzip.compress(an_hour_old(release / "backup.tar.gz")))
            await restore(system.store, tmp_path / "backup")
        yield system


async def hears(system, words, chat=OWNER):
    def matching():
        return [entry.text for entry in system.sent_to(chat) if words in entry.text]

    (text,) = await until(matching, what=lambda: f"{words!r} in {system.sent_to(chat)}")
    return text
