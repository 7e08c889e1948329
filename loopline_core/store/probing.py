"""What `loopline doctor` asks of a store. None of it writes."""

from loopline_core.store.client import Store
from loopline_core.store.keys import Key


async def server_facts(store: Store) -> dict[str, str]:
    """INFO's fields. Raises `ResponseError` where that command is disabled."""
    return dict(line.split(":", 1) for line in (await store.call("INFO")).splitlines() if ":" in line)


async def check_stored_format(store: Store) -> None:
    """`Store.check_format` alone would mark an empty store as ours."""
    if await store.call("EXISTS", Key.FORMAT):
        await store.check_format()


async def check_takes_writes(store: Store) -> None:
    """Redis treats a script with this header as a write, and refuses it when it is full or read-only."""
    await store.call("EVAL", "#!lua\nreturn 1", 0)


async def roles(store: Store) -> dict[str, str]:
    return await store.hash(Key.ACCESS)
