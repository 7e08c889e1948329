"""Bytes as text, in whatever encoding they were saved."""

import codecs
import re
from contextlib import suppress
from typing import NamedTuple

from loopline_core.documents.errors import UnreadableDocument
from loopline_core.documents.legacy import guess_encoding

NOT_TEXT = "it is not text, PDF or DOCX"
SAMPLE_BYTES = 100_000

# UTF-32's little-endian mark begins with UTF-16's, so it is tried earlier.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_ASCII = re.compile("[\t\n\r -~]")
_CONTROLS = re.compile("[\x01-\x06\x0e-\x19\x1c-\x1f]")


class Decoded(NamedTuple):
    text: str
    """As written, with its byte order mark and line endings."""
    encoding: str
    guessed: bool = False
    """Nothing in the bytes settles the encoding, so letters outside ASCII may be wrong."""

    @property
    def plain(self) -> str:
        """With `\\n` for every line ending, and without byte order marks or DOS's end-of-file mark."""
        return re.sub(r"\r+\n|\r", "\n", self.text.lstrip("\ufeff").rstrip("\x1a\x00"))


def guess_warning(encoding: str) -> str:
    return f"[The encoding is a guess ({encoding}), so characters outside ASCII may be wrong.]"


def decode_text(data: bytes) -> str:
    """Raises `UnreadableDocument` for bytes that are not text."""
    return decode(data).plain


def decode(data: bytes, declared: str | None = None) -> Decoded:
    """`declared` is what the file says of itself. It counts unless the bytes are Unicode."""
    decoded = _as_unicode(data) or _as_declared(data, declared) or _by_guess(data)
    if not _is_text(decoded.text):
        raise UnreadableDocument(NOT_TEXT)
    return decoded


def _as_unicode(data: bytes) -> Decoded | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return Decoded(data.decode(encoding, "replace"), encoding)
    if wide := _as_unmarked_utf16(data):
        return wide
    if data.isascii() and b"\x1b$B" in data:
        with suppress(UnicodeError):
            return Decoded(data.decode("iso2022_jp"), "iso2022_jp")
    with suppress(UnicodeError):
        return Decoded(data.decode(), "utf-8")
    # Other encodings seldom form valid sequences, so this is UTF-8 that was cut or had a line pasted in.
    text = data.decode(errors="replace")
    broken = text.count("\ufffd")
    sound = len(text) - len(text.encode("ascii", "ignore")) - broken
    return Decoded(text, "utf-8", guessed=True) if sound >= 3 * broken else None


def _as_unmarked_utf16(data: bytes) -> Decoded | None:
    """In the right byte order, its zero bytes turn out to belong to letters, spaces and line ends."""
    if b"\0" not in data[:SAMPLE_BYTES]:
        return None
    sample = data[:SAMPLE_BYTES]
    readings = {encoding: sample.decode(encoding, "replace") for encoding in ("utf-16-le", "utf-16-be")}
    encoding = max(readings, key=lambda encoding: len(_ASCII.findall(readings[encoding])))
    text = readings[encoding]
    mostly_ascii = len(_ASCII.findall(text)) > len(text) / 2
    separated = 2 * text.count("\n") > sample.count(b"\n") or text.count(" ") > 1
    # A few zeros may also be strays in narrow text.
    with suppress(UnicodeError):
        separated = separated and not _is_text(data.decode())
    with suppress(UnicodeError):
        if mostly_ascii or separated:
            return Decoded(data.decode(encoding), encoding, guessed=not mostly_ascii)
    return None


def _is_text(text: str) -> bool:
    """Fixed-width exports pad with NULs, so those count for less than other control characters."""
    sample = text[:SAMPLE_BYTES]
    return len(_CONTROLS.findall(sample)) <= len(sample) / 100 and sample.count("\0") <= len(sample) / 2


def _as_declared(data: bytes, declared: str | None) -> Decoded | None:
    with suppress(LookupError, UnicodeError):
        if declared and not (encoding := codecs.lookup(declared).name).startswith("utf"):
            # As browsers do: pages that claim Latin-1 use Windows's curly quotes and euro sign.
            encoding = "cp1252" if encoding in ("iso8859-1", "ascii") else encoding
            return Decoded(data.decode(encoding), encoding)
    return None


def _by_guess(data: bytes) -> Decoded:
    encoding = None if b"\0" in data[:SAMPLE_BYTES].rstrip(b"\0") else guess_encoding(data)
    if encoding is None:
        raise UnreadableDocument(NOT_TEXT)
    return Decoded(data.decode(encoding, "replace"), encoding, guessed=True)
