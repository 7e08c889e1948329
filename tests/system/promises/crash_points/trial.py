"""One conversation in which processes are cut off, and the boundaries at which that can happen."""

import asyncio
from contextvars import Context, ContextVar
from dataclasses import dataclass
from typing import NamedTuple

from tests.support.scripted import Script
from tests.support.system import RecordingChannel

PARTS = ["part 1", "part 2", "part 3"]
POLLS = {"look", "beat", "sweep", "take_jobs", "take_deliveries", "take_pending"}
running_in = ContextVar("process", default=None)


class Point(NamedTuple):
    step: str
    role: str
    place: str
    time: int
    """A place can be passed several times in a step."""


@dataclass
class Process:
    trial: "Trial"
    role: str
    dead: bool = False


async def cross(name, action):
    """Do `action` as the current process, unless this is where it dies."""
    process = running_in.get()
    if process is None:
        return await action()
    trial = process.trial
    # A poll is a point when it brings something, which is known only afterwards.
    polling = name in POLLS
    trial.pass_by(process, None if polling else f"before {name}")
    result = await action()
    brought = result and name != "look"
    trial.pass_by(process, None if polling and not brought else f"after {name}")
    return result


class Platform(RecordingChannel):
    def __init__(self):
        super().__init__()
        self.shown = []
        self.messages = {}
        """What each message that holds a card shows now."""
        self.edits = []

    async def render(self, entry, approval):
        return entry.text.split("|") if entry.kind == "reply" else await super().render(entry, approval)

    async def send(self, send, part):
        async def accept():
            self.shown.append(("card" if send.entry.kind == "card" else part, send.resend))
            if send.entry.kind == "card":
                await self._draw(send.key, part)
            return send.key

        return await cross("send", accept)

    async def edit(self, route, ref, part):
        async def accept():
            self.edits.append(part)

        await cross("edit", accept)

    async def update_card(self, approval):
        await cross("card update", lambda: self._draw(approval.message_ref, approval))

    async def _draw(self, message_ref, approval):
        self.messages[message_ref] = approval
        await RecordingChannel.update_card(self, approval)


class Model(Script):
    def __init__(self, *calls):
        super().__init__()
        steps = [*calls, "|".join(PARTS)]
        self.otherwise = lambda request: steps[sum(entry.role == "tool" for entry in request.entries)]

    async def complete(self, request, listener=None):
        return await cross("model request", lambda: Script.complete(self, request, listener))


class Trial:
    """One conversation, in which a process is cut off at each of `cuts`."""

    landmarks = ("bot after accept", "worker before effect")
    """Points that show that the dry run sees this conversation's boundaries."""

    def __init__(self, cuts):
        self.cuts = cuts
        self.points, self.done = [], []
        self.step, self.processes, self._restarts = "", {}, []

    def pass_by(self, process, place):
        if self.step and place and not process.dead:
            where = (self.step, process.role, place)
            self.points.append(Point(*where, sum(seen[:3] == where for seen in self.points) + 1))
            if self.points[-1] in self.cuts:
                process.dead = True
                self._restarts.append(asyncio.create_task(self.restart(process.role), context=Context()))
        if process.dead:
            raise asyncio.CancelledError

    async def as_process(self, process, work):
        async def inside():
            running_in.set(process)
            return await work()

        return await asyncio.gather(inside(), return_exceptions=True)

    async def start(self, role):
        process = Process(self, role)
        await self.as_process(process, getattr(self.system, f"start_{role}"))
        self.processes[role] = process

    async def restart(self, role):
        await getattr(self.system, role).kill()
        await self.start(role)

    async def until_acknowledged(self, handing_over):
        """As a platform does with a message, and a person with a button."""
        while True:
            [receipt] = await self.as_process(self.processes["bot"], handing_over)
            if isinstance(receipt, Exception):
                raise receipt
            if not isinstance(receipt, asyncio.CancelledError):
                return receipt
            await asyncio.sleep(0.02)

    async def take(self, step, handing_over):
        self.step = step
        result = await self.until_acknowledged(handing_over)
        await self.settled()
        return result

    async def settled(self):
        await self.system.settled()
        await asyncio.gather(*self._restarts)

    async def play(self):
        async with self.system:
            await self.start("bot")
            await self.start("worker")
            await self.converse()
        return self

    async def act(self, what):
        self.done.append(what)

    def broken_promises(self):
        return [f"cut at {self.cuts}: {promise}" for promise, kept in self.promises().items() if not kept]
