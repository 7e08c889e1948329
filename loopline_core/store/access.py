"""The roles that were given or revoked in a chat, and the pairing code."""

import json
import secrets
from collections.abc import Sequence
from typing import Literal

from loopline_core.messages import RuntimeMessage
from loopline_core.store.audit import record
from loopline_core.store.client import Store
from loopline_core.store.keys import Key
from loopline_core.store.scripts import Script, Write

PAIR = Script("pair")
REPLACE = Script("replace_field")

Role = Literal["owner", "allowed", "revoked"]


async def role_of(store: Store, user_id: str) -> Role | None:
    role: Role | None = await store.call("HGET", Key.ACCESS, user_id)
    return role


async def roles(store: Store) -> dict[str, str]:
    return await store.hash(Key.ACCESS)


async def owners(store: Store) -> list[str]:
    return [user_id for user_id, role in (await roles(store)).items() if role == "owner"]


def set_role(user_id: str, role: Role, by: str = "") -> list[Write]:
    """`by` is the id of whoever gives the role, for the audit trail."""
    writes: list[Write] = [
        ("HSET", Key.ACCESS, user_id, role),
        record("access", user=by, subject=user_id, status=role),
        ("DEL", Key.SEEN + stranger_key(user_id)),
    ]
    return [*writes, ("withdraw_cards_of", user_id)] if role == "revoked" else writes


async def record_listed(store: Store) -> None:
    """Put what changed in `owners` and `allowed_users` in the audit trail. Of several bots, one does."""
    settings = store.settings
    after = dict.fromkeys(settings.allowed_users, "allowed") | dict.fromkeys(settings.owners, "owner")
    while True:
        old = await store.text("HGET", Key.RULES, "listed")
        if (before := json.loads(old or "{}")) == after:
            return
        writes = [
            record("listed", subject=person, status=after.get(person, "removed"))
            for person in before | after
            if before.get(person) != after.get(person)
        ]
        await store.run(REPLACE, key=Key.RULES, field="listed", old=old, new=json.dumps(after), writes=writes)


def stranger_key(user_id: str) -> str:
    """The dedup key under which a stranger is told their id."""
    return f"stranger:{user_id}"


async def pairing_code(store: Store) -> str:
    """The unused code, which every bot shares."""
    fresh = f"pair-{secrets.token_hex(16)}"
    return await store.call("SET", Key.PAIRING, fresh, "NX", "GET", "PX", store.retention_ms) or fresh


async def discard_pairing_code(store: Store) -> None:
    await store.call("DEL", Key.PAIRING)


async def pair(store: Store, message: RuntimeMessage, code: str, writes: Sequence[Write]) -> bool:
    sender = message.sender.id
    return bool(await store.run(PAIR, dedup_key=message.dedup_key, code=code, sender=sender, writes=writes))
