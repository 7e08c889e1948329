"""Where to cut a text that is too long."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Sequence

Measure = Callable[[str], int]
"""A platform's length for a text: never less than `len`, and never less for a longer text."""

# From best to worst: a paragraph, a line, a sentence, a word.
BREAKS = tuple(map(re.compile, (r"\n\n", r"\n", r"[.!?] |[。！？]", r"[ \t，、；]")))
JOINER = "\u200d"
LONGEST_GLYPH = 16


def longest_prefix(text: str, limit: int, measure: Measure) -> int:
    """How many characters fit: at least one, so that splitting always ends."""
    lengths = range(1, min(len(text), limit) + 1)
    return max(bisect_right(lengths, limit, key=lambda length: measure(text[:length])), 1)


def natural_cut(text: str, end: int, keep_whole: Sequence[tuple[int, int]] = ()) -> int:
    """The best place in the latter half of `text[:end]`, outside the ranges `keep_whole` if possible."""
    for ranges in (keep_whole, ()):
        for pattern in BREAKS:
            for found in reversed(list(pattern.finditer(text, end // 2, end))):
                if not any(start < found.end() < stop for start, stop in ranges):
                    return found.end()
    nearby = range(end, max(end - LONGEST_GLYPH, 0), -1)
    return next((at for at in nearby if not _inside_glyph(text, at)), end)


def _inside_glyph(text: str, at: int) -> bool:
    if at >= len(text):
        return False
    char = text[at]
    if JOINER in (char, text[at - 1]) or unicodedata.category(char) in ("Mn", "Mc", "Me"):
        return True
    is_skin_tone = "\U0001f3fb" <= char <= "\U0001f3ff"
    flag_halves = len(text[:at]) - len(text[:at].rstrip(_FLAG_LETTERS))
    return is_skin_tone or (char in _FLAG_LETTERS and flag_halves % 2 == 1)


_FLAG_LETTERS = "".join(map(chr, range(0x1F1E6, 0x1F200)))
