"""Changes to `owners` and `allowed_users` in the audit trail."""

import asyncio

from loopline_core.store import access, open_store
from loopline_core.store.backup import staging
from tests.support.trails import facts_in


async def test_each_change_is_recorded_once_however_many_bots_start(make_settings):
    async def start_bots(**settings):
        async with open_store(make_settings(**settings)) as store:
            known = len(await facts_in(store))
            await asyncio.gather(*(access.record_listed(store) for _ in range(3)))
            assert await staging.is_empty(store), "a restore still takes a store that was never used"
            return {each["subject"]: each["status"] for each in (await facts_in(store))[known:]}, known

    first = {"owners": "slack:U1", "allowed_users": "slack:U1,slack:U2"}
    assert await start_bots(**first) == ({"slack:U1": "owner", "slack:U2": "allowed"}, 0)
    assert await start_bots(**first) == ({}, 2)
    changes, _ = await start_bots(owners="slack:U2", allowed_users="slack:*")
    assert changes == {"slack:U1": "removed", "slack:U2": "owner", "slack:*": "allowed"}
