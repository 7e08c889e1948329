"""Work that waits. A person or an alert starts a run that asks, deploys, is called back, sleeps and reports.

Half of the people type their answer, and half of the alerts resolve during a long sleep, which must end it.
"""

import asyncio
import json
import re
import time
from contextlib import suppress
from itertools import count
from random import Random

import aiohttp

from tests.support.alerts import SECRET, alert
from tests.support.model_server import call
from tests.support.model_wire import text_of
from tests.system.chaos.errand_checker import REPORT, Errand
from tests.system.chaos.pace import GLANCE_SECONDS, PATIENCE_SECONDS
from tests.system.chaos.rooms import first_text, private_room, room_at

CHATS = {"telegram": "telegram:-30", "slack": "slack:COPS"}
ON_CALL = {"telegram": 30, "slack": "U30"}
JOB = re.compile(r"\berrand(\d+)\b")
CHOICES = ("blue", "green")
MESSAGES_TO_AN_ERRAND = 40
FIRST_ROOM = 100_000
LONG_SLEEP_SECONDS = 3600
PAUSES = (0, 0, 0.3, 2)
PRESS_AGAIN_SECONDS = 3


def triggers_file():
    tables = (
        f'[triggers.{platform}]\nsource = "alertmanager"\nsecret = "{SECRET}"\nchat = "{chat}"\n'
        'tools = ["ask_user", "deploy", "wait"]\nruns_per_minute = 1000'
        for platform, chat in CHATS.items()
    )
    return "\n\n".join(['[[rules]]\nname = "deploys"\ntool = "deploy"\npolicy = "allow"', *tables])


def plan_of(number):
    """Any eight in a row hold every plan."""
    by_alert, other_way = bool(number & 2), bool(number & 4)
    return Errand(f"errand{number}", by_alert, typed=other_way and not by_alert, woken=other_way and by_alert)


class Mind:
    """The model's part. Its report holds what the conversation says of each wait."""

    def __init__(self, seed):
        self._random, self._reports = Random(f"mind {seed}"), count(1)

    def reply(self, request):
        """None if the request is about no errand."""
        if not (found := JOB.search(" ".join(request.texts("user")))):
            return None
        job, calls, results = found[0], {}, {}
        for message in request.messages:
            calls |= {each["id"]: each["function"] for each in message.get("tool_calls") or ()}
            if message["role"] == "tool":
                function = calls[message["tool_call_id"]]
                results[function["name"]] = (json.loads(function["arguments"]), text_of(message))
        if "ask_user" not in results:
            return call("ask_user", question=f"Where does {job} go?", choices=CHOICES)
        if "deploy" not in results:
            return call("deploy", job=job, seconds=self._random.choice((0, 0.3, 1.5)))
        if "wait" not in results:
            seconds = LONG_SLEEP_SECONDS if plan_of(int(found[1])).woken else self._random.choice((1, 3))
            return call("wait", seconds=seconds, reason=f"{job} is due at {time.time() + seconds:.2f}")
        answer = re.search(r"answered: (\w+)|$", results["ask_user"][1])[1]
        result = re.search(r"(built\w+|unknown)|$", results["deploy"][1])[1]
        late = time.time() - float(results["wait"][0]["reason"].split()[-1])
        return f"Report {next(self._reports)} on {job}: answer {answer}, result {result}, late by {late:.1f}."


class Errands:
    def __init__(self, seed, pace, folder, ports, telegram, slack):
        self.seed, self.pace, self.folder, self.ports = seed, pace, folder, ports
        self._platforms = (telegram, slack)
        self._alert_rooms = {platform: room_at(chat, telegram, slack) for platform, chat in CHATS.items()}
        self._players = []

    async def run(self):
        async with aiohttp.ClientSession() as self.http, asyncio.TaskGroup() as group:
            async for number in self.pace.every(MESSAGES_TO_AN_ERRAND):
                errand, room = plan_of(number), self._alert_rooms[list(CHATS)[number % 2]]
                if not errand.by_alert:
                    room = private_room(FIRST_ROOM + number, *self._platforms)
                self._players.append(player := Player(self, errand, room))
                group.create_task(player.play())

    @property
    def previews(self):
        return sum(room.previews for room in {player.room for player in self._players})

    def read(self):
        return [player.read() for player in self._players]


class Player:
    """Everyone around one errand: the person, the alert's source, and the job that calls back."""

    def __init__(self, errands, errand, room):
        self._errands, self._errand, self.room = errands, errand, room
        self._clock, self._until = errands.pace.clock, errands.pace.until
        self._random = Random(f"{errand.job} {errands.seed}")
        self._person = ON_CALL[room.platform] if errand.by_alert else room.people[0]

    def read(self):
        errand, roots = self._errand, self._shown("Firing: ")
        errand.seen = [first_text(each) for each in self._shown("")]
        errand.root = roots[-1].text if roots else ""
        errand.deploys = len(self._addresses())
        return errand

    async def play(self):
        # The checker says what was left undone.
        with suppress(TimeoutError):
            await self._begin()
            await self._answer()
            await self._call_back()
            if self._errand.woken:
                await self._until(lambda: self._shown("💤"))
                await self._fire("resolved")
            await self._until(lambda: self._shown(REPORT))
            if self._errand.by_alert:
                await self._fire("resolved")
                # A late copy must not open the incident again.
                await self._fire("firing")
                await self._until(lambda: self.read().root.startswith("✅"))

    async def _begin(self):
        if self._errand.by_alert:
            await asyncio.gather(*(self._fire("firing") for _ in range(self._random.choice((1, 2)))))
        else:
            self.room.say(self._person, f"Please do {self._errand.job}")

    async def _answer(self):
        errand, room = self._errand, self.room
        question = (await self._until(lambda: self._shown("❓")))[-1]
        errand.answer, other = self._random.sample(CHOICES, 2)
        await asyncio.sleep(self._random.choice(PAUSES))
        if errand.typed:
            message = room.say(self._person, errand.answer)
            await self._until(self._has_gone_on)
            return room.deliver_again(message)
        give_up = self._clock() + PATIENCE_SECONDS
        # Neither platform promises to bring a press again.
        while not self._has_gone_on() and self._clock() < give_up:
            room.press(question, errand.answer, self._person)
            with suppress(TimeoutError):
                await self._until(self._has_gone_on, PRESS_AGAIN_SECONDS)
        room.press(question, other, self._person)

    def _has_gone_on(self):
        """A worker that dies just as the deploy starts leaves no address."""
        return self._addresses() or self._shown("💤")

    async def _call_back(self):
        for address in self._addresses()[:1]:
            path = address[address.index("/calls/") :]
            await asyncio.sleep(self._random.choice(PAUSES))
            await self._post(f"{path}/progress", data="half way")
            for result in ("builtfirst", "builtfirst", "builtagain"):
                self._errand.callbacks.append((result, await self._post(path, data=result)))

    async def _fire(self, status):
        path, headers = f"/triggers/{self.room.platform}", {"Authorization": f"Bearer {SECRET}"}
        assert await self._post(path, json=alert(self._errand.job, status), headers=headers) == 200
        self._errand.events.append(status)

    async def _post(self, path, **request):
        """To either bot, until one gives a lasting answer."""
        give_up, timeout = self._clock() + PATIENCE_SECONDS, aiohttp.ClientTimeout(total=10)
        while self._clock() < give_up:
            url = f"http://127.0.0.1:{self._random.choice(self._errands.ports)}{path}"
            with suppress(aiohttp.ClientError, TimeoutError):
                async with self._errands.http.post(url, timeout=timeout, **request) as response:
                    if response.status != 503:
                        return response.status
            await asyncio.sleep(GLANCE_SECONDS)
        raise TimeoutError

    def _addresses(self):
        file = self._errands.folder / f"{self._errand.job}.address"
        return file.read_text().split() if file.exists() else []

    def _shown(self, pattern):
        own = re.compile(rf"\b{self._errand.job}\b")
        texts = ((each, first_text(each)) for each in self.room.shown)
        return [each for each, text in texts if own.search(text) and re.search(pattern, text)]
