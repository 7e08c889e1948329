"""The operator's tools in a chaos run. An effect writes a line in the ledger, and then takes its time."""

import asyncio
import json
import time
from pathlib import Path

from loopline import tool


def _take_effect(name: str, job: str, amount: int | None = None) -> None:
    with Path("ledger").open("a") as ledger:
        ledger.write(json.dumps({"tool": name, "job": job, "at": time.time(), "amount": amount}) + "\n")


@tool(effect="read")
async def look(job: str, seconds: float) -> str:
    """Look at something."""
    await asyncio.sleep(seconds)
    return "done"


@tool(effect="write")
async def book(job: str, seconds: float) -> str:
    """Book something."""
    _take_effect("book", job)
    await asyncio.sleep(seconds)
    return "done"


@tool(effect="sensitive")
def restart(job: str, seconds: float) -> str:
    """Restart a service."""
    _take_effect("restart", job)
    time.sleep(seconds)
    return "done"


@tool(effect="write")
async def refund(job: str, seconds: float, desk: int, amount: int) -> str:
    """Refund an order."""
    _take_effect("refund", job, amount)
    await asyncio.sleep(seconds)
    return "done"
