"""The documents: The Debian Administrator's Handbook, by Raphaël Hertzog, Roland Mas and its translators.

It is licensed under GPL-2.0-or-later or CC-BY-SA-3.0, and comes from Debian's `debian-handbook` package.
"""

import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

INSTALLED = Path("usr/share/doc/debian-handbook/html")
LABELS = tomllib.loads(Path(__file__).with_name("questions.toml").read_text(encoding="utf-8"))
UNRELATED: list[str] = LABELS["unrelated"]


@dataclass(frozen=True)
class Question:
    text: str
    file: str
    words: str

    def is_answered_by(self, source: str, passage: str) -> bool:
        return source.partition(",")[0] == self.file and self.words in passage


def questions(language: str) -> list[Question]:
    return [Question(*labels) for labels in LABELS["questions"][language]]


def find_handbook(scratch: Path) -> Path:
    """The installed package, or one unpacked into `scratch`, which needs no root."""
    if ("/" / INSTALLED).is_dir():
        return "/" / INSTALLED
    try:
        subprocess.run(
            ["apt-get", "download", "debian-handbook"], cwd=scratch, check=True, capture_output=True
        )
        subprocess.run(["dpkg", "-x", next(scratch.glob("*.deb")), scratch], check=True)
    except (OSError, subprocess.CalledProcessError):
        sys.exit("Debian's debian-handbook package could not be fetched: unpack it, and pass --handbook.")
    return scratch / INSTALLED
