"""The Telegram channel."""

from pydantic import SecretStr

from loopline_core.settings.fields import Area, unprefixed


class TelegramSettings(Area):
    telegram_bot_token: SecretStr | None = unprefixed("telegram_bot_token")
    telegram_api_url: str = unprefixed("telegram_api_url", "https://api.telegram.org")
    telegram_rate: float = 30
