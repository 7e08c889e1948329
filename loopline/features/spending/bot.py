"""The `/usage` command."""

import asyncio
from collections.abc import Sequence

from loopline.features.spending import SpendingSettings
from loopline.features.spending.store import DAY_MS, Spend, describe_reset, on_day
from loopline.plugin import Answer, Bot, Invocation, command
from loopline.plugin.core import money, now_ms

DAYS = 30


@command("usage", "Show the tokens and cost used, and the daily limits")
async def show_usage(invocation: Invocation) -> Answer:
    store, message, now = invocation.store, invocation.message, now_ms()
    caps, days = store.settings.of(SpendingSettings), min(DAYS, int(store.settings.retention_days))
    spent = await asyncio.gather(
        *(on_day(store, message.sender.id, now - ago * DAY_MS) for ago in range(days))
    )
    own, everyones = zip(*spent, strict=True)
    lines = [
        f"You today: {_total(own[:1], caps.daily_tokens_per_user, caps.daily_cost_per_user)}.",
        f"You in the last {days} days: {_total(own)}.",
    ]
    if message.sender.owner:
        lines += [
            f"Everyone today: {_total(everyones[:1], caps.daily_tokens, caps.daily_cost)}.",
            f"Everyone in the last {days} days: {_total(everyones)}.",
        ]
    return Answer("\n".join([*lines, f"The day's count resets {describe_reset(now)}."]))


def _total(days: Sequence[Spend], max_tokens: int = 0, max_cost: float = 0) -> str:
    tokens, cost = sum(day.tokens for day in days), sum(day.cost for day in days)
    words = f"{tokens:,} of {max_tokens:,} tokens" if max_tokens else f"{tokens:,} tokens"
    remarks = []
    if cached := sum(day.cached_tokens for day in days):
        remarks.append(f"{cached / sum(day.input_tokens for day in days):.0%} of input cached")
    if estimated := sum(day.estimated_tokens for day in days):
        remarks.append(f"{estimated:,} estimated")
    if remarks:
        words += f" ({'; '.join(remarks)})"
    if cost or max_cost:
        words += f", costing {money(cost)}" + (f" of {money(max_cost)}" if max_cost else "")
    return words


def setup(bot: Bot) -> None:
    bot.add_commands(show_usage)
