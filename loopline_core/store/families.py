"""The keys that a plugin owns. It reads and writes them through these, and so reaches no other key."""

import re
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from loopline_core.store.client import Store
from loopline_core.store.keys import NAMESPACE, Key
from loopline_core.store.scripts import Write


@dataclass(frozen=True)
class Keys:
    """A family of keys: `loopline:NAME:ID` for each id, or with no `per` the one key `loopline:NAME`.

    Args:
        holds: What is in it, for the reference.
        per: What the id is. `/forget all` erases the key of its "scope", and in a private chat of its "user".
        lifetime: Seconds after the last write, "retention" for `LOOPLINE_RETENTION_DAYS`, or "kept".
        backup: False leaves it out of backups.
    """

    name: str
    holds: str
    _: KW_ONLY
    per: str | None = None
    lifetime: Literal["retention", "kept"] | float = "retention"
    backup: bool = True

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_-]*(:[a-z0-9_-]+)*", self.name):
            raise ValueError(f"a key's name is lower-case letters, digits, - and _, not {self.name!r}")

    def __call__(self, id: str = "") -> "StoredKey":
        if bool(id) != bool(self.per):
            raise ValueError(
                f"the key {self.name} takes {f'the id of a {self.per}' if self.per else 'no id'}"
            )
        return StoredKey(self.prefix + id, self.lifetime)

    @property
    def prefix(self) -> str:
        return f"{NAMESPACE}{self.name}{':' if self.per else ''}"

    def includes(self, key: str) -> bool:
        return key.startswith(self.prefix) if self.per else key == self.prefix

    def overlaps(self, prefix: str) -> bool:
        return self.includes(prefix) or (prefix.endswith(":") and self.prefix.startswith(prefix))


@dataclass(frozen=True)
class StoredKey:
    """One key, used as a string, a hash, a set or a list. Changes are returned as writes, to store later."""

    name: str
    lifetime: Literal["retention", "kept"] | float

    async def get(self, store: Store) -> str | None:
        return await store.text("GET", self.name)

    async def fields(self, store: Store) -> dict[str, str]:
        return await store.hash(self.name)

    async def field(self, store: Store, field: str) -> str | None:
        return await store.text("HGET", self.name, field)

    async def members(self, store: Store) -> list[str]:
        return sorted(await store.call("SMEMBERS", self.name))

    async def items(self, store: Store) -> list[str]:
        return list(await store.call("LRANGE", self.name, 0, -1))

    def set(self, value: str) -> list[Write]:
        return self.write("SET", value)

    def set_field(self, field: str, value: str) -> list[Write]:
        return self.write("HSET", field, value)

    def delete_field(self, field: str) -> list[Write]:
        return [("HDEL", self.name, field)]

    def expect_field(self, field: str, value: str) -> Write:
        """Fails as "stale", and stops the writes after it, unless the field has this value. Provisional."""
        return ("expect_field", self.name, field, value)

    def add(self, member: str) -> list[Write]:
        return self.write("SADD", member)

    def remove(self, member: str) -> list[Write]:
        return [("SREM", self.name, member)]

    def append(self, item: str, *, keep_last: int) -> list[Write]:
        return [("RPUSH", self.name, item), *self.write("LTRIM", str(-keep_last), "-1")]

    def delete(self) -> list[Write]:
        return [("UNLINK", self.name)]

    def owned_by(self, scope_id: str) -> list[Write]:
        """Have `/forget all` in that scope erase this key, whose own id is neither a scope nor a user."""
        return [("index", Key.OWNED + scope_id, self.name)]

    def write(self, command: str, *arguments: str) -> list[Write]:
        """Any Redis command that takes this key as its first argument. Provisional."""
        change: list[Write] = [(command.upper(), self.name, *arguments)]
        if command.upper() == "XADD":
            change.append(("fit_stream", self.name))
        if self.lifetime == "kept":
            return change
        if self.lifetime == "retention":
            return [*change, ("keep", self.name)]
        return [*change, ("PEXPIRE", self.name, str(round(self.lifetime * 1000)))]
