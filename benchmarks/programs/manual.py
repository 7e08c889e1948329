"""The working turn's tool, which every subject gets."""

from pydoc_data.topics import topics

PAGE_CHARS = 4000
MANUAL = "\n".join(topics.values())


def read_page(number: int) -> str:
    """Read one page of the manual."""
    start = number * PAGE_CHARS % (len(MANUAL) - PAGE_CHARS)
    return MANUAL[start : start + PAGE_CHARS]
