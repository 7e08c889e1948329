"""Showing text so that all of it can be seen."""

import json
import unicodedata

# Controls, direction overrides, zero-width and unassigned characters, and separators other than a space.
HIDING_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Co", "Cn", "Zl", "Zp", "Zs"})


def visible(text: str) -> str:
    """Write as JSON escapes the characters that could hide or reorder part of a command on a card."""
    return "".join(_escape(char) if _hides(char) else char for char in text)


def _hides(char: str) -> bool:
    return char not in " \n" and unicodedata.category(char) in HIDING_CATEGORIES


def _escape(char: str) -> str:
    return "\\u007f" if char == "\x7f" else json.dumps(char).strip('"')
