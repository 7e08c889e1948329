"""Loopline's public names. Everything else in the four packages may change between releases."""

from worker.tool import NeedsApproval, ToolContext, ToolError, tool

__all__ = ["NeedsApproval", "ToolContext", "ToolError", "tool"]
