"""The model of a chaos run, whose answers show the chat what its conversation holds.

People write "m7 chat", or "m8 restart" to ask for a tool; a call's job is named after its message. An answer
names each message and each call's outcome that no earlier answer in the conversation has named:

    a3 piece 1 of 2 names m7 m8 m8=done.
    a3 piece 2 of 2 names.
"""

import asyncio
import json
import re
import time
from collections import Counter, deque
from itertools import count
from random import Random

from tests.support.model_server import Failure, Hang, Reply, call
from tests.support.model_wire import text_of
from tests.system.chaos.desks import FIRST_AMOUNT, desk_number

MESSAGE = re.compile(r"\b(m\d+) (chat|look|book|restart|refund)\b")
CONTEXT = re.compile(r"<context>.*?</context>", re.DOTALL)
PIECE = re.compile(r"\b(a\d+) piece (\d+) of (\d+) names([^.]*)\.")
JOB = re.compile(r'"job": "(\w+)"')
AGAIN = "again"
"""Ends the job of a second attempt, which the model makes after an unknown outcome."""
PADDING = "Padding"
FILLER = f" {PADDING}" * 400


def _name_of(reply):
    found = PIECE.search(reply) or JOB.search(reply)
    return found and found[1]


class Conversation:
    """What a request holds."""

    def __init__(self, request):
        self.messages, self.outcomes, self.called, self.named = [], {}, set(), Counter()
        self.just_cut_off = []
        self.replies = sum(message["role"] == "assistant" for message in request.messages)
        self.follows = {}
        """For each message, the answer or the job of the model's last reply before it."""
        calls, reply = {}, None
        for message in request.messages[1:]:
            text = text_of(message)
            if message["role"] == "assistant":
                self.just_cut_off = []
                self.named.update(name for piece in PIECE.findall(text) for name in piece[3].split())
                calls = {each["id"]: each["function"] for each in message.get("tool_calls") or ()}
                reply = _name_of(text + "".join(each["arguments"] for each in calls.values()))
            elif message["role"] == "tool":
                self._add_result(calls[message["tool_call_id"]], text)
            else:
                text = CONTEXT.sub("", text)
                self.messages += MESSAGE.findall(text)
                self.follows |= {name: reply for name, _ in MESSAGE.findall(text)}
                # These are in the note of a run that waits.
                self.called.update(JOB.findall(text))

    def _add_result(self, function, text):
        job = json.loads(function["arguments"])["job"]
        self.called.add(job)
        # A line above the result tells of an edit.
        is_done = text.splitlines()[-1] == "done"
        self.outcomes[job] = "done" if is_done else "unknown" if "unknown" in text else "undone"
        if self.outcomes[job] == "unknown" and not job.endswith(AGAIN):
            self.just_cut_off.append((job + AGAIN, function["name"]))

    @property
    def wanted_calls(self):
        wanted = dict(self.just_cut_off + self.messages)
        return [(job, tool) for job, tool in wanted.items() if tool != "chat" and job not in self.called]

    @property
    def news(self):
        """A message that entered twice is here twice."""
        unmatched, news = self.named.copy(), []
        for name in [name for name, _ in self.messages] + [f"{j}={o}" for j, o in self.outcomes.items()]:
            unmatched[name] -= 1
            if unmatched[name] < 0:
                news.append(name)
        return news


class Model:
    def __init__(self, seed, minds):
        """Each of `minds` replies to one other kind of traffic, and gives None for the rest."""
        self.spoilers = deque()
        """For each of the next requests, an event to set and a function that spoils its reply."""
        self.down = False
        self.workers_lost = []
        self.takeovers = []
        """When a worker was lost with a request open, and when that request was made again."""
        self.replied_before = {}
        """For each message, when the reply before it was made. No run can have taken the message sooner."""
        self._replied = {}
        self._random = Random(f"model {seed}")
        self._answers, self._minds = count(1), minds
        self._open = {}
        self._orphaned = {}

    def chats_at(self, key):
        """Those for which the worker with this key has a request open, and how many replies each holds."""
        return {chat: replies for chat, replies, holder in self._open.values() if holder == f"Bearer {key}"}

    def worker_lost(self, key):
        self.workers_lost.append(time.monotonic())
        for chat, replies in self.chats_at(key).items():
            self._orphaned.setdefault(chat, (time.monotonic(), replies))

    async def __call__(self, request):
        if step := next(filter(None, (mind(request) for mind in self._minds)), None):
            # These wait out an outage, but nobody would take up one whose run had failed.
            await asyncio.sleep(self._random.choice((0, 0.1, 0.3)))
            return Failure(503) if self.down else step
        conversation = Conversation(request)
        self.replied_before |= {
            name: self._replied.get(reply, 0) for name, reply in conversation.follows.items()
        }
        chat = conversation.messages[0][0] if conversation.messages else None
        lost_at, replies = self._orphaned.pop(chat, (None, None))
        # With a further reply, a frozen worker has woken within its lease and gone on.
        if replies == conversation.replies:
            self.takeovers.append((lost_at, time.monotonic()))
        if self.down:
            return Failure(503)
        self._open[id(request)] = (chat, conversation.replies, request.headers["Authorization"])
        try:
            await asyncio.sleep(self._random.choice((0, 0.1, 0.3, 1)))
        finally:
            del self._open[id(request)]
        reply = self._reply(conversation)
        if not self.spoilers:
            return reply
        struck, spoil = self.spoilers.popleft()
        struck.set()
        return spoil(reply)

    def _call(self, tool, job):
        more = {"desk": desk_number(job), "amount": FIRST_AMOUNT} if tool == "refund" else {}
        return call(tool, job=job, seconds=self._random.choice((0, 0.3, 1.5)), **more)

    def _reply(self, conversation):
        random = self._random
        if wanted := conversation.wanted_calls:
            self._replied.setdefault(wanted[0][0], time.time())
            return Reply(calls=[self._call(tool, job) for job, tool in wanted])
        answer = f"a{next(self._answers)}"
        self._replied[answer] = time.time()
        pieces, filler = (4, FILLER) if random.random() < 0.04 else (2, "")
        names = ["".join(f" {name}" for name in conversation.news), *[""] * (pieces - 1)]
        text = "\n\n".join(
            f"{answer} piece {number} of {pieces} names{each}.{filler}"
            for number, each in enumerate(names, 1)
        )
        return Reply(text, chunk_chars=len(text) // 4, chunk_delay=random.choice((0, 0, 0, 0.2)))


def cut_short(how):
    return lambda reply: Reply(reply.text, reply.calls, chunk_chars=reply.chunk_chars, cut_after=3, cut=how)


SPOILERS = {
    "429": [lambda reply: Failure(429, "Slow down.", headers={"Retry-After": "1"})],
    "500": [lambda reply: Failure(500)],
    "hang": [lambda reply: Hang(), cut_short("hang")],
    "cut": [cut_short("drop"), cut_short("close")],
}
