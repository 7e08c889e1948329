"""Test your own tools and plugins, with no network and no model."""

from collections.abc import Callable
from pathlib import Path

from loopline.testing.harness import PUBLIC_URL, USER, Harness, ToolResult
from loopline.testing.live import LiveChat, live_chat
from loopline.testing.script import ScriptedModel, call
from loopline_core.messages import Sender
from loopline_core.records import new_id
from worker.tools.context import ToolContext

__all__ = ["Harness", "LiveChat", "ScriptedModel", "ToolResult", "call", "live_chat", "tool_context"]


def tool_context(
    workspace: Path | str,
    *,
    user_id: str = USER,
    approved: bool = False,
    call_id: str | None = None,
    on_progress: Callable[[str], object] = lambda text: None,
) -> ToolContext:
    """For calling a tool as the plain function that it is, as if from `user_id`'s private chat."""
    call_id = call_id or new_id()
    return ToolContext(
        sender=Sender(id=user_id),
        channel=user_id.partition(":")[0],
        session_id=user_id,
        scope_id=user_id,
        workspace=Path(workspace),
        call_id=call_id,
        approved=approved,
        approved_by=(Sender(id=user_id),) if approved else (),
        _report=on_progress,
        _address=lambda: f"{PUBLIC_URL}/calls/{call_id}",
    )
