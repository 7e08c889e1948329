"""The operator's tools, rules and mounts."""

import asyncio
import json
import sys
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from loopline.doctor import rules
from loopline.rules.installed import plugins_tools
from loopline_core.findings import Check, Finding, fail, listing, ok, warn
from loopline_core.settings import Settings
from worker.policy.condition_checks import check_written_conditions
from worker.policy.rules import policy_for
from worker.services.threads import in_own_thread
from worker.services.workspace.mounts import Mounts
from worker.tools.arguments import Schema
from worker.tools.tool import ToolEffect

LOADER = Path(__file__).with_name("tool_loader.py")

Report = tuple[dict[str, tuple[ToolEffect, Schema]], list[str]]
"""The operator's tools by name, and why any did not load."""


def checks(settings: Settings, loading_seconds: float = 50) -> Iterator[Check]:
    if not settings.guard_writes:
        yield Check("outside text", _unguarded)
    if settings.mounts:
        yield Check("mounts", partial(_examine_mounts, settings))
    loaded = cache(lambda: asyncio.ensure_future(_load(settings.tools, loading_seconds)))
    if settings.tools:
        yield Check("tools", partial(_examine_tools, settings, loaded), loading_seconds + 30)
    if settings.rules or any(rules.tool_lists(settings).values()):
        yield Check("rules", partial(_examine_rules, settings, loaded), loading_seconds + 60)


async def _unguarded() -> AsyncIterator[Finding]:
    yield warn(
        "A web page or a file can talk the model into running a `write` tool with no approval: "
        "set LOOPLINE_GUARD_WRITES=true."
    )


async def _examine_mounts(settings: Settings) -> AsyncIterator[Finding]:
    await in_own_thread(lambda: Mounts(settings))
    yield ok(listing("folder", [str(mount.path) for mount in settings.mounts]))


async def _examine_tools(
    settings: Settings, loaded: Callable[[], Awaitable[Report]]
) -> AsyncIterator[Finding]:
    tools, problems = await loaded()
    actions = {name: policy_for(name, settings, effect).action for name, (effect, _) in tools.items()}
    if names := [f"{name} ({'by rule' if does == 'depends' else does})" for name, does in actions.items()]:
        yield ok(listing("tool", names))
    for problem in problems:
        yield fail(problem)


async def _examine_rules(
    settings: Settings, loaded: Callable[[], Awaitable[Report]]
) -> AsyncIterator[Finding]:
    await in_own_thread(lambda: check_written_conditions(settings))
    async with plugins_tools(settings) as (toolbox, problems):
        schemas: dict[str, Schema] = {tool.name: tool.spec.parameters for tool in toolbox}
    own, own_problems = await loaded()
    if problems or own_problems:
        yield warn(f"Not compared with the tools, since some did not load. {(problems or own_problems)[0]}")
        return
    found = list(rules.warnings(settings, schemas | {name: schema for name, (_, schema) in own.items()}))
    for words in found:
        yield warn(words)
    if settings.rules and not found:
        yield ok(listing("rule", [rule.name for rule in settings.rules]))


async def _load(sources: Sequence[str], seconds: float) -> Report:
    """In a process of its own, since importing the operator's code may print, hang or exit."""
    if not sources:
        return {}, []
    line = [sys.executable, "-B", "-P", str(LOADER), *sources]
    process = await asyncio.create_subprocess_exec(*line, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL)
    try:
        report, _ = await asyncio.wait_for(process.communicate(), seconds)
    except TimeoutError:
        return {}, [f"LOOPLINE_TOOLS did not load in {seconds} s: move slow work into the tools."]
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        status = await process.wait()
    if not report:
        return {}, [f"Importing LOOPLINE_TOOLS ends the process (status {status}): remove what exits there."]
    tools, problems = json.loads(report)
    return tools, problems
