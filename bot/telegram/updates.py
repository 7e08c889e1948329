"""Handing updates to intake. When `take` returns, they are stored and may be acknowledged."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from itertools import zip_longest
from typing import Any

import structlog
from pydantic import ValidationError

from bot.intake.intake import Intake, Receipt
from bot.intake.strangers import introduction
from bot.quotes import Sources
from bot.telegram.bursts import burst_of, more_may_follow
from bot.telegram.cards import pressed
from bot.telegram.copies import duplicate, follow_upgrade, send_missed
from bot.telegram.decisions import Decisions
from bot.telegram.groups import album_files, home_of, record_upgrade
from bot.telegram.incoming import Content, Reader, route_of, route_to, sender_of
from bot.telegram.preview_target import draft_id
from bot.telegram.sending import Sending, message_ref
from bot.telegram.sources import add_sources
from bot.telegram.wire import NAME, CallbackQuery, Message, StoppedDraft, Update, User
from loopline_core.approvals import Action, Approval
from loopline_core.messages import Attachment, Route, RuntimeMessage
from loopline_core.store import StoreUnavailable, closed_chats, inbox, outbox, runs
from loopline_core.store.channel_state import ChannelState
from loopline_core.tasks import Tasks

log = structlog.get_logger()

ANONYMOUS = "I cannot tell who you are while you write as a group or a channel. Write as yourself."
CANNOT_READ = "I cannot read that kind of message. Send it as text, a photo, a voice note or a file."
DEAD_BUTTON = "This button no longer works."
NOT_TAKEN = "Something went wrong as I took that message in, so I did not act on it. Please send it again."
ENVELOPE = ("message_id", "date", "chat", "from", "sender_chat", "message_thread_id", "is_topic_message")

Redraw = Callable[[Approval], Coroutine[Any, Any, None]]


class Updates:
    def __init__(
        self, intake: Intake, me: User, state: ChannelState, sending: Sending, redraw: Redraw
    ) -> None:
        self._intake = intake
        self._store = intake.store
        self._reader = Reader(me, intake.commands)
        self._state = state
        self._sending = sending
        self._redraw = redraw
        self._decisions = Decisions(intake, self._reader, state)
        self._answers = Tasks()

    async def take(self, batch: Iterable[object]) -> None:
        """Chats side by side, and each in its order. After `StoreUnavailable`, offer all of them again."""
        chats: defaultdict[int | None, list[Update]] = defaultdict(list)
        for raw in batch:
            if update := _parsed(raw):
                chats[update.chat_id].append(update)
        for failure in await asyncio.gather(*map(self._in_order, chats.values()), return_exceptions=True):
            if failure:
                raise failure

    async def close(self) -> None:
        await self._answers.cancel()

    async def _in_order(self, updates: list[Update]) -> None:
        for update, following in zip_longest(updates, [each.message for each in updates[1:]]):
            # Ids start anywhere after an idle week, so each is remembered and none is compared.
            key = f"{NAME}:{self._reader.me.id}:{update.update_id}"
            try:
                if update.message:
                    await self._message(update.message, key, following)
                elif update.callback_query:
                    await self._press(update.callback_query, key)
                elif update.stopped_message_generation:
                    await self._stop(update.stopped_message_generation, key)
            except StoreUnavailable:
                raise
            except Exception:
                # Offered again, it would fail again and hold up every chat.
                log.exception("update_failed", dedup_key=key)
                if (message := update.message) and self._reader.is_for_us(message.but(rich_message=None)):
                    await self._tell(message, NOT_TAKEN, key)

    async def _message(self, message: Message, key: str, following: Message | None) -> None:
        chat, user = message.chat, message.sender
        if message.migrate_to_chat_id or message.migrate_from_chat_id:
            old_id, new_id = message.migrate_from_chat_id or chat.id, message.migrate_to_chat_id or chat.id
            await record_upgrade(self._state, old_id, new_id)
            return await follow_upgrade(self._store, old_id)
        content = self._reader.content(message)
        if content is None and message.is_service:
            return None
        for_us = self._reader.is_for_us(message)
        if message.sender_chat and for_us:
            # Every anonymous admin has the same stand-in for a sender, so it proves nothing.
            return await self._tell(message, ANONYMOUS, f"{NAME}:anonymous:{chat.id}")
        if user is None or user.is_bot or message.sender_chat:
            return None
        if for_us and await self._decisions.take(message, user, key):
            return None
        burst = await burst_of(self._state, message, user.id, for_us=for_us)
        held_back: tuple[Attachment, ...] | None = () if burst.for_us else None
        if message.media_group_id and chat.type != "private":
            held_back = await album_files(self._state, message, burst.for_us)
        if held_back is None:
            return None
        if content is None and await self._intake.admit(sender_of(user)):
            return await self._tell(message, CANNOT_READ, key)
        text, context, files, _ = content or Content("")
        text = "\n".join([*burst.earlier, text])
        if burst.is_rest and self._intake.commands.find(text):
            text, context = "", f"The rest of the message:\n{text}"
        is_comment = bool(following and following.forward_origin and following.sender == user)
        in_burst = is_comment or burst.is_rest or more_may_follow(message)
        home = await home_of(self._state, chat)
        route, whole = route_of(message, home), Content(text, context, held_back + files, in_burst)
        sources = Sources(self._store, NAME, route.session_id)
        await add_sources(sources, message, self._reader.me)
        # Ids alone would not do: they start again when a group is upgraded.
        order = (message.date, message.message_id) if message.date else None
        receipt = await self._receive(user, home, route, whole, key, order=order, **sources.fields(text))
        if receipt.verdict == "command" and chat.type == "private" and text.startswith("/start"):
            await send_missed(self._store, sender_of(user).id)

    async def _receive(
        self, user: User, home: int, route: Route, content: Content, key: str, **fields: Any
    ) -> Receipt:
        receiving = self._intake.receive(
            RuntimeMessage(
                channel=NAME,
                session_id=route.session_id,
                user_scope_id=f"{NAME}:{user.id if route.private else home}",
                sender=sender_of(user),
                text=content.text,
                context=content.context,
                attachments=content.attachments,
                pending=bool(content.attachments) or content.in_burst,
                in_burst=content.in_burst,
                route=route,
                dedup_key=key,
                **fields,
            )
        )
        return await closed_chats.reopening(self._store, NAME, route.chat, receiving)

    async def _tell(self, message: Message, text: str, once: str) -> None:
        route = route_of(message, await home_of(self._state, message.chat))
        await inbox.answer(self._store, once, outbox.notice(route, text))

    async def _press(self, query: CallbackQuery, key: str) -> None:
        message = query.message
        if message and (button := pressed(query.data)):
            await self._decide(query, message, *button, key)
        elif message and message.date != 0 and self._intake.commands.find(query.data):
            home = await home_of(self._state, message.chat)
            route = route_of(message, home)
            receipt = await self._receive(query.sender, home, route, Content(query.data), key)
            told = introduction(sender_of(query.sender).id) if receipt.verdict == "stranger" else ""
            self._answers.start(self._sending.answer_press(query.id, told, alert=bool(told)))
        else:
            self._answers.start(self._sending.answer_press(query.id, DEAD_BUTTON, alert=True))

    async def _decide(self, query: CallbackQuery, card: Message, action: Action, id: str, key: str) -> None:
        pressing = self._decisions.press(card, query.sender, action, id, key)
        result = await closed_chats.reopening(self._store, NAME, str(card.chat.id), pressing)
        self._answers.start(
            self._sending.answer_press(query.id, result.text, alert=result.verdict != "recorded")
        )
        if result.approval:
            ref, home = message_ref(card.chat.id, card.message_id), await home_of(self._state, card.chat)
            if view := duplicate(result.approval, card, ref, home):
                self._answers.start(self._redraw(view))

    async def _stop(self, stopped: StoppedDraft, key: str) -> None:
        """A draft's stop button is /stop, unless its run is over. Drafts are in private chats alone."""
        chat = stopped.chat
        route = route_to(chat, chat.id, stopped.message_thread_id)
        open_runs = await runs.open_runs(self._store, route.session_id)
        if route.private and any(draft_id(run.id) == stopped.draft_id for run in open_runs):
            await self._receive(User(id=chat.id), chat.id, route, Content("/stop"), key)


def _parsed(raw: Any) -> Update | None:
    """A message that cannot be parsed keeps its envelope, so that its sender can be told."""
    try:
        return Update.model_validate(raw)
    except ValidationError as error:
        log.warning("update_unreadable", fields=[each["loc"] for each in error.errors()])
    with suppress(ValidationError, LookupError, TypeError):
        bare = {name: raw["message"][name] for name in ENVELOPE if name in raw["message"]}
        return Update.model_validate({"update_id": raw["update_id"], "message": bare})
    return None
