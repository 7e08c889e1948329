"""Faults that a test asks a simulated platform for."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Fault:
    """`kind` is 429, another HTTP status, a Slack error such as "invalid_blocks", or one of these.

    "hang": never carried out, never answered.      "accept_hang": carried out, never answered.
    "reset": not carried out, connection closed.    "drop": carried out, connection closed.
    """

    method: str
    kind: int | str
    times: float = 1
    skip: int = 0
    when: Callable[[dict], object] | None = None
    retry_after: int = 1
    description: str = "Internal Server Error"
    """What Telegram says with an HTTP status."""
    fired: int = 0


def due_fault(faults, method, given):
    """The fault that spoils this request, if any. One that is used up leaves the list."""
    for fault in faults:
        if fault.method in (method, "*") and (fault.when is None or fault.when(given)):
            fault.skip -= 1
            if fault.skip < 0:
                fault.fired += 1
                if fault.fired >= fault.times:
                    faults.remove(fault)
                return fault
    return None
