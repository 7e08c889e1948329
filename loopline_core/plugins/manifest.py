"""A plugin's manifest. Every process imports it, so it names its heavy parts and does not import them."""

import importlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from loopline_core.settings.channels import ChannelFacts
from loopline_core.settings.fields import Area, SettingsError
from loopline_core.store.connection.pipe import StoreUnavailable
from loopline_core.store.families import Keys
from loopline_core.store.timers import Timer

Reference = str | Callable[..., Any]
"""A function, or "module:function". A module that starts with a dot is in the plugin's own package."""


@dataclass(frozen=True)
class Plugin:
    """Assign one to the name `plugin` in a module or a package.

    Args:
        name: Lower-case letters, digits and `_`. `LOOPLINE_DISABLED_PLUGINS` takes it.
        summary: One line for `loopline plugins`.
        channel: Given by a plugin that adds a channel.
        bot: Called with a `Bot`, to add commands, channels and routes.
        worker: Called with a `Runtime`, to add tools, hooks and timers' handlers. It may be async.
        cli: Called with a `Cli`, to add subcommands, doctor's checks and setup questions.
        console: Called with a `Console` at the web console's first request, to add to it. Provisional.
        run_page: Where it shows a run, below `LOOPLINE_PUBLIC_URL`, with `{id}` for the run. Provisional.
        erase: For data that `keys` cannot describe: what `/forget all` must also remove. It is async, takes
            the store, the scope's id and in a private chat the user's id, and returns writes.
        restore: Async, and called with a backup's `Staging` and the time in ms. It returns `PendingWork`.
        listeners: Functions by the name of an announcement. See `loopline_core.plugins.announcements`.
        meter: Called with the settings, to give a `Meter` that counts and limits spending. Provisional.
        settings: Its fields join Loopline's settings.
        keys: What it stores.
        timers: The timers that it sets.
        requires: The plugins that it cannot work without. Switching one of them off switches this one off.
    """

    name: str
    summary: str = ""
    _: KW_ONLY
    channel: ChannelFacts | None = None
    bot: Reference | None = None
    worker: Reference | None = None
    cli: Reference | None = None
    console: Reference | None = None
    run_page: str | None = None
    erase: Reference | None = None
    restore: Reference | None = None
    listeners: Mapping[str, Reference] = field(default_factory=dict, hash=False)
    meter: Reference | None = None
    settings: type[Area] | None = None
    keys: tuple[Keys, ...] = ()
    timers: tuple[Timer, ...] = ()
    requires: tuple[str, ...] = ()
    package: str = field(default="", repr=False)
    """Filled in by the loader."""

    def __post_init__(self) -> None:
        for name in ("keys", "timers", "requires"):
            if not isinstance(getattr(self, name), tuple):
                raise TypeError(f"{name} must be a tuple, as in {name}=(one,)")

    @property
    def kind(self) -> Literal["feature", "channel"]:
        return "channel" if self.channel else "feature"

    def resolve(self, reference: Reference) -> Callable[..., Any]:
        if callable(reference):
            return reference
        module, _, name = reference.partition(":")
        function: Callable[..., Any] = getattr(importlib.import_module(module, self.package), name or "setup")
        return function


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Name the plugin in a failure. Start-up stops, because running without a guard may be unsafe."""
    try:
        yield
    except (SettingsError, StoreUnavailable):
        raise
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise SettingsError(
            f"The plugin {name} failed to load ({cause}). Fix it, or add it to LOOPLINE_DISABLED_PLUGINS."
        ) from error
