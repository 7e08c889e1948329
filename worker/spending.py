"""Pricing a model's reply, counting it, and asking whether a daily cap is used up."""

from loopline_core.records import now_ms
from loopline_core.settings import Settings
from loopline_core.spending import Spend, cap_reached
from loopline_core.store import Store, Write, counters, history, usage
from loopline_core.store.history import Step
from worker.model import ModelError, Usage
from worker.run import Run


class CapReached(ModelError):
    """A request outside the rounds, such as for a summary, was not sent."""


def cost_of(settings: Settings, model: str, used: Usage) -> float | None:
    """None for a model with no prices. Cached tokens with no price of their own cost as much as others."""
    named = settings.models.get(model)
    if named is None or (named.input_price is None and named.output_price is None):
        return None
    input_price, cached = named.input_price or 0, min(used.cached_tokens, used.input_tokens)
    return (
        (used.input_tokens - cached) * input_price
        + cached * (input_price if named.cached_price is None else named.cached_price)
        + used.output_tokens * (named.output_price or 0)
    ) / 1_000_000


def charge(settings: Settings, user_id: str, model: str, used: Usage) -> list[Write]:
    """Count one request against a person's day and the model's totals."""
    tokens, cost = used.input_tokens + used.output_tokens, cost_of(settings, model, used) or 0
    writes = usage.add(user_id, Spend(tokens, cost, tokens if used.estimated else 0), now_ms())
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


async def used_up(store: Store, user_id: str) -> str | None:
    """Words for the person if they may spend no more today. With no cap set, the store is not asked."""
    if not store.settings.has_caps:
        return None
    now = now_ms()
    return cap_reached(store.settings, *await usage.on_day(store, user_id, now), now)
