"""Handing Slack's events to intake. Slack is acknowledged when these calls return."""

import asyncio
import re
import time
from collections.abc import Awaitable, Sequence
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from bot.channel import TryLater
from bot.intake.intake import Intake, Receipt
from bot.registry import bot_for
from bot.slack.api import Api
from bot.slack.blocks import Json
from bot.slack.commands import CommandForms
from bot.slack.downloads import attachments_in
from bot.slack.people import People
from bot.slack.reading import PERSON, beside_the_text, everything_in, from_markup, sources_beside
from bot.slack.threads import Threads
from loopline_core import marks
from loopline_core.messages import AppPost, Route, RuntimeMessage, Sender
from loopline_core.store import Write, closed_chats, runs
from loopline_core.store.channel_state import ChannelState

T = TypeVar("T")

NEW_INPUT = (None, "file_share", "thread_broadcast", "me_message")
SLACK_ITSELF = ("USLACK", "USLACKBOT")


def route_to(chat: str, thread: str | None, *, private: bool, reply_to: str | None = None) -> Route:
    session_id = f"slack:{chat}:{thread}" if thread else f"slack:{chat}"
    return Route(
        channel="slack",
        session_id=session_id,
        line="slack",
        chat=chat,
        thread=thread,
        reply_to=reply_to,
        private=private,
    )


def order_of(ts: str) -> tuple[int, int]:
    seconds, _, fraction = ts.partition(".")
    return int(seconds), int(fraction.ljust(6, "0"))


class Handover:
    def __init__(
        self, api: Api, intake: Intake, people: People, threads: Threads, forms: CommandForms
    ) -> None:
        self._api = api
        self._state = ChannelState(intake.store, "slack")
        self._mention = re.compile(rf"<@{api.me.user_id}(?:\|[^>]*)?>")
        self.forms = forms
        self.intake = intake
        self._people = people
        self._threads = threads
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def on_message(self, event: Json) -> None:
        """A mention may come both as `app_mention` and as `message`: the chat and `ts` make them one."""
        user, chat, ts = event.get("user"), event["channel"], event["ts"]
        markup, private = event.get("text") or "", event.get("channel_type") == "im" or chat.startswith("D")
        if not private:
            await self._pass_on_app_post(event)
        if not user or user in (self._api.me.user_id, *SLACK_ITSELF):
            return
        if event.get("subtype") not in NEW_INPUT or event.get("edited"):
            return
        if not (private or event["type"] == "app_mention" or self._mention.search(markup)):
            return
        thread = event.get("thread_ts") or (None if private else ts)
        route = route_to(chat, thread, private=private, reply_to=ts)
        text = self.forms.normalised(from_markup(self._without_address(markup)))
        async with self.turn(user):
            # What a person posts through an app carries that app's bot id.
            if event.get("bot_id") and not await self._people.is_person(user):
                return
            # A mention's event may leave out its files. In a thread, reading the thread finds them.
            if event["type"] == "app_mention" and thread == ts and "files" not in event:
                event = await self._as_posted(chat, ts) | event
            files, context = tuple(attachments_in(event)), beside_the_text(event)
            needs_thread = await self._threads.has_unread(route)
            writes = [] if private else [self._state.setting(f"latest:{chat}:{user}", thread or ts)]
            if thread == ts:
                writes.append(self._threads.marking_read(route, ts))
            pending = bool(files or needs_thread or PERSON.search(text + context))
            fields = {"attachments": files, "context": context, "pending": pending, "order": order_of(ts)}
            fields["outside"] = marks.merged(sources_beside(event))
            await self.message(user, route, text, f"{chat}:{ts}", writes, **fields)

    async def _pass_on_app_post(self, event: Json) -> None:
        is_edit = event.get("subtype") == "message_changed"
        post, chat = event.get("message") or {} if is_edit else event, event["channel"]
        if not post.get("bot_id") or self._api.is_mine(post):
            return
        text, ts = everything_in(post), post["ts"]
        # Slack also reports a change when a message gets a reply or a link's preview.
        if is_edit and (not post.get("edited") or text == everything_in(event.get("previous_message") or {})):
            return
        profile, thread = post.get("bot_profile") or {}, post.get("thread_ts") or ts
        names = (profile.get("name") or post.get("username"), post["bot_id"], post.get("app_id"))
        heard = AppPost(
            id=f"{chat}:{event['ts']}",
            app=tuple(filter(None, (*names, profile.get("app_id"), post.get("user")))),
            text=text,
            thread=route_to(chat, thread, private=False),
            opens_thread=thread == ts and not is_edit,
            fields=post,
        )
        for listen in bot_for(self.intake.settings).app_listeners:
            await listen(self.intake.store, heard)

    async def on_stop(self, event: Json) -> None:
        """Slack's own stop button."""
        user, chat, ts = event["user"], event["channel"], event["event_ts"]
        route = route_to(chat, event.get("thread_ts"), private=chat.startswith("D"))
        async with self.turn(user):
            await self.message(user, route, "/stop", f"stop:{chat}:{ts}", order=order_of(ts))

    def turn(self, user: str) -> asyncio.Lock:
        """Bolt runs listeners side by side, and a slow lookup must not let a later message overtake."""
        return self._turns.setdefault(user, asyncio.Lock())

    async def message(
        self, user: str, route: Route, text: str, key: str, writes: Sequence[Write] = (), **fields: Any
    ) -> Receipt:
        store, sender = self.intake.store, await self.sender(user)
        message = RuntimeMessage(
            channel="slack",
            session_id=route.session_id,
            user_scope_id=sender.id if route.private else f"slack:{route.chat}",
            sender=sender,
            text=text,
            route=route,
            dedup_key=f"slack:{key}",
            **fields,
        )
        found = self.intake.commands.find(text) if route.thread else None
        if not (found and found[0].name == "reset"):
            return await self.heard_from(route, user, self.intake.receive(message, writes))
        # What was reset must not come back as the thread's context.
        before = await runs.current_conversation(store, route.session_id)
        receipt = await self.heard_from(route, user, self.intake.receive(message, writes))
        if await runs.current_conversation(store, route.session_id) != before:
            await self._threads.mark_read(route, route.reply_to or f"{time.time():.6f}")
        return receipt

    async def heard_from(self, route: Route, user: str, storing: Awaitable[T]) -> T:
        if route.private:
            # A copy of a card for this chat is addressed to its person.
            storing = closed_chats.reopening(self.intake.store, route.channel, user, storing)
        return await closed_chats.reopening(self.intake.store, route.channel, route.chat, storing)

    async def sender(self, user: str) -> Sender:
        if person := await self._people.look_up(user):
            return person
        guest = Sender(id=f"slack:{user}", guest=True)
        if await self.intake.admit(guest):
            return guest
        raise TryLater("Slack cannot say just now whether this person is a member")

    async def _as_posted(self, chat: str, ts: str) -> Json:
        """Empty if Slack does not answer at once: the event must still be acknowledged in three seconds."""
        seconds, wanted = self._api.timings.person_lookup / 2, {"latest": ts, "inclusive": True, "limit": 1}
        page = await self._api.try_call("conversations.history", seconds, channel=chat, **wanted)
        return next((each for each in page["messages"] if each.get("ts") == ts), {}) if page else {}

    def _without_address(self, markup: str) -> str:
        """Drop a mention of the bot at either end. Elsewhere it is part of the sentence."""
        text = re.sub(rf"^\s*{self._mention.pattern}[,:]?|{self._mention.pattern}\s*$", "", markup)
        return self._mention.sub(lambda _: f"@{self._api.me.name}", text).strip()
