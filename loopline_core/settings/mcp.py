"""MCP servers and skills."""

from loopline_core.settings.fields import Area


class McpSettings(Area):
    mcp_config: str | None = None
