"""Rules that are valid and still cannot do what they say, given the tools that there are."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from loopline.cli.registry import Cli, ToolLists
from loopline.rules.wording import span
from loopline_core.plugins import enabled_plugins
from loopline_core.settings import Settings
from loopline_core.settings.rule_checks import possible_voters
from loopline_core.settings.rules import Rule
from loopline_core.settings.spelling import did_you_mean
from worker.policy.condition_text import arguments_needed, comparisons
from worker.policy.conditions import value_of
from worker.policy.rules import matches
from worker.tools.arguments import TYPES, Schema, options_of

SAMPLES = {"string": "1", "integer": 1, "number": 1.0, "boolean": True, "array": [], "object": {}}
KINDS = {"string": "text", "integer": "a number", "number": "a number", "boolean": "true or false"}
KINDS |= {"array": "a list", "object": "a table"}


def tool_lists(settings: Settings) -> ToolLists:
    """Each place in the settings that names tools."""
    lists: dict[str, Sequence[str]] = {f'The rule "{rule.name}"': rule.tool for rule in settings.rules}
    lists |= {name: getattr(settings, name) for name in ("allow_tools", "ask_tools", "deny_tools")}
    lists["[tool_rules]"] = tuple(settings.tool_rules)
    for of_a_plugin in Cli(enabled_plugins(settings)).tool_lists:
        lists |= of_a_plugin(settings)
    return lists


def warnings(settings: Settings, tools: Mapping[str, Schema]) -> Iterator[str]:
    """`tools` has each tool's parameters."""
    for where, names in tool_lists(settings).items():
        for pattern in (each for each in names if not any(matches(name, [each]) for name in tools)):
            meant = did_you_mean(pattern, tools)
            fix = (
                f"write {meant}"
                if meant
                else "correct it, or see that the tool is installed and its server up"
            )
            yield f"{where} names {pattern}, which matches no tool: {fix}."
    for rule in settings.rules:
        concerned = {name: schema for name, schema in tools.items() if matches(name, rule.tool)}
        for words in (*_lacking(rule, concerned), *_mistyped(rule, concerned), *_about_votes(rule, settings)):
            yield f'The rule "{rule.name}" {words}.'


def _lacking(rule: Rule, tools: Mapping[str, Schema]) -> Iterator[str]:
    then = "it cannot allow" if rule.policy == "allow" else f"it can {rule.policy} by mistake"
    # A condition that tests the tool's name may keep the others from reaching the argument.
    picks_tools = any(each.variable == "tool" for each in comparisons(rule.when))
    for argument in arguments_needed(rule.when):
        lacking = [name for name, schema in tools.items() if argument not in schema.get("properties", {})]
        if lacking and not (picks_tools and len(lacking) < len(tools)):
            meant = did_you_mean(argument, tools[lacking[0]].get("properties", {}))
            fix = (
                f"write args.{meant}" if meant else f"narrow its tool, or begin with has(args.{argument}) &&"
            )
            named = ", ".join(lacking[:3]) + (f" and {len(lacking) - 3} more" if lacking[3:] else "")
            yield f"reads the argument {argument}, which is not one of {named}, so {then}: {fix}"


def _mistyped(rule: Rule, tools: Mapping[str, Schema]) -> Iterator[str]:
    for tool, schema in tools.items() if rule.when else ():
        options = {
            name: list(options_of(each, schema)) for name, each in schema.get("properties", {}).items()
        }
        found = [
            f"compares {variable} with {json.dumps(value, ensure_ascii=False)}, but in {tool} it is {actual}"
            for variable, operator, value, _ in comparisons(rule.when)
            if variable.startswith("args.") and operator != "has"
            if (actual := _unlike(value, operator, options.get(variable[5:], [{}])))
        ]
        yield from found or _tried(rule, tool, options)


def _unlike(value: object, operator: str, options: list[Schema]) -> str | None:
    """What the argument is, with the fix, if it can never be like this value."""
    options = [each for each in options if each.get("type") != "null"]
    if not options or not all(_types(each) for each in options):
        return None
    kinds = {KINDS.get(kind, "") for each in options for kind in _types(each)} - {""}
    if KINDS[TYPES[type(value)]] not in kinds:
        fix = "put the value in quotes" if kinds == {"text"} else "compare it with that, without quotes"
        return f"{' or '.join(sorted(kinds))}: {fix}"
    choices = [each.get("enum") or ([each["const"]] if "const" in each else []) for each in options]
    known = [choice for each in choices for choice in each]
    if all(choices) and operator in ("==", "!=", "in") and value not in known:
        return f"one of {', '.join(map(str, known))}: write one of those"
    return None


def _tried(rule: Rule, tool: str, options: Mapping[str, list[Schema]]) -> Iterator[str]:
    """Evaluate it once, for what no comparison shows, such as `startsWith` on a number."""
    args: dict[str, Any] = {
        name: SAMPLES[kinds[0]]
        for name, each in options.items()
        if len(kinds := [kind for one in each for kind in _types(one) if kind != "null"]) == 1
        and kinds[0] in SAMPLES
        and not any("format" in one for one in each)
    }
    try:
        if not isinstance(value_of(rule.when, {"args": args, "tool": tool, "now": datetime.now(UTC)}), bool):
            yield f"gives neither true nor false for {tool}: compare the value with == or >"
    except ValueError as error:
        if "overload" in str(error).lower():
            yield f"uses an argument of {tool} as another type ({error}): see `loopline rules check {tool}`"


def _types(schema: Schema) -> list[str]:
    kinds = schema.get("type", [])
    return [kinds] if isinstance(kinds, str) else list(kinds)


def _about_votes(rule: Rule, settings: Settings) -> Iterator[str]:
    people = possible_voters(rule, settings, settings.channels)
    self_approve = settings.self_approve if rule.self_approve is None else rule.self_approve
    if people and len(people) == rule.quorum > 1 and not self_approve:
        yield "needs every approver and bars the requester, so their own requests cannot pass: add one"
    if rule.remind_after and rule.remind_after >= settings.approval_ttl:
        yield f"reminds after its card has expired, at {span(settings.approval_ttl)}: lower remind_after"
