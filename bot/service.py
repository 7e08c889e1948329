"""`loopline bot`: every configured channel, listening and delivering."""

import asyncio
from contextlib import AsyncExitStack
from typing import Any

import structlog

from bot.channel import Channel
from bot.delivery.courier import Courier
from bot.intake.intake import Intake
from bot.intake.invitation import code_line, invite
from bot.intake.pending import complete_forever
from bot.intake.strangers import offer_pairing
from bot.registry import bot_for
from loopline_core.plugins import chat_channels, enabled_plugins
from loopline_core.settings import Settings
from loopline_core.settings.fields import SettingsError
from loopline_core.store import Store, access, live, open_store, overview
from loopline_core.store.health import overfilling_on
from loopline_core.store.leases import renewing
from loopline_core.store.queue import sweep_forever
from loopline_core.tasks import in_background, together

log = structlog.get_logger()


def open_channels(store: Store) -> list[Channel[Any]]:
    return [
        channel
        for open_channel in bot_for(store.settings).channel_openers
        if (channel := open_channel(store))
    ]


async def serve(settings: Settings, stop: asyncio.Event) -> None:
    async with open_store(settings) as store:
        channels = open_channels(store)
        if not channels:
            raise SettingsError(f"No channel is set: {_ways_to_set_one(settings)}.")
        await access.record_listed(store)
        code = await offer_pairing(store) if chat_channels(settings) else None
        if code:
            print(code_line(code), flush=True)
        await serve_channels(Intake(store, channels), stop, unowned=bool(code))


def _ways_to_set_one(settings: Settings) -> str:
    names = [
        name for each in enabled_plugins(settings) if each.channel for name in each.channel.variables[:1]
    ]
    return f"give {' or '.join(names)}" if names else "`loopline plugins` shows which are switched off"


async def serve_channels(intake: Intake, stop: asyncio.Event, *, unowned: bool = False) -> None:
    store, channels = intake.store, intake.channels
    async with AsyncExitStack() as exits:
        await exits.enter_async_context(overfilling_on(stop, store))
        leases = await exits.enter_async_context(renewing(store))
        for open_observer in bot_for(store.settings).observer_openers:
            if observer := await exits.enter_async_context(open_observer(store.settings)):
                intake.observers.append(observer)
        for channel in channels:
            exits.push_async_callback(channel.close)
            await channel.start(intake)
            await exits.enter_async_context(live.events(store, channel.line, channel.show))
        await exits.enter_async_context(overview.serving(store, [channel.name for channel in channels]))
        # Bots sweep too, so that stock RQ workers are enough to run Loopline.
        await exits.enter_async_context(in_background(sweep_forever(store)))
        if unowned:
            await exits.enter_async_context(in_background(invite(store, channels)))
        await together(
            _listen_until(stop, intake),
            *(Courier(store, leases, channel, stop, intake.observers).serve() for channel in channels),
        )


async def _listen_until(stop: asyncio.Event, intake: Intake) -> None:
    loops = [intake.groups.follow(), *(channel.listen() for channel in intake.channels)]
    loops += [
        complete_forever(intake.store, each, intake.pending_arrived[each.name]) for each in intake.channels
    ]
    async with in_background(*loops):
        log.info("bot_ready", channels=[channel.name for channel in intake.channels])
        await stop.wait()
