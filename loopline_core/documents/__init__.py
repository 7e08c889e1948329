"""Documents as text. Everything here blocks, and each parser is imported when it is needed."""

import unicodedata
from typing import Literal, NamedTuple

from loopline_core.documents.errors import UnreadableDocument
from loopline_core.documents.text import Decoded, decode, decode_text, guess_warning

__all__ = [
    "Decoded",
    "Document",
    "UnreadableDocument",
    "decode",
    "decode_text",
    "guess_warning",
    "kind_of",
    "read_document",
]

Kind = Literal["pdf", "docx", "html", "text"]

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "it is an old or password-protected Office file; save it as DOCX, PDF or CSV",
    b"{\\rtf": "it is an RTF file; save it as DOCX, PDF or text",
}


class Document(NamedTuple):
    text: str
    kind: Kind
    guessed_encoding: str | None
    """Whoever shows the text should say so: letters outside ASCII may be wrong."""


def kind_of(name: str, data: bytes) -> Kind:
    """By the leading bytes where they tell, since names are often wrong."""
    name = name.lower()
    if data.startswith(b"%PDF-") or (name.endswith(".pdf") and b"%PDF-" in data[:1024]):
        return "pdf"
    if data.startswith(b"PK\x03\x04"):
        return "docx"
    return "html" if name.endswith((".html", ".htm", ".xhtml")) else "text"


def read_document(name: str, data: bytes) -> Document:
    """Text, Markdown, code, CSV, HTML, PDF or DOCX as text. Raises `UnreadableDocument`."""
    kind = kind_of(name, data)
    for signature, cause in _OTHER_FORMATS.items():
        if data.startswith(signature):
            raise UnreadableDocument(cause)
    if kind == "text" and name.lower().endswith((".pdf", ".docx")):
        # Often a login page or an error message, saved under the name of the download.
        raise UnreadableDocument(f"it is not a {name.rpartition('.')[2].upper()} file, despite its name")
    try:
        text, decoded = _parse(kind, data)
    except UnreadableDocument:
        raise
    except MemoryError:
        raise UnreadableDocument("reading it takes too much memory") from None
    except Exception as error:
        # Parsers raise nearly every kind of exception on a damaged file.
        raise UnreadableDocument(f"it is a damaged {kind.upper()} file ({type(error).__name__})") from error
    # macOS can write an accent apart from its letter, where no search would find the word.
    text = unicodedata.normalize("NFC", text)
    return Document(text, kind, decoded.encoding if decoded and decoded.guessed else None)


def _parse(kind: Kind, data: bytes) -> tuple[str, Decoded | None]:
    if kind == "pdf":
        from loopline_core.documents.pdf import read_pdf

        return read_pdf(data), None
    if kind == "docx":
        from loopline_core.documents.word import read_docx

        return read_docx(data), None
    if kind == "html":
        from loopline_core.documents.html import decode_html, read_html

        decoded = decode_html(data)
        return read_html(decoded.plain), decoded
    decoded = decode(data)
    return decoded.plain, decoded
