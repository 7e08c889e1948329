"""Settings, from the environment, then `.env`, then `loopline.toml`. Each area has a module."""

from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    TomlConfigSettingsSource,
)

from loopline_core.settings.core import CoreSettings
from loopline_core.settings.http import HttpSettings
from loopline_core.settings.knowledge import KnowledgeSettings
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


class _Sources(BaseSettings, Settings):
    model_config = SettingsConfigDict(
        env_prefix="LOOPLINE_",
        env_file=".env",
        toml_file="loopline.toml",
        env_ignore_empty=True,
        extra="ignore",
    )

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, dotenv_settings, TomlConfigSettingsSource(settings_cls)


def load_settings() -> Settings:
    return _Sources()
