"""Slash commands and button presses. The caller alone sees the answer, which needs no bot in the chat."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

import aiohttp

from bot.channel import ChatClosed, MaybeSent, Refused, TryLater
from bot.intake.strangers import introduction
from bot.slack.api import Api
from bot.slack.blocks import Json, Post, escape, sections
from bot.slack.cards import COMMAND_ACTION, with_buttons
from bot.slack.handover import Handover, order_of, route_to
from bot.slack.modals import TITLES, Modals
from bot.slack.reading import from_markup
from bot.slack.whispers import Whispers
from bot.texts import CHOICE_LABELS
from loopline_core.approvals import Press
from loopline_core.messages import Route
from loopline_core.outgoing import Button
from loopline_core.store import runs
from loopline_core.store.channel_state import ChannelState

# These answer the caller alone, but about one thread, so the answer links to it.
ABOUT_A_THREAD = ("status", "model")
NO_CONVERSATION = "You have no conversation with me in this channel yet. Mention me to start one."
NOT_MY_CHAT = "I am not part of this chat. Use the command in a direct message with me, or invite me here."


class Interactions:
    def __init__(self, api: Api, handover: Handover, state: ChannelState, whispers: Whispers) -> None:
        self._api = api
        self._handover = handover
        self._state = state
        self.whispers = whispers
        self.modals = Modals(api, handover, whispers)

    async def on_slash_command(self, body: Json) -> Json:
        user, argument = body["user_id"], from_markup(body.get("text") or "").strip()
        line = f"/reset {argument}" if body["command"] == "/reset" else f"/{argument.lstrip('/! ') or 'help'}"
        async with self._handover.turn(user):
            return await self._run(user, body["channel_id"], line.strip(), f"command:{body['trigger_id']}")

    async def on_press(self, body: Json) -> None:
        if not (body.get("actions") and body.get("channel")):
            return
        action, user, chat = body["actions"][0], body["user"]["id"], body["channel"]["id"]
        action_id, thread = action.get("action_id", ""), (body.get("message") or {}).get("thread_ts")
        is_command = self._handover.intake.commands.find(action.get("value", ""))
        route = route_to(chat, thread, private=chat.startswith("D"))
        if action_id in TITLES:
            self.whispers.start(self.modals.open(user, route, action, body["trigger_id"]))
            return
        answer = ""
        async with self._handover.turn(user):
            if action_id == "stop":
                answer = await self._stop(user, route, action)
            elif action_id in CHOICE_LABELS:
                await self._decide(user, route, action)
            elif action_id.startswith(COMMAND_ACTION) and is_command:
                answer = await self._command(user, route, action, body)
        self.whispers.tell(user, route, answer)

    async def _run(self, user: str, chat: str, line: str, key: str) -> Json:
        """Gives the fields of the message that the caller is shown."""
        here, text = route_to(chat, None, private=chat.startswith("D")), self._handover.forms.normalised(line)
        name = text.split()[0][1:]
        if (command := self._handover.intake.commands.named(name)) is None:
            return self._answer(here, f"There is no command {name[:50]}. /help lists them.")
        thread = None if here.private else await self._state.get(f"latest:{chat}:{user}")
        route = route_to(chat, thread, private=here.private)
        posted = command.audience != "caller"
        if not posted:
            route = route.but(line=None)
        elif not await self._is_my_chat(chat):
            return self._answer(here, NOT_MY_CHAT)
        elif not (here.private or thread or command.audience == "chat"):
            return self._answer(here, NO_CONVERSATION)
        receipt = await self._handover.message(user, route, text, key)
        if receipt.verdict == "stranger":
            return self._answer(here, introduction(f"slack:{user}"))
        if thread and (posted or command.name in ABOUT_A_THREAD):
            address = f"{self._api.me.url}archives/{chat}/p{thread.replace('.', '')}"
            answer = self._answer(here, receipt.text or "the answer follows there.", receipt.buttons)
            return answer | {"text": f"In <{address}|your latest thread in this channel>: {answer['text']}"}
        return {"text": ""} if route.line else self._answer(here, receipt.text, receipt.buttons)

    def _answer(self, here: Route, text: str, buttons: Sequence[Button] = ()) -> Json:
        text = self._handover.forms.as_typed_in(here, text)
        blocks = {"blocks": with_buttons(Post(text, sections(text)), buttons).blocks} if buttons else {}
        return {"text": escape(text), **blocks}

    async def _is_my_chat(self, chat: str) -> bool:
        """A slash command also works where the bot cannot post, as between two people."""
        try:
            await asyncio.wait_for(
                self._api.call("conversations.history", channel=chat, limit=1),
                self._api.timings.person_lookup / 2,
            )
        except (TryLater, Refused, MaybeSent, TimeoutError) as error:
            return not isinstance(error, ChatClosed)
        return True

    async def _decide(self, user: str, route: Route, action: Json) -> None:
        sender = await self._handover.sender(user)
        press = Press(approval_id=action["value"], choice=action["action_id"], sender=sender, chat=route.chat)
        result = await self._handover.heard_from(route, user, self._handover.intake.press(press))
        # A repeated vote changes no card, so nothing else would answer it.
        if result.verdict != "recorded" or (result.approval and result.text != result.approval.standing):
            self.whispers.start(self.whispers.tell_about(user, route, result))

    async def _stop(self, user: str, route: Route, action: Json) -> str:
        run = await runs.load_run(self._handover.intake.store, action["value"])
        if run is None or run.status == "done" or run.request.route.chat != route.chat:
            return "That has already finished."
        key, order = f"stop:{route.chat}:{action['action_ts']}", order_of(action["action_ts"])
        await self._handover.message(user, run.request.route, "/stop", key, order=order)
        return ""

    async def _command(self, user: str, route: Route, action: Json, body: Json) -> str:
        key, container = f"press:{route.chat}:{user}:{action['action_ts']}", body["container"]
        if container.get("is_ephemeral"):
            # The button is under a slash command's answer, so it is answered in the same way.
            answer = await self._run(user, route.chat, action["value"], key)
            self.whispers.start(self._respond(body["response_url"], answer))
            return ""
        if not (route.private or route.thread):
            route = route_to(route.chat, container["message_ts"], private=False)
        receipt = await self._handover.message(user, route, action["value"], key)
        return introduction(f"slack:{user}") if receipt.verdict == "stranger" else ""

    async def _respond(self, address: str, answer: Json) -> None:
        if not (answer["text"] and self._api.is_slacks(address)):
            return
        fields = answer | {"response_type": "ephemeral", "replace_original": False}
        fields |= {"unfurl_links": False, "unfurl_media": False}
        with suppress(aiohttp.ClientError, OSError):
            sent = await self._api.session.post(
                address, json=fields, proxy=self._api.client.proxy, allow_redirects=False
            )
            sent.release()
