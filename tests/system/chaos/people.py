"""The traffic: people who write without waiting for answers, press buttons, and notice silence."""

import asyncio
import re
import time
from collections import deque
from functools import partial
from itertools import count
from random import Random

from tests.system.chaos.approvers import Approvers
from tests.system.chaos.checker import Pressed, Said, Story, is_failure, outstanding
from tests.system.chaos.desks import AMOUNT
from tests.system.chaos.model import JOB, PIECE
from tests.system.chaos.pace import GLANCE_SECONDS, PATIENCE_SECONDS
from tests.system.chaos.rooms import SlackRoom, TelegramRoom

ASKED_BY = re.compile(r"Asked by User (\d+)")
TASKS = {"chat": 12, "look": 2, "book": 3, "restart": 3, "refund": 1}
MESSAGES_IN_A_CHAT = 12
PAUSES = (0.05, 0.3, 1, 2.5)
PRESS_AGAIN_SECONDS = 5
MAX_NUDGES = 5
MAX_CHATS_AT_ONCE = 120


class Crowd:
    def __init__(self, seed, pace, stages, telegram, slack):
        self.clock, self.stages = pace.clock, stages
        self.longest_silence = 0
        self.chats = []
        self.approvers = Approvers(seed, telegram, slack, pace.clock)
        self.names = (f"m{number}" for number in count(1))
        self.recent = deque(maxlen=20)
        """The latest messages, each with its room."""
        self._seed, self._pace = seed, pace
        self._platforms = [(TelegramRoom, telegram), (SlackRoom, slack)]

    def read(self):
        return [chat.read() for chat in self.chats]

    async def talk(self):
        async with asyncio.TaskGroup() as group:
            chatting = group.create_task(self._chat())
            await self.approvers.work(chatting.done)

    async def _chat(self):
        places = asyncio.Semaphore(MAX_CHATS_AT_ONCE)
        async with asyncio.TaskGroup() as group:
            async for number in self._pace.every(MESSAGES_IN_A_CHAT):
                await places.acquire()
                room_type, server = self._platforms[number % 2]
                room = room_type.numbered(server, number, shared=number % 8 >= 6)
                self.chats.append(chat := Chat(self, room, Random(f"chat {self._seed} {number}")))
                group.create_task(chat.play()).add_done_callback(lambda _: places.release())
                self._pace.messages_left -= MESSAGES_IN_A_CHAT


class Chat:
    def __init__(self, crowd, room, random):
        self.room, self.story = room, Story()
        self._crowd, self._random = crowd, random
        self._sent = {}
        self._shown_before = {}
        self._decisions = {}

    def read(self):
        self.story.seen = [self.room.read(message) for message in self.room.shown]
        self.story.arrived = {name: self.room.arrival_of(each) for name, each in self._sent.items()}
        return self.story

    async def play(self):
        async with asyncio.TaskGroup() as self._group:
            watching = self._group.create_task(self._watch_for_cards())
            for task in self._random.choices(list(TASKS), list(TASKS.values()), k=MESSAGES_IN_A_CHAT):
                # The release has no quorums.
                self._say("book" if task == "refund" and not self._crowd.stages.upgraded.is_set() else task)
                await asyncio.sleep(self._random.choice(PAUSES))
            await self._wait_for_words()
            # A failure told in words is an answer. What it left open must still be in the conversation.
            for _ in range(MAX_NUDGES):
                if self.story.met_silence or not outstanding(self.story.said, self.story.seen):
                    break
                self._say("chat")
                await self._wait_for_words()
            watching.cancel()

    def _say(self, task):
        name, person = next(self._crowd.names), self._random.choice(self.room.people)
        self.story.said.append(Said(name, person, task, time.time()))
        self._shown_before[name] = len(self.room.shown)
        self._sent[name] = self.room.say(person, f"{name} {task}")
        self._crowd.recent.append((self.room, self._sent[name]))

    async def _wait_for_words(self):
        crowd, shown, heard_at = self._crowd, -1, 0
        while (waiting := self._waiting()) or self._is_busy():
            if len(self.story.seen) != shown:
                shown, heard_at = len(self.story.seen), crowd.clock()
            silence = crowd.clock() - heard_at
            crowd.longest_silence = max(crowd.longest_silence, silence if waiting else 0)
            if silence > PATIENCE_SECONDS:
                self.story.met_silence += waiting
                return
            await asyncio.sleep(GLANCE_SECONDS)

    def _waiting(self):
        """The messages that have had neither their answer nor, since they were sent, a failure."""
        seen = self.read().seen
        latest_failure = max((at for at, each in enumerate(seen) if is_failure(each)), default=-1)
        still_open = outstanding(self.story.said, seen)
        return [each.name for each in still_open if latest_failure < self._shown_before[each.name]]

    def _is_busy(self):
        """Whether a message is on its way, a card undecided, or a reply half sent."""
        pieces = [piece for each in self.story.seen for piece in PIECE.findall(each.text)]
        own = (each for each in self.room.shown if each.buttons and not AMOUNT.search(each.text))
        cards = {self.room.read(each).card for each in own}
        return (
            not all(map(self.room.arrival_of, self._sent.values()))
            or any(card not in self._decisions or not self._decisions[card].done() for card in cards)
            or bool(pieces and pieces[-1][1] != pieces[-1][2])
        )

    async def _watch_for_cards(self):
        while True:
            for message in self.room.shown:
                if self._crowd.approvers.notice(self.room, message):
                    continue
                if message.buttons and (card := self.room.read(message).card) not in self._decisions:
                    self._decisions[card] = self._group.create_task(self._decide(message))
            await asyncio.sleep(GLANCE_SECONDS)

    async def _decide(self, card):
        random, job = self._random, JOB.search(card.text)[1]
        named = ASKED_BY.search(card.text)
        requester = next(each for each in self.room.people if not named or str(each).endswith(named[1]))
        press = partial(self._press, card, job, requester)
        label = random.choice(("Approve", "Approve", "Deny"))
        for bystander in (person for person in self.room.people if person != requester):
            press("Approve", bystander)
        await asyncio.sleep(random.choice(PAUSES))
        await self._crowd.stages.may_press.wait()
        # Neither platform promises to bring a press again, so people press until one is answered.
        give_up, answers = self._crowd.clock() + PATIENCE_SECONDS, []
        while card.buttons and self._crowd.clock() < give_up:
            answers += [press(label, requester) for _ in range(random.choice((1, 1, 2)))]
            for _ in range(int(PRESS_AGAIN_SECONDS / GLANCE_SECONDS)):
                await asyncio.sleep(GLANCE_SECONDS)
                if any(answered() for answered in answers):
                    return

    def _press(self, card, job, requester, label, person):
        self.story.pressed.append(Pressed(job, person, requester, label, time.time()))
        return self.room.press(card, label, person) if card.buttons else lambda: True
