import asyncio
import inspect
import time


async def until(condition, seconds=30, what=None):
    """Wait for a sync or async condition to give something truthy, and return that."""
    give_up = time.monotonic() + seconds
    while True:
        value = condition()
        value = await value if inspect.isawaitable(value) else value
        if value:
            return value
        assert time.monotonic() < give_up, f"still waiting for {what() if what else condition}"
        await asyncio.sleep(0.01)
