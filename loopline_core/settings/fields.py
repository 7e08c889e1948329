"""Field types that the areas share."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_settings import NoDecode


class SettingsError(Exception):
    """One line that names a setting and its fix. It stops start-up."""


class Area(BaseModel):
    """A field `run_timeout` is `LOOPLINE_RUN_TIMEOUT` in the environment and `run_timeout` in TOML."""

    model_config = ConfigDict(frozen=True, defer_build=True, extra="forbid")


def unprefixed(name: str, default: Any = None, **constraints: Any) -> Any:
    """A field whose variable has no `LOOPLINE_` in front, such as `REDIS_URL`."""
    return Field(default, validation_alias=name, **constraints)


def _split(value: object) -> object:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _check_people(patterns: tuple[str, ...]) -> tuple[str, ...]:
    for pattern in patterns:
        if not re.fullmatch(r"\*|telegram:(\*|\d+)|(slack|http|terminal):[^\s;]+", pattern):
            raise ValueError(f"{pattern!r} is not an id; write telegram:123, slack:U123, telegram:* or *")
    return patterns


CommaList = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]
People = Annotated[CommaList, AfterValidator(_check_people)]
