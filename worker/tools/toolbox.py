"""The tools that a worker has, and the operator's policy for each."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import structlog

from loopline_core.approvals import covers
from loopline_core.modules import import_source
from loopline_core.settings import Settings
from loopline_core.settings.fields import SettingsError
from loopline_core.settings.rules import RuleSettings
from worker.policy.rules import Policy, matches, policy_for
from worker.tools.decorator import as_tool, tool_of
from worker.tools.tool import Source, Tool

if TYPE_CHECKING:
    from worker.runs.run import Run

log = structlog.get_logger()

OPERATORS = Source("this team's own")


class Toolbox:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.rules: RuleSettings = settings
        self._tools: dict[str, Tool] = {}
        self._policies: dict[str, Policy] = {}

    def add(self, *tools: Tool | Callable[..., Any]) -> None:
        """Add tools, or functions marked with `@tool`. One replaces any earlier of its name."""
        for tool in map(as_tool, tools):
            policy = self._policy_of(tool)
            self._tools[tool.name], self._policies[tool.name] = tool, policy
            log.info("tool", name=tool.name, effect=tool.effect, policy=policy.action)
        # A stable order keeps the prompt's prefix cacheable.
        self._tools = dict(sorted(self._tools.items()))

    def add_operators_tools(self, functions: Sequence[Callable[..., Any]]) -> None:
        """The operator's tools may replace built-in ones, but not each other."""
        found: dict[str, Tool] = {}
        for source in self._settings.tools:
            for tool in load_tools(source):
                if found.setdefault(tool.name, tool) is not tool:
                    raise SettingsError(f"LOOPLINE_TOOLS: two tools are named {tool.name}; rename one.")
        tools = [*found.values(), *map(as_tool, functions)]
        self.add(*(replace(each, source=OPERATORS) for each in tools))

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def set_rules(self, rules: RuleSettings) -> None:
        self.rules = rules
        self._policies = {name: self._policy_of(tool) for name, tool in self._tools.items()}

    def remove(self, name: str) -> None:
        self._tools.pop(name, None)

    def get(self, name: str) -> Tool | None:
        return self._tools.get(name)

    def policy(self, name: str) -> Policy:
        """A tool that is not installed counts as sensitive."""
        return self._policies.get(name) or policy_for(name, self._settings, rules=self.rules)

    def is_untrusted(self, tool: Tool) -> bool:
        chosen = self.policy(tool.name).untrusted
        return tool.untrusted is not None if chosen is None else chosen

    def offered_to(self, run: Run) -> list[Tool]:
        return [tool for tool in self._tools.values() if self._may_use(run, tool)]

    def added_for(self, run: Run) -> list[Tool]:
        """The offered tools that are not built in."""
        return [tool for tool in self._tools.values() if tool.source and self._may_use(run, tool)]

    def find_for(self, run: Run, name: str) -> Tool | None:
        tool = self._tools.get(name)
        return tool if tool and self._may_use(run, tool) else None

    def _policy_of(self, tool: Tool) -> Policy:
        return policy_for(
            tool.name, self._settings, tool.effect, tool.timeout, self.rules, has_own_guard=bool(tool.guard)
        )

    def _may_use(self, run: Run, tool: Tool) -> bool:
        policy, profile = self._policies[tool.name], run.profile
        return (
            policy.action != "deny"
            and (not policy.users or covers(policy.users, run.sender))
            and (not policy.channels or run.request.channel in policy.channels)
            and (profile.tools is None or tool.in_any_profile or matches(tool.name, profile.tools))
            and (not profile.read_only or (policy.read_only and policy.action != "ask"))
            and tool.offered(run)
        )


def load_tools(source: str) -> list[Tool]:
    try:
        module = import_source(source)
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise SettingsError(
            f"LOOPLINE_TOOLS: {source} could not be loaded ({cause}); fix or remove it."
        ) from error
    tools = [found for value in vars(module).values() if (found := tool_of(value))]
    if not tools:
        raise SettingsError(f"LOOPLINE_TOOLS: {source} has no tools; mark a function with @tool.")
    return tools
