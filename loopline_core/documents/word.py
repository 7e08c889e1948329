"""A DOCX file's text, as it reads with tracked changes accepted.

python-docx's own `text` leaves out insertions, content controls, text boxes and footnotes, so this walks
the XML that it opens.
"""

import io
import zipfile
from collections.abc import Iterator
from typing import Any

import docx
from docx.oxml import parse_xml

from loopline_core.documents.errors import UnreadableDocument
from loopline_core.documents.tables import span, table_row

MOST_UNPACKED_BYTES = 200_000_000

_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-", "sym": "\ufffd"}
# A fallback repeats the text box beside it, for old readers.
_UNSEEN = {"del", "moveFrom", "Fallback", "pPr", "rPr", "rt"}
# An equation's parts, which would run together: a half would read as 12.
_IN_EQUATIONS = {
    "num": "({})",
    "den": "/({})",
    "sup": "^({})",
    "sub": "_({})",
    "deg": "[{}]",
    "rad": "√({})",
    "d": "({})",
}
_SIDE_PARTS = ("header", "footer", "footnotes", "endnotes", "comments")


def read_docx(data: bytes) -> str:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if not any(name.startswith("word/") for name in archive.namelist()):
            raise UnreadableDocument("it is an archive, spreadsheet or slide deck; save it as PDF or CSV")
        if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
            raise UnreadableDocument(f"it unpacks to more than {MOST_UNPACKED_BYTES // 1_000_000} MB")
    document = docx.Document(io.BytesIO(data))
    reader = _Reader({style.style_id: (style.name or "").lower() for style in document.styles})
    parts = reader.blocks(document.element.body)
    for relation in document.part.rels.values():
        kind = relation.reltype.rpartition("/")[2]
        if kind in _SIDE_PARTS and (blocks := reader.blocks(parse_xml(relation.target_part.blob))):
            parts.append("\n".join([f"[{kind.capitalize()}]", *blocks]))
    if not parts:
        raise UnreadableDocument("it holds no text")
    return "\n\n".join(parts)


class _Reader:
    def __init__(self, style_names: dict[str, str]) -> None:
        self._style_names = style_names

    def blocks(self, parent: Any) -> list[str]:
        texts = (self._block(element) for element in _nearest(parent, "p", "tbl", "footnote", "endnote"))
        return [text for text in texts if text.strip()]

    def _block(self, element: Any) -> str:
        if _name(element) == "tbl":
            return "\n".join(table_row(self._cells(row)) for row in _nearest(element, "tr"))
        if _name(element) != "p":
            note = " ".join(self.blocks(element))
            return note and f"[{_name(element)} {_attribute(element, 'id')}] {note}"
        text = self._inline(element)
        style = self._style_names.get(_property(element, "pPr/pStyle") or "", "")
        if not text.strip():
            return ""
        if style == "title" or (style.startswith("heading ") and style[8:].isdecimal()):
            return f"{'#' * min(span(style[8:]), 6)} {text}"
        listed = style.startswith(("list bullet", "list number")) or _property(element, "pPr/numPr/numId")
        return f"- {text}" if listed and listed != "0" else text

    def _cells(self, row: Any) -> Iterator[str]:
        skipped = _property(row, "trPr/gridBefore")
        yield from [""] * (span(skipped) if skipped and skipped != "0" else 0)
        for cell in _nearest(row, "tc"):
            yield " ".join(self.blocks(cell))
            yield from [""] * (span(_property(cell, "tcPr/gridSpan")) - 1)

    def _inline(self, element: Any) -> str:
        name = _name(element)
        if name in _UNSEEN:
            return ""
        if name == "t":
            return element.text or ""
        if name == "txbxContent":
            return "\n" + "\n".join(self.blocks(element)) + "\n"
        if name in ("footnoteReference", "endnoteReference"):
            return f"[{name.removesuffix('Reference')} {_attribute(element, 'id')}]"
        text = _CHARACTERS.get(name) or "".join(map(self._inline, element))
        if text and name in _IN_EQUATIONS:
            return _IN_EQUATIONS[name].format(text)
        # Without these marks 10² would read as 102, and a struck-out price as the current one.
        if text and _property(element, "rPr/vertAlign") == "superscript" and not text.startswith("["):
            return f"^{text}"
        return f"~~{text}~~" if text and _property(element, "rPr/strike") in ("1", "true", "on") else text


def _nearest(parent: Any, *names: str) -> Iterator[Any]:
    """Descendants of these names, through wrappers such as content controls."""
    for child in parent:
        if _name(child) in names:
            yield child
        elif _name(child) not in _UNSEEN:
            yield from _nearest(child, *names)


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _attribute(element: Any, name: str) -> str | None:
    return next((value for key, value in element.items() if key.endswith(f"}}{name}")), None)


def _property(element: Any, path: str) -> str | None:
    """A property that is present with no value is switched on."""
    found = element.find("/".join(f"{{*}}{step}" for step in path.split("/")))
    return None if found is None else _attribute(found, "val") or "1"
