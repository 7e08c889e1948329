"""What a worker's runs share."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any

from loopline_core.logs import Redactor
from loopline_core.plugins import Plugin, enabled_plugins
from loopline_core.plugins.manifest import loading
from loopline_core.progress import PROGRESS_SECONDS
from loopline_core.settings import Settings
from loopline_core.store import Store, Write, approvals, erasure, open_store, rules
from loopline_core.store.client import Clock
from loopline_core.store.leases import Leases, renewing
from loopline_core.store.live import cancellations
from loopline_core.store.timers import Timer
from worker.machine.state import Call
from worker.models.interface import Model
from worker.outside.handed import Handed
from worker.policy.following import adopt_rules, recount
from worker.policy.reminders import remind
from worker.policy.restored import Restored
from worker.runs.accounting import Accounting, Limits
from worker.runs.hooks import Hook
from worker.runs.message_files import ReleaseFiles
from worker.runs.posts import Posts
from worker.runs.run import Run
from worker.runs.watchdog import Watchdog
from worker.services.workspace.erasure import AwaitErasure, finish_erasure
from worker.tools.decorator import as_tool
from worker.tools.tool import Source, Tool
from worker.tools.toolbox import Toolbox

TimerHandler = Callable[[str], Awaitable[Sequence[Write]]]
"""Takes the timer's argument and returns the writes to apply. If it raises, it is tried again later."""

WaitHandler = Callable[[Run, Call, str | None], Awaitable[object]]
"""Takes what the mailbox got, or None after a timeout. It returns or raises as the call's tool would, or
returns a whole `CallResult`."""


class Runtime:
    """A plugin's `worker` function is called with this."""

    def __init__(self, store: Store, model: Model, leases: Leases, exits: AsyncExitStack) -> None:
        self.settings = store.settings
        self.store = store
        self.model = model
        self.leases = leases
        self.watchdog = Watchdog(self.settings, leases)
        self.exits = exits
        """For what must be closed when the worker stops."""
        self.redact = Redactor(self.settings)
        self.toolbox = Toolbox(self.settings)
        self.hooks: list[Hook] = [Limits(), Accounting()]
        self._hooks_with: dict[str, list[Hook]] = {}
        self.timers: dict[str, TimerHandler] = {}
        self.wait_kinds: dict[str, WaitHandler] = {}
        self.progress_seconds = PROGRESS_SECONDS
        """Between a call's progress events. With 0, none is dropped."""
        self.reads_attachments = False
        """Set by a plugin that reads messages' files. Without one, their sender gets a notice."""
        self._source: Source | None = None

    def add_tools(self, *tools: Tool | Callable[..., Any]) -> None:
        """Add functions marked with `@tool`."""
        self.toolbox.add(*(as_tool(each, source=self._source) if self._source else each for each in tools))

    def add_timer(self, timer: Timer, handler: TimerHandler) -> None:
        # A lambda may return a coroutine.
        is_def = inspect.isfunction(handler) and handler.__name__ != "<lambda>"
        if is_def and not inspect.iscoroutinefunction(handler):
            raise TypeError(f"the handler of the timer {timer.kind} must be an async function")
        self.timers[timer.kind] = handler

    def add_wait(self, kind: str, handler: WaitHandler) -> None:
        """For tools that return a `Suspension` of this kind. Its key in the mailbox is "KIND CALL_ID"."""
        self.wait_kinds[kind] = handler

    def add_hook(self, hook: Hook) -> None:
        self.hooks = sorted([*self.hooks, hook], key=lambda hook: hook.stage)
        self._hooks_with.clear()

    def hooks_with(self, method: Callable[..., Any]) -> list[Hook]:
        """The hooks that override a method of `Hook`. Most override one or two, and a run calls many."""
        if (name := method.__name__) not in self._hooks_with:
            self._hooks_with[name] = [hook for hook in self.hooks if getattr(type(hook), name) is not method]
        return self._hooks_with[name]

    async def set_up(self, plugins: Iterable[Plugin]) -> None:
        for plugin in plugins:
            is_built_in = plugin.package.startswith("loopline.features.")
            self._source = None if is_built_in else Source(plugin.name, plugin.summary)
            if plugin.worker:
                with loading(plugin.name):
                    known = {*self.timers, *(timer.kind for timer in plugin.timers)}
                    if inspect.isawaitable(rest := plugin.resolve(plugin.worker)(self)):
                        await rest
                    if unlisted := self.timers.keys() - known:
                        raise ValueError(f"its manifest does not list the timer {min(unlisted)}")


@asynccontextmanager
async def open_runtime(
    settings: Settings,
    *,
    model: Model | None = None,
    tools: Sequence[Callable[..., Any]] = (),
    toolbox: Toolbox | None = None,
    clock: Clock | None = None,
) -> AsyncIterator[Runtime]:
    """Connect, and set up the core's hooks, then the plugins, then the operator's tools."""
    async with AsyncExitStack() as exits:
        store = await exits.enter_async_context(open_store(settings, clock=clock))
        leases = await exits.enter_async_context(renewing(store))
        await exits.enter_async_context(cancellations(store, leases.tell_run))
        if model is None:
            from worker.models import open_model

            model = open_model(settings)
            exits.push_async_callback(model.close)
        runtime = Runtime(store, model, leases, exits)
        runtime.toolbox = toolbox or runtime.toolbox
        exits.enter_context(runtime.watchdog.running())
        runtime.timers[erasure.TIMER] = partial(finish_erasure, store)
        runtime.timers[approvals.REMINDER] = partial(remind, runtime)
        runtime.timers[rules.RECOUNT] = partial(recount, runtime)
        for hook in (AwaitErasure(), Posts(), Restored(), Handed()):
            runtime.add_hook(hook)
        await runtime.set_up(enabled_plugins(settings))
        runtime.add_hook(ReleaseFiles())
        runtime.toolbox.add_operators_tools(tools)
        await adopt_rules(runtime, settings)
        yield runtime
