"""A PDF's text, page by page, with what was typed into its forms."""

import io
import logging

from pypdf import PdfReader

from loopline_core.documents.errors import UnreadableDocument

# Its warnings about sloppy files quote their contents.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)

NO_TEXT = "(no text on this page: it is blank or a picture)"
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\0": "\ufffd"})


def read_pdf(data: bytes) -> str:
    reader = PdfReader(io.BytesIO(data))
    # Many are encrypted with an empty password, just to forbid printing.
    if reader.is_encrypted and not reader.decrypt(""):
        raise UnreadableDocument("it is protected by a password")
    pages = [page.extract_text().translate(_LIGATURES).strip() for page in reader.pages]
    fields = [f"{name}: {field.value}" for name, field in (reader.get_fields() or {}).items() if field.value]
    if not any(pages) and not fields:
        raise UnreadableDocument("it holds no text; a scan needs OCR, or can be sent as images")
    parts = [f"[Page {number}]\n{text or NO_TEXT}" for number, text in enumerate(pages, 1)]
    if fields:
        parts.append("\n".join(["[Form fields]", *fields]))
    # A font's character map can name half of a surrogate pair, which UTF-8 cannot hold.
    return "\n\n".join(parts).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
