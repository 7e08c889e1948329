"""`loopline doctor`: every check runs at once, and none can hold up or break another."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from functools import partial

import structlog

from loopline.cli.registry import Cli
from loopline.doctor import access, failover, http, models, store, tools
from loopline_core.findings import Check, Finding, fail
from loopline_core.logs import Redactor
from loopline_core.plugins import enabled_plugins
from loopline_core.settings import Settings
from loopline_core.settings.fields import SettingsError

log = structlog.get_logger()

CLOSING_SECONDS = 10


def plan(settings: Settings) -> list[Check]:
    """Areas import their libraries here, before any check's clock runs. The slow ones are reported last."""
    areas: dict[str, Callable[[Settings], Iterable[Check]]] = {
        "http": http.checks,
        "access": access.checks,
        "tools": tools.checks,
        "model": models.checks,
    }
    plugins = Cli(enabled_plugins(settings)).checks
    checks: list[Check] = []
    for name, checks_of in (("store", store.checks), ("failover", failover.checks), *plugins, *areas.items()):
        try:
            for check in checks_of(settings):
                checks.append(check)
        except Exception as error:
            checks.append(Check(name, partial(_planning_failure, error)))
    return checks


async def examine(checks: Iterable[Check], redact: Redactor) -> AsyncIterator[tuple[str, Finding]]:
    """Each check's name with each of its findings, in the checks' order and fit to print."""
    running = [(check.name, asyncio.create_task(_findings_of(check))) for check in checks]
    for name, findings in running:
        for finding in dict.fromkeys(await findings):
            yield _printable(redact(name)), finding._replace(text=_printable(redact(finding.text)))


async def _findings_of(check: Check) -> list[Finding]:
    found: list[Finding] = []

    async def collect() -> None:
        try:
            async for finding in check.examine():
                found.append(finding)
        except Exception as error:
            found.append(_failure(error))

    task = asyncio.create_task(collect())
    if (await asyncio.wait([task], timeout=check.seconds))[0]:
        return found
    silence = fail(f"No answer in {check.seconds:g} s: see that it is running and can be reached from here.")
    so_far = [*found, silence]
    task.cancel()
    await asyncio.wait([task], timeout=CLOSING_SECONDS)
    return so_far


async def _planning_failure(error: Exception) -> AsyncIterator[Finding]:
    yield _failure(error)


def _failure(error: Exception) -> Finding:
    if isinstance(error, SettingsError):
        return fail(str(error))
    log.debug("check_crashed", exc_info=error)
    return fail(
        f"The check broke off ({type(error).__name__}: {error}): LOOPLINE_LOG_LEVEL=debug shows where."
    )


def _printable(text: str) -> str:
    """A finding may quote a server, whose text must not control the terminal or start a new line."""
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())
