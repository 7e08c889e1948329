"""Documents as text. Everything here blocks, and each parser is imported when it is needed."""

import unicodedata
from typing import Literal

from loopline_core.documents.errors import UnreadableDocument
from loopline_core.documents.text import Decoded, decode, decode_text

__all__ = ["Decoded", "UnreadableDocument", "decode", "decode_text", "kind_of", "read_document"]

Kind = Literal["pdf", "docx", "html", "text"]

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "it is an old or password-protected Office file; save it as DOCX, PDF or CSV",
    b"{\\rtf": "it is an RTF file; save it as DOCX, PDF or text",
}


def kind_of(name: str, data: bytes) -> Kind:
    """By the leading bytes where they tell, since names are often wrong."""
    name = name.lower()
    if data.startswith(b"%PDF-") or (name.endswith(".pdf") and b"%PDF-" in data[:1024]):
        return "pdf"
    if data.startswith(b"PK\x03\x04"):
        return "docx"
    return "html" if name.endswith((".html", ".htm", ".xhtml")) else "text"


def read_document(name: str, data: bytes) -> str:
    """Text, Markdown, code, CSV, HTML, PDF or DOCX as text. Raises `UnreadableDocument`."""
    # macOS can write an accent apart from its letter, where no search would find the word.
    return unicodedata.normalize("NFC", _read(name, data))


def _read(name: str, data: bytes) -> str:
    kind = kind_of(name, data)
    for signature, cause in _OTHER_FORMATS.items():
        if data.startswith(signature):
            raise UnreadableDocument(cause)
    if kind == "text":
        if name.lower().endswith((".pdf", ".docx")):
            # Often a login page or an error message, saved under the name of the download.
            raise UnreadableDocument(f"it is not a {name.rpartition('.')[2].upper()} file, despite its name")
        return decode_text(data)
    try:
        return _parse(kind, data)
    except UnreadableDocument:
        raise
    except MemoryError:
        raise UnreadableDocument("reading it takes too much memory") from None
    except Exception as error:
        # Parsers raise nearly every kind of exception on a damaged file.
        raise UnreadableDocument(f"it is a damaged {kind.upper()} file ({type(error).__name__})") from error


def _parse(kind: Kind, data: bytes) -> str:
    if kind == "pdf":
        from loopline_core.documents.pdf import read_pdf

        return read_pdf(data)
    if kind == "docx":
        from loopline_core.documents.word import read_docx

        return read_docx(data)
    from loopline_core.documents.html import read_html

    return read_html(data)
