"""Publish and subscribe: news that may be lost."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import structlog
from redis import exceptions

from loopline_core.events import LiveEvent
from loopline_core.store.client import Store
from loopline_core.store.keys import Key
from loopline_core.tasks import in_background

log = structlog.get_logger()

QUIET_SECONDS = 30


def publish(store: Store, event: LiveEvent) -> None:
    store.send(("PUBLISH", _channel(store, event.route.topic), event.dump()))


@asynccontextmanager
async def events(store: Store, pattern: str, on_event: Callable[[LiveEvent], None]) -> AsyncIterator[None]:
    """Hear the live events of the topics that match a glob, from the moment that this is entered."""
    async with subscription(store, _channel(store, pattern), lambda data: on_event(LiveEvent.load(data))):
        yield


@asynccontextmanager
async def cancellations(store: Store, on_cancel: Callable[[str, str], None]) -> AsyncIterator[None]:
    """Hear each cancelled run's id and outcome."""
    async with subscription(store, Key.CANCELLED, lambda data: on_cancel(*data.split())):
        yield


def _channel(store: Store, topic: str) -> str:
    # A server's channels span its databases, which may belong to different bots.
    return f"{Key.EVENTS}{store.database}:{topic}"


@asynccontextmanager
async def subscription(store: Store, pattern: str, on_data: Callable[[str], None]) -> AsyncIterator[None]:
    tried = asyncio.Event()
    async with in_background(_listen(store, pattern, on_data, tried)):
        await tried.wait()
        yield


async def _listen(store: Store, pattern: str, on_data: Callable[[str], None], tried: asyncio.Event) -> None:
    while True:
        connection = store.connect()
        try:
            await connection.send_command("PSUBSCRIBE", pattern)
            while True:
                # A connection that died without a word would otherwise be listened to for ever.
                async with asyncio.timeout(QUIET_SECONDS):
                    kind, *_, data = await connection.read_response()
                tried.set()
                if kind == "pmessage":
                    _deliver(on_data, data)
        except TimeoutError:
            continue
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
