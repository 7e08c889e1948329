"""`[triggers.NAME]` in `loopline.toml`."""

import os
import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, field_validator, model_validator

from loopline.plugin import PluginSettings
from loopline.plugin.core import REFERENCE, Names, Settings, check_chat, read_env_file

Source = Literal["alertmanager", "grafana", "github", "sentry", "pagerduty", "webhook", "slack"]


class Trigger(PluginSettings):
    """`[triggers.NAME]` in `loopline.toml`."""

    source: Source
    """Who sends the events. `slack` is another app's posts in `chat`."""
    secret: SecretStr | None = None
    """What the sender signs with, or sends as its token. It may use `${NAME}` from the environment."""
    app: str = ""
    """For the source `slack`: the app's id, its bot's id, or its name."""
    chat: Annotated[str, AfterValidator(check_chat)]
    """Where each incident gets its thread, such as `slack:C123`."""
    when: str = ""
    """A CEL condition on `event` and `kind`. An event that fails it starts nothing."""
    prompt: str = "Find out what happened, and say what should be done."
    """The task of each run."""
    tools: Names | None = None
    """The tools that its runs may call; a name may hold `*`. Unset: those that only read."""
    quiet: bool = False
    """Look at a new incident first, and open a thread only if there is something to say."""
    run_on_resolved: bool = False
    """Let an event that resolves an incident start a run too."""
    runs_per_minute: int = Field(10, ge=1, le=1000)
    """The most runs that it starts in a minute. Further incidents go into a digest."""
    reopen_within: float = Field(3600, ge=0)
    """Seconds after its resolution in which an alert that fires again keeps its thread."""

    def scope_id(self, settings: Settings) -> str:
        """That of the people in its chat. A topic shares its group's."""
        chat, _ = settings.facts_of(self.chat).chat_and_thread(self.chat)
        return f"{self.chat.partition(':')[0]}:{chat}"

    @field_validator("secret", mode="before")
    @classmethod
    def _fill_in_variables(cls, secret: object) -> object:
        if isinstance(secret, str) and re.fullmatch(r"\$[A-Z][A-Z_]*", secret):
            raise ValueError('put the name in braces, as in "${NAME}", or the name itself is the secret')
        return REFERENCE.sub(_value_of, secret).strip() if isinstance(secret, str) else secret

    @model_validator(mode="after")
    def _fits_its_source(self) -> Self:
        if self.source != "slack":
            if not self.secret:
                raise ValueError('add secret = "${NAME}", and give the sender the same value')
            if self.app:
                raise ValueError('remove app, which is for source = "slack"')
        elif not self.app:
            raise ValueError('add app = "NAME", with the id or the name of the app whose posts start it')
        elif not self.chat.startswith(("slack:C", "slack:G")):
            raise ValueError("set chat to the Slack channel that the app posts in, such as slack:C123")
        elif self.secret:
            raise ValueError("remove secret, since Slack itself delivers the app's posts")
        return self


def _value_of(reference: re.Match[str]) -> str:
    name, default = reference.groups()
    in_file = read_env_file().get(name)
    if not (value := os.environ.get(name) or (in_file and in_file.value) or default):
        raise ValueError(f"set {name} in the environment or .env")
    return value


class TriggerSettings(PluginSettings):
    triggers: dict[str, Trigger] = Field(default_factory=dict)
    """The triggers, by name. Each takes events at `POST /triggers/NAME`."""
    trigger_backlog_mb: float = Field(64, gt=0)
    """How much of one trigger's events may wait for a worker, in MB. Past it, senders get 503."""

    @field_validator("triggers")
    @classmethod
    def _names_fit_in_a_path(cls, triggers: dict[str, Trigger]) -> dict[str, Trigger]:
        for name in triggers:
            if not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
                raise ValueError(f"rename {name!r}, using up to 64 letters, digits, - and _")
        return triggers


def triggers_of(settings: Settings) -> dict[str, Trigger]:
    return settings.of(TriggerSettings).triggers
