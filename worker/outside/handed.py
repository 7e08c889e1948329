"""Addresses that a steered model has handed to a team's tools or an MCP server.

A tool may keep one and show it later, as in a list of recent searches. By then `/reset` or a summary may have
removed the call, and the address would count as given. So each is remembered with its scope.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from loopline_core import marks
from loopline_core.store import retry_while_store_down
from loopline_core.store.keys import Key
from worker.machine.state import Call, CallResult
from worker.outside.links import Given, addresses_in, has_path, plain
from worker.runs.hooks import Hook, Stage

if TYPE_CHECKING:
    from worker.runs.run import Run
    from worker.tools.context import RunContext


@dataclass
class _Known:
    handed: set[str] | None = None
    """Each a source's name, a tab and an address. None until a call needs them."""


class Handed(Hook):
    stage = Stage.OBSERVE

    async def before_call(self, run: Run, call: Call) -> Call:
        if call.outside and (source := _source(run, call)):
            key = Key.HANDED + run.scope_id
            for address in Given(run).composed_in(call.request.arguments):
                run.stage(("index", key, source + address), ("index", Key.OWNED + run.scope_id, key))
                run.local(_Known).handed = None
        return call

    async def on_context(self, run: Run, call: Call, context: RunContext) -> RunContext:
        known, key = run.local(_Known), Key.HANDED + run.scope_id
        if known.handed is None and _source(run, call):
            stored = await retry_while_store_down(lambda: run.runtime.store.call("ZRANGE", key, 0, -1))
            known.handed = set(stored)
        return context


def without_handed(run: Run, call: Call, result: CallResult) -> CallResult:
    """An address that goes on from a handed one does not count as given, and marks its result."""
    source = _source(run, call)
    handed = {each.removeprefix(source) for each in run.local(_Known).handed or () if each.startswith(source)}
    if not (source and handed):
        return result
    given, stems = Given(run), tuple(filter(has_path, handed))
    found = list(dict.fromkeys(addresses_in(result.text)) if result.links is None else result.links)
    back = {each for each in found if plain(each) in handed or plain(each).startswith(stems)}
    if not (back := {each for each in back if each not in given}):
        return result
    # With no mark, the model's own repeat of it would count as given. A bare host may be a file's name.
    unmarked = not call.outside and any(has_path(plain(each)) for each in back)
    return result.but(
        links=tuple(each for each in found if each not in back),
        outside=marks.merged((marks.OWN,) if unmarked else (), result.outside or ()),
    )


def _source(run: Run, call: Call) -> str:
    """Empty for a built-in tool, which stores marks with whatever it keeps."""
    tool = run.runtime.toolbox.get(call.name)
    return f"{tool.source.name}\t" if tool and tool.source else ""
