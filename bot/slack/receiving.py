"""Events, slash commands and presses, as calls to intake. Slack is acknowledged when these return."""

import asyncio
import re
import time
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from bot import commands
from bot.channel import OutcomeUnknown, Refused, TryLater
from bot.intake import Intake, Receipt
from bot.slack.api import Api, Json
from bot.slack.blocks import escape
from bot.slack.cards import BUTTONS
from bot.slack.commands import PERSON, as_typed_in, normalised
from bot.slack.files import attachment_of
from bot.slack.people import LOOKUP_SECONDS, People
from bot.slack.reading import attached_to, from_markup
from bot.slack.threads import Threads
from bot.wording import command_named
from loopline_core.approvals import Press
from loopline_core.messages import Route, RuntimeMessage, Sender
from loopline_core.store import Write, closed_chats, runs
from loopline_core.store.channel_state import ChannelState
from loopline_core.tasks import Tasks

T = TypeVar("T")

NEW_INPUT = (None, "file_share", "thread_broadcast", "me_message")
# In a channel, these are answered to the caller alone.
PERSONAL = ("help", "start", "status", "allow", "revoke")
NO_CONVERSATION = "You have no conversation with me in this channel yet. Mention me to start one."
NOT_MY_CHAT = "I am not part of this chat. Use the command in a direct message with me, or in a channel."
STRANGER = "I am not open to you yet. Your id is {id}, and an owner can let you in with /allow {id}"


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


class Receiving:
    def __init__(
        self, intake: Intake, api: Api, people: People, threads: Threads, state: ChannelState
    ) -> None:
        self._intake = intake
        self._api = api
        self._people = people
        self._threads = threads
        self._state = state
        self._mention = re.compile(rf"<@{api.me.user_id}(?:\|[^>]*)?>")
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.whispers = Tasks()

    async def message(self, event: Json) -> None:
        """A mention may come both as `app_mention` and as `message`: the chat and `ts` make them one."""
        user, chat, ts = event.get("user"), event["channel"], event["ts"]
        markup, private = event.get("text") or "", event.get("channel_type") == "im" or chat.startswith("D")
        if (
            not user
            or user in (self._api.me.user_id, "USLACKBOT")
            or event.get("bot_id")
            or event.get("edited")
        ):
            return
        if event.get("subtype") not in NEW_INPUT:
            return
        if not (private or event["type"] == "app_mention" or self._mention.search(markup)):
            return
        thread = event.get("thread_ts") or (None if private else ts)
        route = route_to(chat, thread, private=private, reply_to=ts)
        text = normalised(from_markup(self._without_address(markup)))
        files = tuple(map(attachment_of, event.get("files") or ()))
        async with self._turn(user):
            needs_thread = await self._threads.is_owed(route)
            writes = [] if private else [self._state.setting(f"latest:{chat}:{user}", thread or ts)]
            if thread == ts:
                writes.append(self._threads.marking_read(route, ts))
            pending = bool(files or needs_thread or PERSON.search(text))
            fields = {"attachments": files, "context": attached_to(event), "pending": pending}
            await self._hand_over(user, route, text, f"{chat}:{ts}", writes, **fields)

    async def slash_command(self, body: Json) -> str:
        """Returns what the caller alone is told."""
        user, chat, argument = (
            body["user_id"],
            body["channel_id"],
            from_markup(body.get("text") or "").strip(),
        )
        line = f"/reset {argument}" if body["command"] == "/reset" else f"/{argument.lstrip('/!') or 'help'}"
        text, route = normalised(line.strip()), route_to(chat, None, private=chat.startswith("D"))
        name = text[1:].split()[0]
        command = command_named(name)
        async with self._turn(user):
            if command is None:
                answer = f"There is no command {name[:50]}. /help lists them."
            elif route.private and not await self._is_my_chat(chat):
                answer = NOT_MY_CHAT
            else:
                return await self._run_command(
                    user, route, command.name, text, f"command:{body['trigger_id']}"
                )
        return self._whisper_text(route, answer)

    async def press(self, body: Json) -> None:
        action, user, chat = body["actions"][0], body["user"]["id"], body["channel"]["id"]
        thread = (body.get("message") or {}).get("thread_ts")
        route = route_to(chat, thread, private=chat.startswith("D"))
        async with self._turn(user):
            if action.get("action_id") == "stop":
                answer = await self._stop_button(user, route, action)
            elif action.get("action_id") in BUTTONS:
                sender = await self._sender(user)
                press = Press(
                    approval_id=action["value"], choice=action["action_id"], sender=sender, chat=chat
                )
                result = await self._heard_from(route, self._intake.press(press))
                answer = "" if result.verdict == "recorded" else result.text
            else:
                return
        if answer:
            self.whispers.start(self._whisper(user, route, answer))

    async def stopped(self, event: Json) -> None:
        """Slack's own stop button."""
        user, chat = event["user"], event["channel"]
        route = route_to(chat, event.get("thread_ts"), private=chat.startswith("D"))
        async with self._turn(user):
            await self._hand_over(user, route, "/stop", f"stop:{chat}:{event['event_ts']}")

    async def _stop_button(self, user: str, route: Route, action: Json) -> str:
        run = await runs.load_run(self._intake.store, action["value"])
        if run is None or run.status == "done" or run.request.route.chat != route.chat:
            return "That has already finished."
        await self._hand_over(user, run.request.route, "/stop", f"stop:{route.chat}:{action['action_ts']}")
        return ""

    async def _run_command(self, user: str, here: Route, name: str, text: str, key: str) -> str:
        thread = None if here.private else await self._state.get(f"latest:{here.chat}:{user}")
        if not (here.private or thread) and name in ("reset", "stop"):
            return NO_CONVERSATION
        route = route_to(here.chat, thread, private=here.private)
        if not here.private and name in PERSONAL:
            route = route.but(line=None)
        receipt = await self._hand_over(user, route, text, key)
        if receipt.verdict == "stranger":
            return self._whisper_text(here, STRANGER.format(id=f"slack:{user}"))
        answer = self._whisper_text(here, receipt.text)
        if thread and (route.line or name == "status"):
            address = f"{self._api.me.url}archives/{here.chat}/p{thread.replace('.', '')}"
            return (
                f"In <{address}|your latest thread in this channel>: {answer or 'the answer follows there.'}"
            )
        return "" if route.line else answer

    async def _hand_over(
        self, user: str, route: Route, text: str, key: str, writes: Sequence[Write] = (), **fields: Any
    ) -> Receipt:
        store, sender = self._intake.store, await self._sender(user)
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
        found = commands.find(text) if route.thread else None
        if not (found and found[0].name == "reset"):
            return await self._heard_from(route, self._intake.receive(message, writes))
        # What was reset must not come back as the thread's context.
        before = await runs.current_conversation(store, route.session_id)
        receipt = await self._heard_from(route, self._intake.receive(message, writes))
        if await runs.current_conversation(store, route.session_id) != before:
            await self._threads.mark_read(route, route.reply_to or f"{time.time():.6f}")
        return receipt

    async def _heard_from(self, route: Route, storing: Awaitable[T]) -> T:
        return await closed_chats.reopening(self._intake.store, route.channel, route.chat, storing)

    async def _sender(self, user: str) -> Sender:
        if person := await self._people.look_up(user):
            return person
        guest = Sender(id=f"slack:{user}", guest=True)
        if await self._intake.admit(guest):
            return guest
        raise TryLater("Slack cannot say just now whether this person is a member")

    async def _is_my_chat(self, chat: str) -> bool:
        """A slash command also works in a direct message between two people, where the bot cannot post."""
        try:
            await asyncio.wait_for(
                self._api.call("conversations.history", channel=chat, limit=1), LOOKUP_SECONDS / 2
            )
        except Refused as refusal:
            return getattr(refusal, "code", "") != "channel_not_found"
        except (TryLater, OutcomeUnknown, TimeoutError):
            pass
        return True

    async def _whisper(self, user: str, route: Route, answer: str) -> None:
        text = self._whisper_text(route, answer)
        with suppress(TryLater, Refused, OutcomeUnknown):
            await self._api.call(
                "chat.postEphemeral", channel=route.chat, user=user, thread_ts=route.thread, text=text
            )

    def _whisper_text(self, route: Route, answer: str) -> str:
        return escape(as_typed_in(route, answer, self._api.me.name))

    def _without_address(self, markup: str) -> str:
        """Drop a mention of the bot at either end. Elsewhere it is part of the sentence."""
        text = re.sub(rf"^\s*{self._mention.pattern}[,:]?|{self._mention.pattern}\s*$", "", markup)
        return self._mention.sub(lambda _: f"@{self._api.me.name}", text).strip()

    def _turn(self, user: str) -> asyncio.Lock:
        """Bolt runs listeners side by side, and a slow lookup must not let a later message overtake."""
        return self._turns.setdefault(user, asyncio.Lock())
