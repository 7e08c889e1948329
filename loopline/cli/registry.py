"""What the plugins add to the `loopline` command."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from pkgutil import resolve_name
from typing import NamedTuple

from loopline_core.findings import Check
from loopline_core.plugins import Plugin
from loopline_core.plugins.manifest import loading
from loopline_core.settings import Settings
from loopline_core.store import Store

ToolLists = Mapping[str, Sequence[str]]
"""Tools' names or patterns, by the words for where the operator wrote them."""


class Subcommand(NamedTuple):
    summary: str
    module: str
    """It has `run(arguments) -> int | None`, and `add_arguments(parser)` if it takes any."""


class Section(NamedTuple):
    """A further section of `loopline status`."""

    title: str
    """In lower case and with underscores, it is also the field in `--json`."""
    rows: Sequence[Mapping[str, str]]


class Cli:
    """A plugin's `cli` function is called with this. Keep it light: `loopline help` calls it too."""

    def __init__(self, plugins: Iterable[Plugin]) -> None:
        self.subcommands: dict[str, Subcommand] = {}
        self.checks: list[tuple[str, Callable[[Settings], Iterable[Check]]]] = []
        self.tool_lists: list[Callable[[Settings], ToolLists]] = []
        self.sections: list[Callable[[Store], Awaitable[Section]]] = []
        self.questions: list[Callable[[Settings], dict[str, str | None]]] = []
        for plugin in plugins:
            self._plugin = plugin.name
            if plugin.cli:
                with loading(plugin.name):
                    plugin.resolve(plugin.cli)(self)

    def add_subcommand(self, name: str, summary: str, module: str) -> None:
        self.subcommands[name] = Subcommand(summary, module)

    def add_checks(self, checks: str | Callable[[Settings], Iterable[Check]]) -> None:
        """For `loopline doctor`. Give "package.module:function", and other commands need not import it."""
        plan = (lambda settings: resolve_name(checks)(settings)) if isinstance(checks, str) else checks
        self.checks.append((self._plugin, plan))

    def add_tool_lists(self, lists: Callable[[Settings], ToolLists]) -> None:
        """For settings that name tools. `loopline doctor` warns of a name that matches none."""
        self.tool_lists.append(lists)

    def add_questions(self, ask: str, *, first: bool = False) -> None:
        """For `loopline setup`, after the model's questions, and in plugin order unless `first`.

        `ask` is "package.module:function", so that other commands need not import it. It is given the
        settings with the answers so far, and returns values for `.env`. See `loopline_core.questions`.
        """
        self.questions.insert(
            0 if first else len(self.questions), lambda settings: resolve_name(ask)(settings)
        )

    def add_section(self, load: Callable[[Store], Awaitable[Section]]) -> None:
        self.sections.append(load)
