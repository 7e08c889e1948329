"""People who start a chore of many effects, stop it at some point, and then write again."""

import asyncio
import re
from contextlib import suppress
from random import Random

from tests.support.model_server import Reply, call
from tests.system.chaos.rooms import first_text, private_room
from tests.system.chaos.stop_checker import CONFIRMED, Chore, has_ended_in_words

REQUEST = re.compile(r"\b(Start|After) (chore(\d+))\b")
MESSAGES_TO_A_CHORE = 60
FIRST_ROOM = 200_000
ROUNDS = 6
PAUSES = (0, 0.2, 0.5, 1, 2, 3)
LATE_SECONDS = 2


def chore_reply(request):
    """The model's part: None if the request is about no chore. One chore in three comes to a card."""
    if not (requests := REQUEST.findall(" ".join(request.texts("user")))):
        return None
    verb, job, number = requests[-1]
    rounds = sum(bool(message.get("tool_calls")) for message in request.messages)
    if verb == "After":
        return f"Carried on after {job}."
    if rounds == ROUNDS:
        return f"Finished {job}."
    tool = "restart" if rounds == 1 and int(number) % 3 == 0 else "book"
    return Reply(calls=[call(tool, job=f"{job}step{rounds}{half}", seconds=0.2) for half in "ab"])


class Stops:
    def __init__(self, seed, pace, telegram, slack):
        self._seed, self._pace, self._platforms = seed, pace, (telegram, slack)
        self._chores = []

    async def run(self):
        async with asyncio.TaskGroup() as group:
            async for number in self._pace.every(MESSAGES_TO_A_CHORE):
                chore, room = Chore(f"chore{number}"), private_room(FIRST_ROOM + number, *self._platforms)
                self._chores.append((chore, room))
                group.create_task(self._play(chore, room, Random(f"{chore.job} {self._seed}")))

    def read(self):
        return [self._read(chore, room) for chore, room in self._chores]

    def _read(self, chore, room):
        chore.seen = [first_text(each) for each in room.shown]
        times = (room.time_of(each) for each in room.shown if CONFIRMED.search(first_text(each)))
        chore.confirmed_at = next(times, None)
        return chore

    async def _play(self, chore, room, random):
        def sees(condition):
            return self._pace.until(lambda: condition(self._read(chore, room)))

        [person] = room.people
        if random.random() < 0.2:
            room.delay_next(LATE_SECONDS)
        room.say(person, f"Start {chore.job}")
        await asyncio.sleep(random.choice(PAUSES))
        cards = [(each, value) for each in room.shown if (value := room.read(each).card)]
        stop = room.say(person, room.stop_command)
        # The checker says what was left undone.
        with suppress(TimeoutError):
            await sees(lambda chore: chore.confirmed_at)
            for card, value in cards:
                room.approve_late(card, value, person)
            room.say(person, f"After {chore.job}")
            # A second copy of the command must not stop what came after it.
            room.deliver_again(stop)
            await sees(lambda chore: chore.has_carried_on and has_ended_in_words(chore))
