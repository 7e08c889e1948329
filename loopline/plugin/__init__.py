"""The interface for plugins. The names here are public, and are kept from one release to the next."""

from bot.commands import Answer, Invocation, command
from bot.registry import Bot
from loopline.cli.registry import Cli
from loopline_core.findings import Check, fail, ok, warn
from loopline_core.messages import Route
from loopline_core.plugins import Plugin
from loopline_core.settings.fields import Area as PluginSettings
from loopline_core.store import Store, Write
from loopline_core.store.families import Keys
from loopline_core.store.outbox import notice
from loopline_core.store.timers import Timer
from worker.runtime import Runtime
from worker.tools.context import RunContext

__all__ = [
    "Answer",
    "Bot",
    "Check",
    "Cli",
    "Invocation",
    "Keys",
    "Plugin",
    "PluginSettings",
    "Route",
    "RunContext",
    "Runtime",
    "Store",
    "Timer",
    "Write",
    "command",
    "fail",
    "notice",
    "ok",
    "warn",
]
