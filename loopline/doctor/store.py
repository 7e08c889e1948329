"""The store: whether it answers, takes writes, and keeps them."""

import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from functools import partial

from redis.exceptions import ResponseError

from loopline_core.findings import Check, Finding, fail, ok, warn
from loopline_core.programs import has_store_server
from loopline_core.settings import Settings
from loopline_core.store import Store, StoreUnavailable, growth, health
from loopline_core.store.connection.connecting import Server, explain
from loopline_core.store.connection.embedded import is_running, running_store, store_folder
from worker.services.threads import in_own_thread


def checks(settings: Settings) -> Iterator[Check]:
    yield Check("store", partial(_examine, settings), seconds=90)


@asynccontextmanager
async def existing_store(settings: Settings) -> AsyncIterator[Store | None]:
    """None where the embedded store would have to be created or installed. A stopped one is started."""
    can_be_read = (
        settings.redis_url
        or is_running(settings)
        or (store_folder(settings).exists() and await in_own_thread(has_store_server))
    )
    if not can_be_read:
        yield None
        return
    store = Store(settings, Server(settings, wait_for_replicas=False))
    async with running_store(settings):
        try:
            yield store
        finally:
            await store.close()


async def _examine(settings: Settings) -> AsyncIterator[Finding]:
    async with existing_store(settings) as store:
        if store is None:
            yield await in_own_thread(partial(_check_before_first_start, settings))
            return
        try:
            await store.check()
        except (StoreUnavailable, ResponseError) as error:
            embedded = f"The store cannot be used ({error}): see {store_folder(settings) / 'server.log'}."
            yield fail(explain(settings, error) if settings.redis_url else embedded)
            return
        if problem := await health.write_problem(store):
            yield fail(problem)
        else:
            yield await _takes_writes(store)
            memory = await growth.outlook(store)
            yield (warn if memory.is_short else ok)(f"Memory: {memory.text}")
        risks = await health.durability_warnings(store)
        for risk in risks:
            yield warn(risk)
        if not risks:
            yield ok("It syncs every write to disk and evicts nothing.")


async def _takes_writes(store: Store) -> Finding:
    facts = await health.server_facts(store)
    valkey, settings = facts.get("valkey_version"), store.settings
    server = f"Valkey {valkey}" if valkey else f"Redis {facts.get('redis_version', '')}"
    place = "at REDIS_URL" if settings.redis_url else f"in {store_folder(settings)}"
    return ok(f"{server} {place} takes writes.")


def _check_before_first_start(settings: Settings) -> Finding:
    folder = store_folder(settings)
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        return fail(f"{folder} cannot be created: set LOOPLINE_HOME to a folder of your own.")
    if not has_store_server():
        return warn(
            "No store server is installed, so the next start fetches Valkey from conda-forge. "
            "With no network, put redis-server or valkey-server on PATH, or set REDIS_URL."
        )
    return ok(f"The embedded store will be created in {folder}.")
