"""A chat on either simulated platform, as people use it."""

import math
import time
from contextlib import suppress

from tests.support import slack_chats, telegram_chats
from tests.support.waiting import until
from tests.system.chaos.checker import Seen

PLACEHOLDER = "…"
DOUBLE_PRESS_SECONDS = 1
MONOTONIC_ZERO = time.time() - time.monotonic()


def first_text(message):
    return message.edits[0] if message.edits else message.text


def room_at(address, telegram, slack):
    """A shared chat or a person's private one, by its id in Loopline's settings."""
    platform, _, name = address.partition(":")
    return TelegramRoom(telegram, int(name)) if platform == "telegram" else SlackRoom(slack, name)


def private_room(number, telegram, slack):
    """On each platform in turn."""
    room_type, server = (SlackRoom, slack) if number % 2 else (TelegramRoom, telegram)
    return room_type.numbered(server, number, shared=False)


class Room:
    def delay_next(self, seconds):
        self._chat.server.delays.appendleft(seconds)

    def is_open_to(self, person):
        return person.startswith(f"{self.platform}:") if self._shared else person == self.address

    @property
    def sent(self):
        return self._chat.sent

    @property
    def previews(self):
        return len(self._chat.messages) - len(self.shown)


class TelegramRoom(Room):
    platform, stop_command = "telegram", "/stop"

    def __init__(self, telegram, chat_id, people=()):
        self.people, self.address, self._shared = people, f"telegram:{chat_id}", chat_id < 0
        self._chat = telegram.group(chat_id) if self._shared else telegram.private(chat_id)
        self._say = self._chat.mention if self._shared else self._chat.say
        self._cards, self._presses = {}, {}

    @classmethod
    def numbered(cls, telegram, number, shared):
        people = [1000 + 2 * number + each for each in range(1 + shared)]
        return cls(telegram, -people[0] if shared else people[0], people)

    def own_id(self, person):
        return int(person.removeprefix("telegram:"))

    async def edit(self, card, person, amount):
        before = len(self.sent)
        self._chat.press(card, "Edit", user=person)

        def prompts():
            return [each for each in self.sent[before:] if each.reply_to is card and "(edit " in each.text]

        self._chat.say(f"amount={amount}", user=person, reply_to=(await until(prompts, math.inf))[0])

    def say(self, person, text):
        return self._say(text, user=person)

    def send_file(self, person, text, name, data):
        self._say(text, user=person, file=telegram_chats.File(name, data))

    def time_of(self, message):
        return MONOTONIC_ZERO + message.at

    def arrival_of(self, message):
        """A chat's updates wait in a queue, so just one that was delayed can be overtaken."""
        server, update = self._chat.server, message.update["update_id"]
        return server.acked_at.get(update) if update in server.delayed else self.time_of(message)

    def deliver_again(self, message):
        self._chat.server.redeliver(message.update)

    def press(self, card, label, person):
        """Returns a function that says whether the press was answered."""
        at, press = self._presses.get((card, label, person), (0, None))
        # Pressing again while the first still queues would feed a backlog until it could never clear.
        if not press or time.monotonic() - at < DOUBLE_PRESS_SECONDS or not self._is_queued(press.update):
            press = self._chat.press(card, label, user=person)
            self._presses[card, label, person] = (time.monotonic(), press)
        return lambda: press.answer is not None

    def _is_queued(self, update):
        return any(each.update is update for each in self._chat.server.unconfirmed)

    def approve_late(self, card, value, person):
        """In an app that still shows the buttons."""
        self._chat.press(card, "Approve", user=person, data=value)

    @property
    def shown(self):
        return [each for each in self._chat.messages if first_text(each) != PLACEHOLDER]

    def read(self, message):
        if message.buttons:
            self._cards[message] = message.buttons["Approve"]
        return Seen(first_text(message), self._cards.get(message, ""), self.time_of(message))


class SlackRoom(Room):
    platform, stop_command = "slack", "!stop"

    def __init__(self, slack, name, people=()):
        self.people, self.address, self._shared = people, f"slack:{name}", name.startswith("C")
        self._chat = slack.channel(name) if self._shared else slack.dm(name)
        self._thread = None

    @classmethod
    def numbered(cls, slack, number, shared):
        people = [f"U{1000 + 2 * number + each}" for each in range(1 + shared)]
        return cls(slack, f"C{number}" if shared else people[0], people)

    def own_id(self, person):
        return person.removeprefix("slack:")

    async def edit(self, card, person, amount):
        trigger = self._chat.press(card, "Edit", person).payload["trigger_id"]
        modal = await until(lambda: self._chat.server.modals.opened.get(trigger), math.inf)
        if "amount" in modal.values:
            # The simulator asserts that a submission is acknowledged, which a bot that dies cannot do.
            with suppress(AssertionError):
                await modal.submit(amount=amount)

    def say(self, person, text):
        if not self._shared:
            return self._chat.say(text)
        message = self._chat.mention(text, person, thread=self._thread)
        self._thread = self._thread or message
        return message

    def send_file(self, person, text, name, data):
        self._chat.say(text, person, files=[slack_chats.File(name, data)])

    def time_of(self, message):
        return float(message.ts)

    def arrival_of(self, message):
        return min((each.acked_at for each in message.envelopes if each.acked), default=None)

    def deliver_again(self, message):
        self._chat.deliver(message, retry=1)

    def press(self, card, label, person):
        envelope = self._chat.press(card, label, person)
        return lambda: envelope.acked

    def approve_late(self, card, value, person):
        self._chat.press(card, "Approve", person)

    @property
    def shown(self):
        return [each for each in self._chat.messages if not each.is_preview]

    def read(self, message):
        card = message.every_button.get("Approve", {}).get("value", "")
        return Seen(first_text(message), card, self.time_of(message))
