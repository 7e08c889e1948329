"""The store that Loopline runs itself when `REDIS_URL` is unset."""

from loopline_core.settings import Settings


def store_url(settings: Settings) -> str:
    if settings.redis_url:
        return settings.redis_url.get_secret_value()
    return f"unix://{settings.home / 'store' / 'socket'}"
