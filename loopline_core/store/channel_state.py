"""Small values that every bot of one channel shares, such as a preview's message id."""

from loopline_core.store.client import Store
from loopline_core.store.keys import Key
from loopline_core.store.lookout import until_due
from loopline_core.store.scripts import Write


class ChannelState:
    """Each value lasts `seconds`, or by default the retention."""

    def __init__(self, store: Store, channel: str) -> None:
        self._store = store
        self._prefix = f"{Key.CHANNEL}{channel}:"

    async def get(self, name: str) -> str | None:
        return await self._store.text("GET", self._prefix + name)

    async def set(self, name: str, value: str, seconds: float | None = None) -> None:
        await self._store.call("SET", self._prefix + name, value, "PX", self._lifetime(seconds))

    async def set_if_absent(self, name: str, value: str, seconds: float | None = None) -> str:
        """Returns the stored value: an earlier one, or else this one."""
        key, lifetime = self._prefix + name, self._lifetime(seconds)
        earlier = await self._store.text("SET", key, value, "NX", "GET", "PX", lifetime)
        return value if earlier is None else earlier

    async def delete(self, name: str) -> None:
        await self._store.call("DEL", self._prefix + name)

    async def fields(self, name: str) -> dict[str, str]:
        """A small table. It lasts the retention from its latest change; callers delete its fields."""
        return await self._store.hash(self._prefix + name)

    async def until_any_field(self, name: str) -> None:
        await until_due(self._store, self._prefix + name)

    async def field(self, name: str, field: str) -> str | None:
        return await self._store.text("HGET", self._prefix + name, field)

    async def set_field(self, name: str, field: str, value: str) -> None:
        await self._store.apply([("HSET", self._prefix + name, field, value), ("keep", self._prefix + name)])

    async def delete_field(self, name: str, field: str) -> None:
        await self._store.call("HDEL", self._prefix + name, field)

    def setting(self, name: str, value: str) -> Write:
        """`set` as part of another atomic step."""
        return ("SET", self._prefix + name, value, "PX", str(self._store.retention_ms))

    def _lifetime(self, seconds: float | None) -> int:
        return self._store.retention_ms if seconds is None else max(int(seconds * 1000), 1)
