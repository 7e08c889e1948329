"""Attachments as files in the workspace, and as text."""

import re
import unicodedata
from pathlib import PurePath

from loopline_core.documents import Document, read_document

# Not the workspace's root, where somebody's json.py or Makefile would be run by another's command.
FOLDER = "attachments"
MOST_CHARS = 20_000_000


def safe_name(name: str) -> str:
    """A sender chooses the name. This one holds no path, markup, option or character that a shell heeds."""
    last = re.split(r"[/\\]", unicodedata.normalize("NFC", name))[-1]
    kept = "".join(char if unicodedata.category(char)[0] in "LMN" or char in ".-" else "_" for char in last)
    path = PurePath(kept.lstrip(".-") or "file")
    return path.stem.encode()[:120].decode(errors="ignore") + path.suffix[:12]


def as_document(name: str, data: bytes) -> Document:
    document = read_document(name, data)
    if len(document.text) <= MOST_CHARS:
        return document
    cut = f"{document.text[:MOST_CHARS]}\n[The text was cut here, at {MOST_CHARS:,} characters.]"
    return document._replace(text=cut)


def quoted(text: str) -> str:
    """In a fence that nothing inside can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text.removesuffix(chr(10))}\n{fence}"
