"""A read-only tool whose pages all differ, and compress as real text does. The worker loads this file."""

import random
import sysconfig
import uuid
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics

from loopline import tool

PAGE_CHARS = 4000


@cache
def _prose() -> str:
    """Python's language reference."""
    return "\n".join(dict.fromkeys(topics.values()))


@cache
def _code() -> str:
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "\n".join(module.read_text(encoding="utf-8") for module in modules)


def _log_line(chance: random.Random) -> str:
    time = f"2026-03-14T09:{chance.randrange(60):02}:{chance.uniform(0, 60):06.3f}Z"
    request, trace = uuid.UUID(int=chance.getrandbits(128)), chance.randbytes(16).hex()
    return f"{time} INFO request={request} trace={trace} user={chance.randrange(10**9)} status=200\n"


def page(kind: str, number: int, chars: int = PAGE_CHARS) -> str:
    chance = random.Random(number)
    if kind == "logs":
        return "".join(_log_line(chance) for _ in range(chars // 100))[:chars]
    text = {"prose": _prose, "code": _code}[kind]()
    start = chance.randrange(len(text) - chars)
    return text[start : start + chars]


@tool(effect="read")
async def read_page(kind: str, number: int) -> str:
    """Read one page of prose, code or logs."""
    return page(kind, number)
