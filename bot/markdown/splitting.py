"""Splitting Markdown into parts that are each valid Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import dedent
from typing import TYPE_CHECKING

from bot.markdown.cuts import Measure, longest_prefix, natural_cut
from bot.markdown.parsing import parse, source_lines

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode as Node

CODE = ("fence", "code_block")
INLINE_MARKUP = re.compile(r"`[^`\n]+`|\*\*.+?\*\*|~~.+?~~|\*[^*\s][^*\n]*\*|\[[^\[\]\n]*\]\([^()\n]*\)")
FENCE_LIKE = re.compile(r"^([ \t>*+\-\d.)]*)(?=```|~~~)", re.MULTILINE)


def split_markdown(text: str, limit: int, measure: Measure = len) -> list[str]:
    """Cut between blocks where possible. A longer code block is closed and opened again, and a longer table
    repeats its head. Blank text has no parts."""
    if measure(text) <= limit:
        return [text] if text.strip() else []
    parts: list[str] = []
    for piece in _Splitter(source_lines(text), limit, measure).pieces(parse(text)):
        if parts and measure(joined := f"{parts[-1]}\n\n{piece}") <= limit:
            parts[-1] = joined
        else:
            parts.append(piece)
    return parts


@dataclass
class _Splitter:
    lines: list[str]
    limit: int
    measure: Measure

    def pieces(self, tree: Node | None) -> Iterator[str]:
        if tree is None:
            yield from self._prose("\n".join(self.lines))
            return
        for block in tree.children:
            source = "\n".join(self.lines[slice(*_extent(block))]).rstrip()
            if block.type in CODE:
                yield from self._code(block)
            elif self.measure(source) <= self.limit:
                yield source if block.type.endswith("list") else source.lstrip(" ")
            elif block.type == "table":
                yield from self._table(source)
            else:
                yield from self._around_code(block)

    def _around_code(self, block: Node) -> Iterator[str]:
        """Code moves out of a long list or quote: a part that began inside one would misread its indent."""
        at, end = _extent(block)
        for code in (node for node in block.walk() if node.type in CODE):
            start, stop = _extent(code)
            marker = self.lines[start].partition(code.markup)[0] if code.markup else ""
            yield from self._prose("\n".join([*self.lines[at:start], marker.strip(" >")]))
            yield from self._code(code)
            at = stop
        yield from self._prose("\n".join(self.lines[at:end]))

    def _code(self, node: Node) -> Iterator[str]:
        code, info = node.content.removesuffix("\n"), node.info.strip()
        fence = "`" * max((len(run) + 1 for run in re.findall("`{3,}", code)), default=3)
        if "`" in info or self.measure(info) > self.limit // 4:
            yield from self._prose(info)
            info = ""
        if len(fence) > self.limit // 4:
            yield from self._prose(code)
        else:
            yield from self._framed(f"{fence}{info}\n", code, f"\n{fence}")

    def _table(self, source: str) -> Iterator[str]:
        head, rule, *rows = source.split("\n")
        if rows and all(self.measure(f"{head}\n{rule}\n{row}\n") <= self.limit for row in rows):
            return self._framed(f"{head}\n{rule}\n", "\n".join(rows), "")
        return self._prose(source)

    def _framed(self, opening: str, body: str, closing: str) -> Iterator[str]:
        """Whole lines of `body` where they fit, each piece between `opening` and `closing`."""

        def framed_size(piece: str) -> int:
            return self.measure(opening + piece + closing)

        while len(body) > 1 and framed_size(body[: self.limit]) > self.limit:
            end = longest_prefix(body, self.limit, framed_size)
            line_end = body.rfind("\n", 1, end + 1)
            yield opening + body[: line_end if line_end > 0 else end] + closing
            body = body[line_end + 1 if line_end > 0 else end :]
        yield opening + body + closing

    def _prose(self, text: str) -> Iterator[str]:
        text = dedent(text)
        # Backticks that a cut brings to the start of a line must not open a code block.
        while text := FENCE_LIKE.sub(r"\1\\", text.strip()):
            cut = len(text)
            if self.measure(text) > self.limit:
                end = longest_prefix(text, self.limit, self.measure)
                markup = [found.span() for found in INLINE_MARKUP.finditer(text, 0, 2 * end)]
                cut = natural_cut(text, end, markup)
            yield text[:cut].rstrip()
            text = text[cut:]


def _extent(node: Node) -> tuple[int, int]:
    return node.map or (0, 0)
