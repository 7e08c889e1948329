"""People who send a file. The model says what it begins with, and sends it back."""

import asyncio
import re
from contextlib import suppress
from hashlib import sha256
from random import Random

from tests.support.model_server import call
from tests.support.model_wire import text_of
from tests.system.chaos.parcel_checker import Parcel
from tests.system.chaos.rooms import first_text, private_room

JOB = re.compile(r"\bparcel\d+\b")
MESSAGES_TO_A_PARCEL = 60
FIRST_ROOM = 300_000
SIZES = (100, 10_000, 200_000)


def parcel_reply(request):
    """The model's part: None if the request is about no parcel."""
    heard = " ".join(request.texts("user"))
    if not (job := JOB.search(heard)):
        return None
    path, seal = re.search(r"saved as (attachments/[\w-]+\.\w+)", heard), re.search(r"seal\w+|$", heard)[0]
    results = [text_of(message) for message in request.messages if message["role"] == "tool"]
    if not path:
        return f"Receipt for {job[0]}: it did not arrive."
    if not results:
        return call("send_file", path=path[1])
    outcome = "sent back" if "on its way" in results[-1] else "not sent back"
    return f"Receipt for {job[0]}: it has {seal or 'no seal'}, and was {outcome}."


class Parcels:
    def __init__(self, seed, pace, telegram, slack):
        self._seed, self._pace, self._platforms = seed, pace, (telegram, slack)
        self._parcels = []

    async def run(self):
        async with asyncio.TaskGroup() as group:
            async for number in self._pace.every(MESSAGES_TO_A_PARCEL):
                job, room = f"parcel{number}", private_room(FIRST_ROOM + number, *self._platforms)
                name, data, seal = _make_file(job, Random(f"{job} {self._seed}"))
                room.send_file(room.people[0], f"Please return {job}", name, data)
                self._parcels.append((parcel := Parcel(job, seal, sha256(data).hexdigest()), room))
                group.create_task(self._wait(parcel, room))

    def read(self):
        return [self._read(parcel, room) for parcel, room in self._parcels]

    def _read(self, parcel, room):
        parcel.seen = [first_text(each) for each in room.shown if not each.file]
        parcel.returned = [
            (sha256(each.file.data).hexdigest(), each.text) for each in room.shown if each.file
        ]
        return parcel

    async def _wait(self, parcel, room):
        """The release does not wait out a model's outage, so the person asks again when told to."""

        def has_failed():
            return sum("Try again later" in text for text in parcel.seen) > parcel.times_asked_again

        # The checker says what was left undone.
        with suppress(TimeoutError):
            while await self._pace.until(lambda: self._read(parcel, room).receipt or has_failed()):
                if parcel.receipt:
                    return
                parcel.times_asked_again += 1
                room.say(room.people[0], "Try again")


def _make_file(job, random):
    """Its name, bytes and seal. One in four is no text, so the model cannot read it."""
    noise = random.randbytes(random.choice(SIZES))
    if random.random() < 0.25:
        return f"{job}.bin", b"\0" + noise, "no seal"
    seal = f"seal{random.getrandbits(64):x}"
    return f"{job}.txt", "\n".join([f"{seal} é 日本", noise.hex("\n", 32)]).encode(), seal
