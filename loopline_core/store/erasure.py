"""Erasing a scope: one atomic step in Redis, then a worker's job for its files."""

from collections.abc import Sequence

from loopline_core.messages import RuntimeMessage
from loopline_core.plugins import installed_plugins
from loopline_core.records import now_ms
from loopline_core.store.client import Store
from loopline_core.store.families import StoredKey
from loopline_core.store.keys import NAMESPACE, Key
from loopline_core.store.scripts import Script, Write
from loopline_core.store.timers import clear_timer, set_timer

TIMER = "erase"
# Time for cancelled tools to stop writing files, and for withdrawn cards to be updated.
GRACE_MS = 500
# Version 0.1 noted an unfinished erasure in this hash, and one may still be waiting for a worker.
OLD_ERASING = f"{NAMESPACE}memory-marks:"

ERASE = Script("erase_scope", when_full=True)


def unless_grown(key: StoredKey, members: Sequence[str]) -> Write:
    """A plugin's `erase` may return this. If the set gains a member meanwhile, it is called again."""
    return ("unless_grown", key.name, *members)


async def erase_scope(store: Store, command: RuntimeMessage, answer: Sequence[Write]) -> None:
    """Erase the scope that `command` came from and apply `answer`, unless this command was seen before."""
    scope_id, user_id = command.user_scope_id, command.sender.id if command.route.private else None
    ids = {"dedup_key": command.dedup_key, "scope": scope_id, "session": command.session_id}
    people = {"sender": command.sender.id, "author": user_id}
    while True:
        writes = [
            *await _plugin_deletions(store, scope_id, user_id),
            # An earlier erasure that is still in flight must not end this one.
            clear_timer(TIMER, scope_id),
            set_timer(TIMER, scope_id, now_ms() + GRACE_MS),
            *answer,
        ]
        if await store.run(ERASE, binary=False, attached=(), writes=writes, **ids, **people) != "stale":
            return


async def _plugin_deletions(store: Store, scope_id: str, user_id: str | None) -> list[Write]:
    """A plugin that is switched off may hold data from earlier, so it is included."""
    ids: dict[str | None, str | None] = {"scope": scope_id, "user": user_id}
    writes: list[Write] = []
    for plugin in installed_plugins(store.settings.plugins):
        if plugin.erase:
            writes += await plugin.resolve(plugin.erase)(store, scope_id, user_id)
        writes += [("UNLINK", keys(id).name) for keys in plugin.keys if (id := ids.get(keys.per))]
        writes += [clear_timer(timer.kind, id) for timer in plugin.timers if (id := ids.get(timer.per))]
    return writes


async def unfinished(store: Store, scope_id: str) -> list[Write]:
    """The writes that end an erasure once the files are gone: none if it has ended."""
    new, old = Key.ERASING + scope_id, OLD_ERASING + scope_id
    notes = await store.call_all(("GET", new), ("HGET", old, "erasing"))
    if all(note is None for note in notes):
        return []
    withdrawn = [Key.APPROVAL + approval_id for note in notes for approval_id in (note or "").split()]
    return [("UNLINK", new, *withdrawn), ("HDEL", old, "erasing")]


async def lately_erased(store: Store) -> set[tuple[str, str]]:
    """Each scope erased within the hour, with the time, for workers to drop what they hold of it."""
    flat = await store.call("ZRANGE", Key.ERASED, 0, -1, "WITHSCORES")
    return set(zip(flat[::2], flat[1::2], strict=True))
