"""Publish and subscribe: messages that may be lost."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

import structlog
from redis import exceptions

from loopline_core.events import LiveEvent
from loopline_core.store.client import Store
from loopline_core.store.keys import Key
from loopline_core.tasks import in_background

log = structlog.get_logger()

QUIET_SECONDS = 30
WORKERS = "workers"

Subscription = AbstractAsyncContextManager[None]


def publish(store: Store, event: LiveEvent) -> None:
    store.send(("PUBLISH", channel(store, Key.EVENTS, event.route.topic), event.dump()))


def events(store: Store, pattern: str, on_event: Callable[[LiveEvent], None]) -> Subscription:
    """Receive the live events of the topics that match a glob."""
    topics = channel(store, Key.EVENTS, pattern)
    return subscription(store, [topics], lambda data: on_event(LiveEvent.load(data)))


def cancellations(store: Store, on_cancel: Callable[[str, str], None]) -> Subscription:
    """Receive each cancelled run's id and outcome. This also shows that the database has a worker."""
    patterns = [Key.CANCELLED, channel(store, Key.PRESENT, WORKERS)]
    return subscription(store, patterns, lambda data: on_cancel(*data.split()))


def channel(store: Store, prefix: str, name: str) -> str:
    # A server's channels span its databases, which may belong to different bots.
    return f"{prefix}{store.database}:{name}"


@asynccontextmanager
async def subscription(
    store: Store, patterns: list[str], on_data: Callable[[str], None]
) -> AsyncIterator[None]:
    tried = asyncio.Event()
    async with in_background(_listen(store, patterns, on_data, tried)):
        await tried.wait()
        yield


async def _listen(
    store: Store, patterns: list[str], on_data: Callable[[str], None], tried: asyncio.Event
) -> None:
    while True:
        connection = store.connect()
        try:
            await connection.send_command("PSUBSCRIBE", *patterns)
            while True:
                # Reconnect when it is quiet, because a dead connection may raise no error.
                async with asyncio.timeout(QUIET_SECONDS):
                    kind, *_, data = await connection.read_response()
                tried.set()
                if kind == "pmessage":
                    _deliver(on_data, data)
        except TimeoutError:
            tried.set()
        except exceptions.NoPermissionError:
            # An ACL must list a pattern word for word, so `&loopline:*` covers none of ours.
            log.warning("subscription_refused", patterns=patterns, advice="add &* to the Redis user's ACL")
            tried.set()
            await asyncio.sleep(QUIET_SECONDS)
        except (exceptions.RedisError, OSError):
            tried.set()
            await asyncio.sleep(0.2)
        finally:
            await connection.disconnect(nowait=True)


def _deliver(on_data: Callable[[str], None], data: str) -> None:
    try:
        on_data(data)
    except Exception:
        log.exception("live_event_failed")
