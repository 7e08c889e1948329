"""Keeping an evaluation harmless: the model sees the real tools, but most of them never run."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from loopline_core.settings import Settings
from worker.tools.context import ToolContext
from worker.tools.decorator import as_tool
from worker.tools.results import ToolError
from worker.tools.tool import Tool
from worker.tools.toolbox import Toolbox

HARMLESS = (
    *("list_files", "search_files", "read_file", "write_file", "edit_file", "delete_file", "send_file"),
    *("remember", "forget", "create_schedule", "list_schedules", "cancel_schedule", "set_timezone"),
    "find_tools",
)
"""Built-in tools that touch nothing but the evaluation's own store and workspace."""


class StandIns(Toolbox):
    """Every other tool returns what the task says. One whose result starts with "Error:" fails with it."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.results: Mapping[str, str] = {}

    def add(self, *tools: Tool | Callable[..., Any]) -> None:
        for tool in map(as_tool, tools):
            # An operator's or a plugin's tool may take a built-in one's name.
            super().add(tool if tool.name in HARMLESS and not tool.source else self._stand_in(tool))

    def _stand_in(self, tool: Tool) -> Tool:
        async def invoke(arguments: dict[str, Any], context: ToolContext) -> str:
            result = self.results.get(tool.name, "Done.")
            if result.startswith("Error:"):
                raise ToolError(result.removeprefix("Error:").strip())
            return result

        return replace(tool, invoke=invoke)
