"""A table as lines of text in which each value stays under its heading."""

from collections.abc import Iterable


def table_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


def span(value: str | None) -> int:
    """How many columns or rows a cell covers, bounded because the file chooses the number."""
    return min(max(int(value[:9]), 1), 100) if value and value.isdecimal() else 1
