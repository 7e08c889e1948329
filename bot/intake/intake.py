"""Intake: what channels call with each message and press. When a call returns, it is safe to acknowledge.

Every method raises `StoreUnavailable` when nothing could be stored. Await one sender's messages one after
another, and they keep their order.
"""

import asyncio
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import structlog
from redis.exceptions import ResponseError

from bot.approvals.groups import Groups
from bot.approvals.presses import Presses, PressResult
from bot.channel import Channel
from bot.commands import Answer, Command, Commands, Invocation
from bot.intake.rates import TOO_FAST, rate_of
from bot.intake.strangers import pair, tell_stranger
from bot.observers import Observer, observing_intake
from bot.registry import bot_for
from loopline_core.access import admit
from loopline_core.approvals import Press
from loopline_core.logs import Redactor
from loopline_core.messages import RuntimeMessage, Sender
from loopline_core.outgoing import Button
from loopline_core.store import Store, StoreUnavailable, Write, inbox, outbox
from loopline_core.store.scripts import checked_writes

log = structlog.get_logger()

COMMAND_FAILED = "I could not finish /{name}. My log says why."
EMPTY_HINT = "Send me a question or a task in words. /help lists the commands."
INBOX_FULL = (
    "I have {limit} messages waiting in this chat, so I did not take that one, and will take no more until I "
    "catch up. Resend them then, or use /stop."
)
SENT_BEFORE_STOP = (
    "A message that you sent before the last stop or reset reached me only now, so I did not act on it."
)
TOO_LONG = "That message has {size:,} characters, and I take up to {limit:,}. Send it as a file instead."


class Receipt(NamedTuple):
    verdict: inbox.Verdict | Literal["stranger", "command", "empty", "too_long"]
    run_id: str = ""
    text: str = ""
    """What the sender was told, for a route with no line to tell them on."""
    buttons: tuple[Button, ...] = ()


class Intake:
    def __init__(self, store: Store, channels: Sequence[Channel[Any]] = ()) -> None:
        self.store = store
        self.settings = store.settings
        self.channels = channels
        self._redact = Redactor(self.settings)
        self.pending_arrived = {channel.name: asyncio.Event() for channel in channels}
        self.groups = Groups(store, channels)
        self.presses = Presses(store, self.groups.look_up_for)
        self.observers: list[Observer] = []

    @cached_property
    def commands(self) -> Commands:
        return bot_for(self.settings).commands

    async def admit(self, person: Sender) -> Sender | None:
        return await admit(self.store, person)

    async def receive(self, message: RuntimeMessage, writes: Sequence[Write] = ()) -> Receipt:
        """Take a message or a command. `writes` are applied if it is queued, in the same atomic step."""
        if await pair(self.store, message):
            return Receipt("command")
        sender = await self.admit(message.sender)
        if sender is None:
            await tell_stranger(self.store, message)
            return Receipt("stranger")
        message = message.but(sender=sender)
        size, limit = len(message.text), self.settings.max_message_chars
        if size > limit:
            return await self._answer("too_long", message, Answer(TOO_LONG.format(size=size, limit=limit)))
        if found := self.commands.find(message.text):
            outcome = await self._command(message, *found)
            if isinstance(outcome, Receipt):
                return outcome
            message = outcome
        elif not (message.text.strip() or message.attachments or message.context or message.pending):
            return await self._answer("empty", message, Answer(EMPTY_HINT))
        with observing_intake(self.observers, message) as observed:
            return await self._queue(observed, writes)

    async def press(self, press: Press) -> PressResult:
        return await self.presses.press(press)

    async def _command(
        self, message: RuntimeMessage, command: Command, argument: str
    ) -> Receipt | RuntimeMessage:
        try:
            outcome = await command.run(Invocation(self.store, message, argument, self.commands))
            if not isinstance(outcome, Answer | RuntimeMessage):
                raise TypeError(f"a command must return an Answer, not {type(outcome).__name__}")
            return await self._answer("command", message, outcome) if isinstance(outcome, Answer) else outcome
        except StoreUnavailable:
            raise
        except Exception as error:
            event = "store_write_failed" if isinstance(error, ResponseError) else "command_failed"
            log.exception(event, command=command.name, cause=str(error))
            # The command may have used up its dedup key, and then this answer would be dropped.
            failed = message.but(dedup_key=f"{message.dedup_key}:failed")
            return await self._answer("command", failed, Answer(COMMAND_FAILED.format(name=command.name)))

    async def _queue(self, message: RuntimeMessage, writes: Sequence[Write]) -> Receipt:
        refusals = {
            "inbox_full": INBOX_FULL.format(limit=self.settings.max_inbox_depth),
            "too_fast": TOO_FAST.format(limit=self.settings.max_messages_per_minute),
        }
        when_full = outbox.notice(message.route, refusals["inbox_full"])
        rate = rate_of(self.settings, message)
        verdict, run_id = await inbox.accept(
            self.store, message, rate=rate, when_full=when_full, writes=writes
        )
        if verdict == "stopped":
            return await self._answer(verdict, message, Answer(SENT_BEFORE_STOP))
        if message.pending and message.channel in self.pending_arrived:
            self.pending_arrived[message.channel].set()
        return Receipt(verdict, run_id, refusals.get(verdict, ""))

    async def _answer(
        self,
        verdict: Literal["command", "empty", "too_long", "stopped"],
        message: RuntimeMessage,
        answer: Answer,
    ) -> Receipt:
        text = self._redact(answer.text)
        if not answer.stored:
            notice = outbox.notice(
                message.route, text, answer.buttons, outside=answer.outside, confidential=answer.confidential
            )
            writes = [*checked_writes(answer.writes), *notice]
            rate = rate_of(self.settings, message)
            if not await inbox.answer(self.store, message.dedup_key, writes, rate=rate):
                return Receipt("too_fast", text=TOO_FAST.format(limit=self.settings.max_messages_per_minute))
        return Receipt(verdict, text=text, buttons=answer.buttons)
