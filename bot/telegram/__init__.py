"""The Telegram channel.

In:  polling or webhook → updates → incoming → intake, and later downloads.
Out: parts and cards → sending → api → transport. Previews go through surface.
"""

from typing import Any

from bot.channel import Channel
from loopline_core.imports import import_without_extras
from loopline_core.store import Store


def open_channel(store: Store) -> Channel[Any] | None:
    if not store.settings.telegram_bot_token:
        return None
    # For Telegram Passport and httpx's command line: about 8 MB.
    import_without_extras("telegram", ("cryptography", "click"))
    from bot.telegram.channel import TelegramChannel

    return TelegramChannel(store, store.settings.telegram_bot_token.get_secret_value())
