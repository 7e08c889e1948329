"""Reading and changing the work that was in progress at backup time, while it is staged for a restore."""

import json
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import NamedTuple

from loopline_core.approvals import ApprovalRequest
from loopline_core.messages import Route, RuntimeMessage
from loopline_core.outgoing import Outgoing
from loopline_core.records import now_ms
from loopline_core.store.backup.staging import Staging
from loopline_core.store.client import pairs
from loopline_core.store.keys import Key
from loopline_core.store.runs import PREFERENCE, RunRecord, parse_run

RESTORED = "restored"


def was_restored(preferences: Mapping[str, str], message: RuntimeMessage) -> bool:
    """Whether this message may have been worked on between a backup and its restore."""
    return RESTORED in preferences and message.dedup_key in json.loads(preferences[RESTORED])


class PendingWork(NamedTuple):
    """What a plugin's `restore` returns: runs that it will start, which may have run since the backup."""

    requests: Sequence[tuple[Route, str]]
    """The route and the dedup key of each. They will need approval for any effect."""
    warning: str
    """For their chats."""
    report: str
    """For the operator."""


class Unfinished:
    def __init__(self, staging: Staging) -> None:
        self._staging = staging

    async def runs(self) -> list[RunRecord]:
        found = []
        for key in self._staging.keys_under(Key.OPEN_RUNS):
            for run_id in await self._staging.call("SMEMBERS", key):
                if fields := pairs(await self._staging.call("HGETALL", Key.RUN + run_id)):
                    found.append(parse_run(fields))
        return found

    async def approved_calls(self, run: RunRecord) -> set[str]:
        """The ids of calls whose latest card was approved."""
        cards = (await self._staging.call("HGET", Key.RUN + run.id, "cards") or "").split()
        latest = {request.call_id: request.id for request in await self._requests(cards)}
        return {
            call_id
            for call_id, approval_id in latest.items()
            if await self._staging.call("HGET", Key.APPROVAL + approval_id, "status")
            in ("approved", "always")
        }

    async def cards(self) -> list[ApprovalRequest]:
        return await self._requests(await self._staging.call("ZRANGE", Key.EXPIRIES, 0, -1))

    async def messages(self) -> list[RuntimeMessage]:
        return [
            RuntimeMessage.load(entry.partition(" ")[2])
            for key in self._staging.keys_under(Key.INBOX)
            for entry in await self._staging.call("HVALS", key)
        ]

    async def unsent(self) -> list[Outgoing]:
        return [
            Outgoing.load(entry)
            for key in self._staging.keys_under(Key.OUTBOX)
            for entry in await self._staging.call("LRANGE", key, 0, -1)
        ]

    async def set_state(self, run: RunRecord, state: str) -> None:
        await self._staging.call("HSET", Key.RUN + run.id, "state", state)

    async def time_out(self, run: RunRecord, keys: Set[str]) -> None:
        """Have the next sweep end these waits."""
        if keys and run.status == "waiting":
            waits = (wait.but(deadline_ms=1) if wait.key in keys else wait for wait in run.waits)
            listed = ",".join(wait.dump() for wait in waits)
            await self._staging.call("HSET", Key.RUN + run.id, "waits", f"[{listed}]")
            await self._staging.write("ZADD", Key.DEADLINES, 0, run.id, kept=True)

    async def require_approval(self, session_id: str, dedup_keys: Iterable[str]) -> None:
        """Mark these requests as restored, in a session preference, which a run loads at no extra cost."""
        listed = json.dumps(sorted(dedup_keys))
        await self._staging.write("HSET", Key.SESSION + session_id, PREFERENCE + RESTORED, listed)

    async def mark_next_send_unknown(self, session_id: str) -> None:
        """It is then looked for, or marked as a resend, like any send whose outcome is unknown."""
        await self._staging.write("HSET", Key.DELIVERY + session_id, "unknown", 1)

    async def tell(self, route: Route, text: str) -> None:
        notice = Outgoing(kind="notice", route=route.but(reply_to=None), text=text)
        if route.log:
            await self._staging.write("RPUSH", route.log, f"{now_ms()} {notice.dump()}")
        elif route.line:
            await self._staging.write("RPUSH", Key.OUTBOX + route.session_id, notice.dump())
            await self._staging.write("ZADD", Key.DELIVERIES + route.line, 0, route.session_id)

    async def release_leases(self) -> None:
        """Drop the leases and job ids of processes that are gone, so that the sweeper takes the work up."""
        staging = self._staging
        sessions = await staging.call("ZRANGE", Key.DUE, 0, -1)
        for session_id in sessions:
            await staging.call("ZADD", Key.DUE, 0, session_id)
        held = [Key.SESSION + session_id for session_id in sessions]
        for key in (*held, *staging.keys_under(Key.DELIVERY), *staging.keys_under(Key.TIMER)):
            await staging.drop_fields(key, "lease", "job")

    async def _requests(self, approval_ids: Iterable[str]) -> list[ApprovalRequest]:
        stored = [await self._staging.call("HGET", Key.APPROVAL + each, "request") for each in approval_ids]
        return list(map(ApprovalRequest.load, filter(None, stored)))
