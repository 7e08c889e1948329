"""Loopline's public names, with `loopline.client` and `loopline.testing`. The rest may change."""

from typing import TYPE_CHECKING

from worker.tools.context import ToolContext
from worker.tools.decorator import tool
from worker.tools.results import Later, NeedsApproval, OutcomeUnknown, ToolError

__all__ = [
    "Client",
    "Later",
    "LooplineError",
    "NeedsApproval",
    "OutcomeUnknown",
    "ToolContext",
    "ToolError",
    "tool",
]

if TYPE_CHECKING:
    from loopline.client import Client, LooplineError
else:

    def __getattr__(name):
        """The client brings the store with it, which a file of tools has no use for."""
        if name in ("Client", "LooplineError"):
            from loopline import client

            return getattr(client, name)
        raise AttributeError(f"module 'loopline' has no attribute {name!r}")
