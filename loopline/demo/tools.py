"""The demo's tools. Each notes its starts in a file, which is how the demo can count them."""

import time
from pathlib import Path

from loopline import tool

LEDGER = "ledger.txt"
"""In the worker's current folder, which the demo makes and removes."""


@tool(effect="sensitive")
def deploy(service: str, version: str) -> str:
    """Deploy a version of a service."""
    _note("deploy")
    return f"{service} is now on {version}"


@tool(effect="read")
def check_health(service: str) -> str:
    """Check that a service is healthy."""
    # The first attempt lasts long enough for the demo to kill the worker in it, however slow the machine.
    time.sleep(60 if _note("check_health") == 1 else 0.5)
    return f"{service} is healthy"


def starts(folder: Path, name: str) -> int:
    ledger = folder / LEDGER
    return ledger.read_text().split().count(name) if ledger.exists() else 0


def _note(name: str) -> int:
    with Path(LEDGER).open("a") as ledger:
        print(name, file=ledger)
    return starts(Path(), name)
