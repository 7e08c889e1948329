"""Structured logs, and the filter that keeps secrets out of them and out of everything else we write."""

import json
import logging
import re
import sys
from collections.abc import Iterator, Mapping

import structlog
from pydantic import BaseModel, SecretStr

from loopline_core.settings import Settings
from loopline_core.settings.redis_url import URL_STARTS, passwords_in

# Shorter values are placeholders such as "none" or "ollama", and hiding them would mangle ordinary words.
MIN_SECRET_CHARS = 8
# API keys are stored hashed, and the signatures of callback addresses not at all, so both are found by form.
API_KEY_PREFIX, CALLBACK_PREFIX, API_KEY_DIGITS = "llk_", "llc_", 48
API_KEY = re.compile(f"(?:{API_KEY_PREFIX}|{CALLBACK_PREFIX})[0-9a-f]{{{API_KEY_DIGITS}}}")
UNFINISHED_API_KEY = re.compile(rf"(?:{API_KEY_PREFIX}|{CALLBACK_PREFIX})[0-9a-f]*\Z")
API_KEY_CHARS = len(API_KEY_PREFIX) + API_KEY_DIGITS


class Redactor:
    """Hides the value of every `SecretStr` setting, every API key and every callback's signature."""

    def __init__(self, settings: Settings) -> None:
        found = {secret for secret in _secrets_in(settings) if len(secret) >= MIN_SECRET_CHARS}
        # Logs, cards and results are JSON by the time that they are filtered.
        found |= {json.dumps(each, ensure_ascii=narrow)[1:-1] for each in found for narrow in (True, False)}
        self._secrets = sorted(found, key=len, reverse=True)
        self.margin = max([API_KEY_CHARS, *map(len, found)])
        """How much text on each side of an excerpt shows whether a secret lies across its edge."""

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        return API_KEY.sub("[secret]", text) if API_KEY_PREFIX in text or CALLBACK_PREFIX in text else text

    def excerpt(self, before: str, text: str, after: str) -> str:
        """Hide the secrets in `text`, and its part of any that begins in `before` or ends in `after`."""
        whole, start, end = before + text + after, len(before), len(before) + len(text)
        first, last = start, end
        for secret in (*self._secrets, *set(API_KEY.findall(whole))):
            # The search covers just the places where a secret would have characters on both sides.
            reach = len(secret) - 1
            if (at := whole.rfind(secret, max(start - reach, 0), start + reach)) >= 0:
                first = max(first, at + len(secret))
            if (at := whole.find(secret, max(end - reach, 0), end + reach)) >= 0:
                last = min(last, at)
        if first >= last:
            return text and "[secret]"
        return "[secret]" * (first > start) + self(whole[first:last]) + "[secret]" * (last < end)

    def cut_short(self, text: str) -> str:
        """For text whose continuation is lost: an end that could be the start of a secret is dropped."""
        text = self(text)
        return text[: len(text) - self.unfinished_secret(text)]

    def unfinished_secret(self, text: str) -> int:
        """How many characters at the end of a stream might yet turn out to be a secret."""
        starts = (secret[:length] for secret in self._secrets for length in range(1, len(secret)))
        ends = [start for start in starts if text.endswith(start)]
        return max(map(len, ends + UNFINISHED_API_KEY.findall(text[-API_KEY_CHARS:])), default=0)


def _secrets_in(value: object) -> Iterator[str]:
    if isinstance(value, SecretStr):
        secret = value.get_secret_value()
        if secret.lower().startswith(URL_STARTS):
            yield from passwords_in(secret)
        else:
            # A Telegram token is quoted in file URLs, and a header's value starts with its scheme.
            yield from (secret, secret.replace(":", "%3A"), secret.removeprefix("Bearer "))
    elif isinstance(value, BaseModel):
        yield from _secrets_in(vars(value))
    elif isinstance(value, Mapping):
        yield from _secrets_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _secrets_in(item)


def configure_logs(settings: Settings) -> None:
    """Write to standard error: for people on a terminal, as JSON anywhere else."""
    redact = Redactor(settings)
    for_people = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    render = for_people if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            lambda logger, method, event: redact(str(render(logger, method, event))),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(settings.log_level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # Below warnings, libraries log request bodies, which hold what people wrote.
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryLogs()], force=True)


class _LibraryLogs(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = logging.ERROR if record.levelno >= logging.ERROR else logging.WARNING
        structlog.get_logger().log(level, record.getMessage(), library=record.name, exc_info=record.exc_info)
