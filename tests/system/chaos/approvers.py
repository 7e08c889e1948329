"""The people who decide refunds: they vote on any copy that they can see, vote again, deny and edit."""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress
from itertools import count
from random import Random

from bot.channel import RESEND_MARK
from tests.system.chaos.desks import AMOUNT, DENIED_AMOUNT, DESKS, EDITED_AMOUNT, FIRST_AMOUNT, desk_of
from tests.system.chaos.model import JOB
from tests.system.chaos.pace import GLANCE_SECONDS, PATIENCE_SECONDS
from tests.system.chaos.quorum_checker import Act, Copy, ending_of
from tests.system.chaos.rooms import first_text, room_at
from worker.machine.texts import DISTRUSTED

OUTSIDERS = ("telegram:99", "slack:U99")
PLANS = {"approve": 5, "deny": 2, "edit": 3}
PAUSES = (0, 0, 0.3, 1)
TRY_AGAIN_SECONDS = 5


class Approvers:
    def __init__(self, seed, telegram, slack, clock):
        self.acts = []
        self._seed, self._clock = seed, clock
        places = (place for desk in DESKS for place in (*desk.approvers, desk.ask_in) if place != "dm")
        self._offices = [room_at(place, telegram, slack) for place in places]
        self._cards = defaultdict(lambda: defaultdict(list))
        """The messages that hold each card: by job, amount and whether it is doubted, and then by room."""

    def notice(self, room, message):
        """Returns whether this is a refund's card."""
        job, amount = JOB.search(message.text), AMOUNT.search(message.text)
        if not (job and amount):
            return False
        # A decided card drops its reason, so go by what it said when it came.
        messages = self._cards[job[1], int(amount[1]), DISTRUSTED in first_text(message)][room]
        if message not in messages:
            messages.append(message)
        return True

    async def work(self, is_over):
        """Decide each card, until the chats have ended and every copy has caught up or patience runs out."""
        read, deciding, give_up = dict.fromkeys(self._offices, 0), {}, None
        async with asyncio.TaskGroup() as group:
            while give_up is None or (self._clock() < give_up and not self._all_ended()):
                await asyncio.sleep(GLANCE_SECONDS)
                for office in self._offices:
                    for message in office.sent[read[office] :]:
                        self.notice(office, message)
                        read[office] += 1
                for card in self._cards.keys() - deciding.keys():
                    deciding[card] = group.create_task(self._decide(card))
                if give_up is None and is_over():
                    give_up = self._clock() + PATIENCE_SECONDS
            for task in deciding.values():
                task.cancel()

    def copies(self):
        return [
            Copy(*card, room.address, each.text, bool(each.buttons), RESEND_MARK in first_text(each), doubted)
            for (*card, doubted), rooms in self._cards.items()
            for room, messages in rooms.items()
            for each in messages
        ]

    def _all_ended(self):
        return all(ending_of(each[-1].text) for rooms in self._cards.values() for each in rooms.values())

    def _has_ended(self, card):
        return any(ending_of(messages[-1].text) for messages in self._cards[card].values())

    async def _decide(self, card):
        (job, amount, _), random = card, Random(f"card {self._seed} {card[:2]}")
        desk, [plan] = desk_of(job), random.choices(list(PLANS), list(PLANS.values()))
        voters = random.sample(desk.approvers, len(desk.approvers))
        # These leave the card one vote short, however often they press.
        early, last = voters[: desk.quorum - 1], voters[desk.quorum - 1]
        for person in (*early, *OUTSIDERS, *early[: random.randint(0, 2)]):
            await asyncio.sleep(random.choice(PAUSES))
            self._press(card, person, "Approve", random)
        if random.random() < 0.2:
            await self._edit(card, random.choice(voters), DENIED_AMOUNT)
        await asyncio.sleep(random.choice(PAUSES))
        patience = (TRY_AGAIN_SECONDS << attempt for attempt in count())
        # Neither platform promises to bring a press again, so people go on until the card ends.
        while not self._has_ended(card):
            if plan == "deny":
                self._press(card, last, "Deny", random)
            elif plan == "edit" and amount == FIRST_AMOUNT:
                if random.random() < 0.3:
                    # This vote races the edit, and must never count for the new amount.
                    asyncio.get_running_loop().call_later(0.1, self._press, card, last, "Approve", random)
                await self._edit(card, random.choice(voters), EDITED_AMOUNT, next(patience))
            else:
                for person in voters[: random.randint(desk.quorum, len(voters))]:
                    self._press(card, person, "Approve", random)
            for _ in range(int(TRY_AGAIN_SECONDS / GLANCE_SECONDS)):
                if not self._has_ended(card):
                    await asyncio.sleep(GLANCE_SECONDS)

    def _within_reach(self, card, person):
        rooms = self._cards[card].items()
        return [(room, each[-1]) for room, each in rooms if room.is_open_to(person) and each[-1].buttons]

    def _press(self, card, person, label, random):
        if copies := self._within_reach(card, person):
            for room, message in random.choices(copies, k=random.choice((1, 1, 2))):
                self.acts.append(Act(*card[:2], person, label, time.time()))
                room.press(message, label, room.own_id(person))

    async def _edit(self, card, person, amount, seconds=TRY_AGAIN_SECONDS):
        """Away from the requester's chat, where Telegram's prompt would be read as a failure."""
        copies = [(room, each) for room, each in self._within_reach(card, person) if room in self._offices]
        for room, message in copies[:1]:
            self.acts.append(Act(*card[:2], person, "Edit", time.time()))
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await room.edit(message, room.own_id(person), amount)
