"""Loopline in the test's own process: a real store, intake, RQ worker and courier, around a script."""

import asyncio
from contextlib import AsyncExitStack, suppress

from bot.channel import Channel
from bot.intake.intake import Intake
from bot.service import serve_channels
from loopline_core.approvals import Press
from loopline_core.messages import Route, RuntimeMessage, Sender
from loopline_core.records import new_id
from loopline_core.store import approvals, open_store, runs
from loopline_core.store.client import Clock
from loopline_core.store.keys import Key
from tests.support.scripted import Script
from tests.support.waiting import until
from worker.rq_worker import ConcurrentWorker
from worker.runtime import open_runtime

OWNER = "telegram:1"


class RecordingChannel(Channel):
    """Stands in for a platform. It goes by Telegram's name, so that ids look like real ones."""

    name = "telegram"

    def __init__(self):
        self.sent = []
        self.cards = {}
        self.copies = {}
        self.events = []

    async def render(self, entry, approval):
        return [approval if entry.kind == "card" else entry]

    async def send(self, send, part):
        if send.entry.kind == "card":
            await self.update_card(part)
        else:
            self.sent.append(part)
        return send.key

    async def update_card(self, approval):
        if approval.elsewhere:
            self.copies[approval.request.id, approval.route.session_id] = approval
        else:
            self.cards[approval.request.id] = approval

    def show(self, event):
        self.events.append(event)


class Service:
    """A worker or a bot that can be stopped as by SIGTERM, or killed with no chance to record anything."""

    def __init__(self, serve):
        self._stop = asyncio.Event()
        self.task = asyncio.create_task(serve(self._stop))

    async def stop(self):
        self._stop.set()
        await self.task

    async def kill(self):
        self.task.cancel()
        with suppress(asyncio.CancelledError):
            await self.task


class System:
    def __init__(self, settings, tools=(), channel=None, model=None):
        self.settings = settings
        self.tools = tools
        self.channel = channel or RecordingChannel()
        self.model = model or Script()
        self.clock = Clock()
        self.set_up = lambda runtime: None
        self.services = []
        self._read = {}
        self._exits = AsyncExitStack()

    async def __aenter__(self):
        self.store = await self._exits.enter_async_context(open_store(self.settings, clock=self.clock))
        self.intake = Intake(self.store)
        return self

    async def __aexit__(self, *error):
        try:
            await asyncio.gather(*(service.kill() for service in self.services))
        finally:
            await self._exits.aclose()

    async def start_worker(self, settings=None):
        ready = asyncio.Event()

        async def serve(stop):
            async with open_runtime(
                settings or self.settings, model=self.model, tools=self.tools, clock=self.clock
            ) as runtime:
                self.runtime = runtime
                self.set_up(runtime)
                ready.set()
                await ConcurrentWorker(runtime).serve(stop)

        self.worker = await self._start(serve, ready.is_set)
        return self.worker

    async def start_bot(self, channel=None):
        """`channel` may be a `Channel`, or a function that makes one from the store."""
        channel = channel or self.channel
        channel = self.channel = channel if isinstance(channel, Channel) else channel(self.store)
        self.intake = Intake(self.store, [channel])

        listening, listen = asyncio.Event(), type(channel).listen

        async def note_and_listen():
            listening.set()
            await listen(channel)

        channel.listen = note_and_listen
        self.bot = await self._start(lambda stop: serve_channels(self.intake, stop), listening.is_set)
        return self.bot

    async def _start(self, serve, is_ready):
        service = Service(serve)
        await until(lambda: service.task.done() or is_ready())
        if service.task.done():
            service.task.result()
        self.services.append(service)
        return service

    def message(self, text, user=OWNER, chat=None, **fields):
        """A message in `user`'s private chat, or in the group `chat`, such as "telegram:-5"."""
        session_id = chat or user
        route = Route(
            channel="telegram", session_id=session_id, line="telegram", chat=session_id, private=not chat
        )
        defaults = {
            "channel": "telegram",
            "session_id": session_id,
            "user_scope_id": session_id,
            "sender": Sender(id=user, name=f"User {user.partition(':')[2]}"),
            "route": route,
            "dedup_key": f"telegram:{new_id()}",
        }
        return RuntimeMessage(text=text, **defaults | fields)

    async def say(self, text, user=OWNER, chat=None, **fields):
        return await self.intake.receive(self.message(text, user, chat, **fields))

    def sent_to(self, chat=OWNER):
        return [entry for entry in self.channel.sent if entry.route.session_id == chat]

    async def next_sent(self, chat=OWNER):
        """The next reply, notice or file in a chat that the test has not yet read."""
        read = self._read.get(chat, 0)
        await until(
            lambda: len(self.sent_to(chat)) > read, what=lambda: f"a message after {self.sent_to(chat)}"
        )
        self._read[chat] = read + 1
        return self.sent_to(chat)[read]

    async def ask(self, text, user=OWNER, chat=None, **fields):
        await self.say(text, user, chat, **fields)
        return (await self.next_sent(chat or user)).text

    async def next_card(self):
        read = self._read.get("cards", 0)
        await until(lambda: len(self.channel.cards) > read, what=lambda: f"a card; sent: {self.channel.sent}")
        self._read["cards"] = read + 1
        return list(self.channel.cards.values())[read]

    async def copy_of(self, card, chat):
        await until(lambda: (card.request.id, chat) in self.channel.copies, what=lambda: f"a card in {chat}")
        return self.channel.copies[card.request.id, chat]

    async def press(self, card, choice="approve", user=OWNER, **words):
        sender = Sender(id=user, name=f"User {user.partition(':')[2]}")
        press = Press(
            approval_id=card.request.id, choice=choice, sender=sender, chat=card.route.chat, **words
        )
        return await self.intake.presses.press(press, edit_wait=20)

    async def card_shows(self, card, status):
        await until(lambda: self.channel.cards[card.request.id].status == status)
        return await approvals.load(self.store, card.request.id)

    async def transcript(self, chat=OWNER):
        return await runs.load_transcript(self.store, await runs.current_conversation(self.store, chat))

    async def settled(self):
        """Wait until no session has work and everything is delivered."""
        await self._until_gone(Key.DUE, Key.DELIVERIES + self.channel.line)

    async def delivered(self):
        await self._until_gone(Key.DELIVERIES + self.channel.line)

    async def _until_gone(self, *keys):
        async def gone():
            return not await self.store.call("EXISTS", *keys)

        await until(gone)
