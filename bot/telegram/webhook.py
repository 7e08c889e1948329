"""Webhook mode. A 200 acknowledges the update, and after any other status Telegram sends it again."""

import hmac
import json
from collections.abc import Mapping
from urllib.parse import urlsplit

from telegram.error import BadRequest

from bot.telegram.api import Api
from bot.telegram.settings import TelegramSettings
from bot.telegram.updates import Updates
from bot.telegram.wire import WANTED_UPDATES
from loopline_core.plugins import configured_channels
from loopline_core.settings import Settings
from loopline_core.settings.fields import SettingsError
from loopline_core.store import StoreUnavailable

DEFAULT_PATH = "/telegram"


class Hook:
    def __init__(self, settings: Settings, url: str, token: str) -> None:
        if "http" not in configured_channels(settings):
            raise SettingsError(
                "TELEGRAM_WEBHOOK_URL needs a port to listen on: set LOOPLINE_HTTP_PORT, and keep http on."
            )
        self.url = url if urlsplit(url).path.strip("/") else url.rstrip("/") + DEFAULT_PATH
        self.path = urlsplit(self.url).path
        # Every bot derives the same secret, and it tells nothing of the token.
        derived = hmac.new(token.encode(), b"loopline webhook", "sha256").hexdigest()
        given = settings.of(TelegramSettings).telegram_webhook_secret
        self._secret = given.get_secret_value() if given else derived
        self._updates: Updates | None = None

    async def register(self, api: Api, updates: Updates) -> None:
        self._updates = updates
        # Telegram sends a chat's messages one at a time, however many connections it may use.
        options = {"secret_token": self._secret, "allowed_updates": WANTED_UPDATES}
        try:
            await api.call_with_retries("setWebhook", url=self.url, **options)
        except BadRequest as error:
            raise SettingsError(
                f"Telegram refused TELEGRAM_WEBHOOK_URL ({error.message}): give a public https address."
            ) from None

    async def __call__(self, headers: Mapping[str, str], body: bytes) -> tuple[int, str]:
        shown = headers.get("x-telegram-bot-api-secret-token", "")
        if not (shown.isascii() and hmac.compare_digest(shown, self._secret)):
            return 403, "wrong secret token"
        if self._updates is None:
            return 503, "starting"
        try:
            update = json.loads(body)
        except ValueError:
            return 400, "the body is not JSON"
        try:
            await self._updates.take([update])
        except StoreUnavailable:
            return 503, "the store is unavailable"
        return 200, ""
