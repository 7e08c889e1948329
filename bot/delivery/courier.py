"""The courier sends each session's outbox in order, and records every part before and after it goes."""

import asyncio
from collections.abc import Awaitable, Coroutine, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Generic

import structlog

from bot.channel import Channel, Part, Refused, Send, TryLater
from bot.delivery.dead_letters import DeadLetters
from bot.observers import Observer, observing_delivery
from bot.quotes import noting_sent
from loopline_core.approvals import Approval
from loopline_core.logs import Redactor
from loopline_core.outgoing import Outgoing
from loopline_core.records import new_id
from loopline_core.store import Store, StoreUnavailable, Write, approvals, outbox, retry_while_store_down
from loopline_core.store.blobs import release_blob
from loopline_core.store.keys import Key
from loopline_core.store.leases import Leases
from loopline_core.store.lookout import until_due
from loopline_core.store.outbox import Delivery
from loopline_core.tasks import Tasks

log = structlog.get_logger()

MAX_SESSIONS = 1024
MAX_SESSIONS_AT_ONCE = 64
MAX_CARD_UPDATES = 10


class _ShuttingDown(Exception):
    pass


class Courier(Generic[Part]):
    def __init__(
        self,
        store: Store,
        leases: Leases,
        channel: Channel[Part],
        stop: asyncio.Event,
        observers: Sequence[Observer] = (),
    ) -> None:
        self._store = store
        self._leases = leases
        self._channel = channel
        self._stop = stop
        self._observers = observers
        self._dead_letters = DeadLetters(store)
        self._redact = Redactor(store.settings)
        self._sessions = Tasks()
        self._pausing: set[asyncio.Timeout] = set()

    async def serve(self) -> None:
        """Deliver until told to stop. Sends in flight then finish, and the rest is left for other bots."""
        try:
            async with self._store.own_connection() as waiting:
                while not self._stop.is_set():
                    if not await self._take_more(waiting, wait=True):
                        await until_due(self._store, Key.DELIVERIES + self._channel.line, unless=self._stop)
                        await self._take_more(waiting, wait=False)
            for pause in self._pausing:
                pause.reschedule(0)
            await self._sessions.wait(self._store.settings.shutdown_grace)
        finally:
            await self._sessions.cancel()

    async def _take_more(self, waiting: Store, *, wait: bool) -> bool:
        limit = min(await self._sessions.free_slots(MAX_SESSIONS, self._stop), MAX_SESSIONS_AT_ONCE)
        taken: list[Delivery] = []
        if not self._stop.is_set():
            with suppress(StoreUnavailable):
                taken = await outbox.take_deliveries(
                    self._store, waiting, self._channel.line, limit, wait=wait
                )
        for delivery in taken:
            self._sessions.start(self._drain(delivery))
        return bool(taken)

    async def _drain(self, delivery: Delivery) -> None:
        setbacks, pauses = 0, self._channel.timings.resend_pauses
        with self._leases.holding(delivery.lease):
            try:
                while delivery.held:
                    place = (delivery.entry.id, delivery.sent)
                    try:
                        async with observing_delivery(self._observers, self._store, delivery.entry):
                            await self._deliver(delivery)
                        setbacks = 0
                    except TryLater as later:
                        if place != (delivery.entry.id, delivery.sent):
                            setbacks = 0
                        seconds = later.seconds or pauses[min(setbacks, len(pauses) - 1)]
                        log.info(
                            "delivery_postponed", entry=delivery.entry.id, seconds=seconds, cause=str(later)
                        )
                        setbacks += 1
                        await self._pause(asyncio.sleep(seconds))
                    except Refused as refusal:
                        await delivery.finish_entry(self._dead_letters.give_up(delivery.entry, refusal))
                        setbacks = 0
            except _ShuttingDown:
                await delivery.release()

    async def _deliver(self, delivery: Delivery) -> None:
        entry, approval = delivery.entry, None
        if not (entry.approval_id or entry.report):
            # These are always tried: in a channel for cards or alerts, nobody may write to show it is open.
            await self._dead_letters.refuse_if_closed(entry.route)
        if entry.kind == "notice":
            # A plugin's notice has passed no other filter.
            entry = entry.but(text=self._redact(entry.text))
        if approval_id := entry.approval_id:
            approval = await retry_while_store_down(lambda: approvals.load_counted(self._store, approval_id))
            approval = approval and approval.as_seen_in(entry.route)
        if (entry.kind == "card" and approval is None) or (
            entry.reminder and not (approval and approval.choices)
        ):
            return await delivery.finish_entry()
        if entry.kind == "card" and approval and approval.message_ref:
            return await self._update_card(delivery, approval)
        try:
            parts = await retry_while_store_down(lambda: self._channel.render(entry, approval))
        except (TryLater, Refused):
            raise
        except Exception as error:
            log.exception("render_failed", entry=entry.id)
            raise Refused(f"it could not be rendered ({type(error).__name__})") from error
        if delivery.sent >= len(parts):
            return await delivery.finish_entry(outbox.report(entry))
        if entry.replaces:
            return await self._edit(delivery, entry.replaces, parts[0])
        while delivery.held and delivery.entry.id == entry.id:
            await self._send_next(delivery, entry, parts, approval)

    async def _send_next(
        self, delivery: Delivery, entry: Outgoing, parts: Sequence[Part], approval: Approval | None
    ) -> None:
        index, unknown = delivery.sent, delivery.unknown
        send = Send(entry, index, resend=unknown > 0)
        message_ref = await self._find(send) if unknown else None
        writes: list[Write] = []
        if message_ref is None and unknown >= self._channel.max_unknown_outcomes:
            cause = f"part {index + 1} had an unknown outcome {unknown} times"
            if entry.kind == "card":
                # Buttons must not follow arguments that may never have arrived.
                raise Refused(cause)
            writes += self._dead_letters.record(entry, cause)
        elif message_ref is None:
            await self._pause(self._channel.pace(entry.route))
            if index == 0:
                await self._channel.make_way(entry)
            await delivery.progress(sent=index, unknown=unknown + 1)
            if not delivery.held:
                return None
            try:
                message_ref = await self._channel.send(send, parts[index])
            except TryLater:
                await delivery.progress(sent=index, unknown=unknown)
                raise
            except Refused:
                raise
            except Exception as error:
                raise TryLater(f"outcome unknown: {type(error).__name__}: {error}") from error
        if message_ref and self._channel.quotes_own_messages:
            card_of = approval.request.run_id if approval and entry.kind == "card" else None
            writes += noting_sent(self._store, self._channel.name, message_ref, entry, card_of)
        if index + 1 < len(parts):
            return await delivery.progress(sent=index + 1, unknown=0, writes=writes)
        if entry.kind == "card" and approval and message_ref:
            writes += approvals.set_message_ref(approval, message_ref)
        if entry.file and entry.file.blob_id and message_ref:
            writes.append(release_blob(entry.file.blob_id))
        if entry.report:
            thread = self._channel.thread_under(entry.route, message_ref) if message_ref else None
            writes += outbox.report(entry, message_ref, thread)
        await delivery.finish_entry(writes)

    async def _edit(self, delivery: Delivery, ref: str, part: Part) -> None:
        await self._pause(self._channel.pace(delivery.entry.route))
        try:
            editing = self._channel.edit(delivery.entry.route, ref, part)
            await self._overwrite(delivery, editing, outbox.report(delivery.entry, late=True))
        except TryLater:
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            if not isinstance(error, Refused) and delivery.unknown < MAX_CARD_UPDATES:
                await delivery.progress(sent=0, unknown=delivery.unknown + 1)
                raise TryLater(cause) from error
            # Most often someone has deleted the message, which is nothing to tell the chat.
            log.warning("edit_failed", entry=delivery.entry.id, cause=cause)
        await delivery.finish_entry()

    async def _find(self, send: Send) -> str | None:
        try:
            return await self._channel.find(send)
        except TryLater:
            raise
        except Exception as error:
            log.warning("lookup_failed", entry=send.entry.id, cause=f"{type(error).__name__}: {error}")
            return None

    async def _update_card(self, delivery: Delivery, approval: Approval) -> None:
        await self._pause(self._channel.pace(delivery.entry.route))
        try:
            updating = self._channel.update_card(approval)
            await self._overwrite(delivery, updating, [approvals.redraw(approval.request.id)])
        except (TryLater, Refused):
            raise
        except Exception as error:
            await delivery.progress(sent=0, unknown=delivery.unknown + 1)
            failure = Refused if delivery.unknown >= MAX_CARD_UPDATES else TryLater
            raise failure(f"the card could not be updated: {type(error).__name__}: {error}") from error
        await delivery.finish_entry()

    async def _overwrite(self, delivery: Delivery, request: Awaitable[None], repair: list[Write]) -> None:
        """A bot that was frozen can write old words over those that another bot has written since."""
        # A request that failed may have been carried out too.
        [failure] = await asyncio.gather(request, return_exceptions=True)
        if repair and not await delivery.is_still_held():
            await retry_while_store_down(partial(self._store.apply, repair, once=new_id()))
        if failure:
            raise failure

    async def _pause(self, waiting: Coroutine[Any, Any, None]) -> None:
        """Wait, unless the bot shuts down meanwhile."""
        if self._stop.is_set():
            waiting.close()
            raise _ShuttingDown
        try:
            async with asyncio.timeout(None) as pause:
                self._pausing.add(pause)
                await waiting
        except TimeoutError:
            raise _ShuttingDown from None
        except StoreUnavailable as error:
            raise TryLater(str(error)) from error
        finally:
            self._pausing.discard(pause)
