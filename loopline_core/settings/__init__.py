"""Settings, from the environment, then `.env`, then `loopline.toml`. Each area has a module."""

from loopline_core.settings.core import CoreSettings
from loopline_core.settings.http import HttpSettings
from loopline_core.settings.knowledge import KnowledgeSettings
from loopline_core.settings.loading import load
from loopline_core.settings.mcp import McpSettings
from loopline_core.settings.memory import MemorySettings
from loopline_core.settings.models import ModelSettings
from loopline_core.settings.operations import OperationsSettings
from loopline_core.settings.slack import SlackSettings
from loopline_core.settings.telegram import TelegramSettings
from loopline_core.settings.web import WebSettings
from loopline_core.settings.workspace import WorkspaceSettings


class Settings(
    CoreSettings,
    ModelSettings,
    TelegramSettings,
    SlackSettings,
    HttpSettings,
    WorkspaceSettings,
    WebSettings,
    McpSettings,
    MemorySettings,
    KnowledgeSettings,
    OperationsSettings,
):
    """Checked values. Building one reads nothing: `load_settings` does."""


def load_settings() -> Settings:
    """Raises `SettingsError` for anything that is wrong, misspelt or misplaced."""
    return load(Settings)
