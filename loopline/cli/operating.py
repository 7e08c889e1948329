"""What the operator's commands share: opening the store, and printing with control characters escaped."""

import asyncio
import json
import os
import sys
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime

from pydantic_core import to_jsonable_python
from rich.cells import cell_len

from loopline.launch.autostart import joined_store
from loopline_core.configuration import load_settings
from loopline_core.literal import visible
from loopline_core.logs import configure_logs
from loopline_core.store import Store, StoreUnavailable


def with_store(act: Callable[[Store], Awaitable[int]], *, wait_for_replicas: bool = True) -> int:
    settings = load_settings()
    configure_logs(settings.model_copy(update={"log_level": "error"}))

    async def joined() -> int:
        async with joined_store(settings, wait_for_replicas=wait_for_replicas) as store:
            return await act(store)

    try:
        status = asyncio.run(joined())
        sys.stdout.flush()
    except StoreUnavailable as error:
        return fail(f"The store cannot be used ({error}).")
    except BrokenPipeError:
        # As in `loopline runs | head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status


def fail(words: str) -> int:
    print(f"loopline: {visible(words)}", file=sys.stderr)
    return 1


def say(line: str = "") -> None:
    print(_plain(line))


def say_json(value: object) -> None:
    """In ASCII, which leaves no control character unescaped."""
    print(json.dumps(to_jsonable_python(value), indent=2))


def say_table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    cells = [[_plain(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        print(indent + "  ".join(padded).rstrip())


def _plain(text: str) -> str:
    return visible(text).replace("\n", "\\n")


def brief(text: str, limit: int = 60) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def moment(at_ms: int) -> str:
    return f"{datetime.fromtimestamp(at_ms / 1000, UTC):%Y-%m-%d %H:%M:%S}"


def duration(ms: float) -> str:
    seconds = max(ms, 0) / 1000
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.0f} h"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
