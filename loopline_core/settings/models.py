"""Which models answer, and how they are reached."""

from pydantic import SecretStr

from loopline_core.settings.fields import Area, unprefixed


class ModelSettings(Area):
    openai_base_url: str | None = unprefixed("openai_base_url")
    openai_api_key: SecretStr | None = unprefixed("openai_api_key")
    model: str | None = None
    utility_model: str | None = None
    local_model: str | None = None
