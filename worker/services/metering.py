"""Whatever asks a model, an embedder or a transcriber reports its usage here, and asks whether it may spend.

This module prices a request and counts it for `/metrics`. A plugin's `Meter` keeps accounts and sets limits.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, Protocol

from loopline_core.plugins import enabled_plugins
from loopline_core.records import new_id, now_ms
from loopline_core.settings import Settings
from loopline_core.store import Store, StoreUnavailable, Write, counters, history, retry_while_store_down
from loopline_core.store.history import Step
from worker.models.interface import ModelError, Usage
from worker.runs.run import Run

CHARS_PER_TOKEN = 4
CACHE_WRITE_FACTOR = 1.25
NOBODY = "loopline"
"""The payer for work that no one person asked for."""

_payer: ContextVar[tuple[Store, str] | None] = ContextVar("payer", default=None)


class CapReached(ModelError):
    """A spending limit is used up. The text is for the person."""

    def __init__(self, text: str, until_ms: int) -> None:
        super().__init__(text)
        self.until_ms = until_ms
        """When spending is allowed again."""


class Meter(Protocol):
    """What a plugin's `meter` function returns."""

    def count(self, user_id: str, used: Usage, cost: float, model: str, started_by: str) -> list[Write]:
        """The writes that record one request. `started_by` is its run's, or "background" outside a round."""

    async def used_up(self, store: Store, user_id: str) -> CapReached | None:
        """The limit that stops this person's next request, if there is one."""


def cost_of(settings: Settings, model: str, used: Usage) -> float | None:
    """None for a model with no prices. Cached tokens with no price of their own cost as much as others."""
    named = settings.models.get(model)
    if named is None or (named.input_price is None and named.output_price is None):
        return None
    input_price, cached = named.input_price or 0, min(used.cached_tokens, used.input_tokens)
    write_price = (
        input_price * CACHE_WRITE_FACTOR if named.cache_write_price is None else named.cache_write_price
    )
    written = min(used.cache_write_tokens, used.input_tokens - cached)
    return (
        (used.input_tokens - cached - written) * input_price
        + written * write_price
        + cached * (input_price if named.cached_price is None else named.cached_price)
        + used.output_tokens * (named.output_price or 0)
    ) / 1_000_000


def charge(
    settings: Settings,
    user_id: str,
    model: str,
    used: Usage,
    cost: float | None = None,
    started_by: str = "background",
) -> list[Write]:
    """The writes that count one request. With no `cost`, the model's prices give it."""
    if cost is None:
        cost = cost_of(settings, model, used) or 0
    counted = (meter.count(user_id, used, cost, model, started_by) for meter in _meters(settings))
    writes = [write for each in counted for write in each]
    by_type = {"input": used.input_tokens, "output": used.output_tokens, "cached": used.cached_tokens}
    writes += [counters.add("tokens", count, model, kind) for kind, count in by_type.items() if count]
    if cost:
        writes.append(counters.add("cost", cost, model))
    return [*writes, counters.KEEP]


def request_step(run: Run, model: str, used: Usage, began_ms: int, **fields: object) -> Write:
    """A model request in the run's timeline."""
    cost = cost_of(run.runtime.settings, model, used)
    facts = {"kind": "round", "at_ms": began_ms, "ms": now_ms() - began_ms, "name": model, "cost": cost}
    return history.add_step(run.id, Step.model_validate({**facts, **vars(used), **fields}))


async def used_up(store: Store, user_id: str) -> CapReached | None:
    for meter in _meters(store.settings):
        if reached := await meter.used_up(store, user_id):
            return reached
    return None


@contextmanager
def billing(store: Store, user_id: str = NOBODY) -> Iterator[None]:
    """Name the payer for embeddings and transcription, in this block and in the tasks that it starts."""
    token = _payer.set((store, user_id))
    try:
        yield
    finally:
        _payer.reset(token)


async def charge_payer(model: str, used: Usage, cost: float) -> None:
    """Store the count at once: the tokens are spent even if the job's own writes are never applied."""
    if payer := _payer.get():
        store, user_id = payer
        # The result is paid for, so an outage must not lose it or hold it up.
        with suppress(StoreUnavailable):
            await store.apply(charge(store.settings, user_id, model, used, cost), once=new_id())


async def payer_used_up() -> str | None:
    """Words for the payer, if they may spend no more."""
    if (payer := _payer.get()) is None:
        return None
    reached = await retry_while_store_down(lambda: used_up(*payer))
    return str(reached) if reached else None


def reported(answer: Mapping[str, Any], name: str) -> float:
    """A figure from an answer's `usage`, or 0. Servers may leave out the figure, or all of `usage`."""
    figure = answer["usage"].get(name) if isinstance(answer.get("usage"), dict) else None
    return figure if isinstance(figure, int | float) and 0 < figure < 1e12 else 0


def _meters(settings: Settings) -> list[Meter]:
    # Found from the settings, because commands such as `loopline knowledge add` spend with no `Runtime`.
    return [plugin.resolve(plugin.meter)(settings) for plugin in enabled_plugins(settings) if plugin.meter]
