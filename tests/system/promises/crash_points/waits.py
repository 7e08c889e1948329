"""Conversations with a trigger, a question, a callback or a sleep."""

import json

from bot.registry import bot_for
from loopline import Later, ToolContext, tool
from loopline.features.callbacks.receiving import Receiver
from loopline.features.callbacks.worker import CUT_OFF_SECONDS
from loopline.features.triggers import EVENTS, REPORTS
from loopline.features.triggers.store import counts
from loopline_core.store.keys import Key
from tests.features.waiting.using import pass_time
from tests.support.alerts import SECRET, alert
from tests.support.scripted import call
from tests.support.system import System
from tests.support.waiting import until
from tests.system.promises.crash_points.trial import PARTS, Model, Platform, Trial, cross

SLEEP_SECONDS = 3 * CUT_OFF_SECONDS


class Waiting(Trial):
    @property
    def results(self):
        return [entry.text for entry in self.system.model.requests[-1].entries if entry.role == "tool"]

    def texts(self, marked=(False, True)):
        return [getattr(part, "text", part) for part, mark in self.system.channel.shown if mark in marked]

    def shows_in_order(self, *openings):
        texts = list(dict.fromkeys(self.texts()))
        return len(texts) == len(openings) and all(map(str.startswith, texts, openings))

    def promises(self):
        unmarked = self.texts(marked=[False])
        return {
            "a repeat is marked": len(unmarked) == len(set(unmarked)),
            "a resend only when the bot died": len(self.texts(marked=[True]))
            <= sum(cut.role == "bot" for cut in self.cuts),
        }


class Deploy(Waiting):
    """A question answered in words and one by a button, a call that a POST ends, and a sleep."""

    landmarks = ("bot after deliver", "worker after effect", "worker before deliver", "bot after call_back")

    def __init__(self, settings, cuts=()):
        super().__init__(cuts)

        @tool(effect="write")
        async def deploy(ctx: ToolContext) -> Later:
            address = ctx.callback_url
            await cross("effect", lambda: self.act(address))
            return Later(900)

        model = Model(
            call("ask_user", question="Which version?"),
            call("ask_user", question="Which cluster?", choices=["blue", "green"]),
            call("deploy"),
            call("wait", seconds=SLEEP_SECONDS),
        )
        self.statuses = []
        self.system = System(settings(public_url="https://bot.example.com"), (deploy,), Platform(), model)

    async def converse(self):
        system = self.system
        await self.take("ask", lambda: system.say("deploy it", dedup_key="telegram:1"))
        await self.take("typed answer", lambda: system.say("1.2", dedup_key="telegram:2"))
        green = system.channel.shown[-1][0].buttons[1].command
        await self.take("pressed answer", lambda: system.say(green, dedup_key="telegram:3"))
        if self.done:
            token = self.done[0].rpartition("/")[2]
            status, _ = await self.take(
                "callback", lambda: Receiver(system.store).answer({}, b"built", token)
            )
            self.statuses = [status, (await Receiver(system.store).answer({}, b"another", token))[0]]
        else:
            await self.take("callback", lambda: pass_time(system, CUT_OFF_SECONDS))
        # A sweep in flight as the clock jumps looks like an outage, which puts the next deadline off a while.
        await until(lambda: any(text.startswith("💤") for text in self.texts()), what=self.texts)
        await self.settled()
        await pass_time(system, CUT_OFF_SECONDS)
        await self.settled()
        self.woke_early = len(self.results) > 3
        self.step = "waking"
        await pass_time(system, SLEEP_SECONDS)
        await until(lambda: len(self.results) > 3, what=self.texts)
        await self.settled()
        self.transcript = await system.transcript()

    def promises(self):
        version, cluster, deployed, slept = self.results
        unknown = deployed.startswith("Outcome unknown")
        story = [text for text in dict.fromkeys(self.texts()) if not text.startswith(("⏳", "You", "That"))]
        return super().promises() | {
            "each answer reaches its question": [version, cluster]
            == ["The user answered: 1.2", "The user answered: green"],
            "an answer starts no run": [e.text for e in self.transcript if e.role == "user"] == ["deploy it"],
            "the effect ran once, or is reported unknown": len(self.done) == 1 or (unknown and not self.done),
            "unknown only when its worker died": not unknown
            or any(cut[:2] == ("pressed answer", "worker") for cut in self.cuts),
            f"one result is taken and read, or none is: {self.statuses}, {deployed}": self.statuses
            == ([] if unknown else [200, 409])
            and (unknown or deployed == "built"),
            "the sleep lasts": not self.woke_early and slept.startswith("The wait is over"),
            f"everything arrives in order: {story}": [text[0] for text in story[:3]] == [*"❓❓💤"]
            and story[3:] == PARTS,
        }


class Alert(Waiting):
    """An alert whose run makes a change and sleeps, until the alert's resolution wakes it."""

    landmarks = ("bot after receive", "worker before finish_timer", "worker before effect", "bot after edit")

    def __init__(self, settings, cuts=()):
        super().__init__(cuts)

        @tool(effect="write")
        async def scale() -> None:
            await cross("effect", lambda: self.act("scale"))

        trigger = {"source": "alertmanager", "secret": SECRET, "chat": "telegram:-5", "tools": ["*"]}
        rule = {"name": "scaling", "tool": "scale", "policy": "allow"}
        chosen = settings(triggers={"alerts": trigger}, rules=[rule])
        model = Model(call("scale"), call("wait", seconds=SLEEP_SECONDS))
        self.statuses = []
        self.system = System(chosen, (scale,), Platform(), model)

    async def converse(self):
        await self.send("firing", alert())
        await self.send("resolved", alert(status="resolved"))
        await self.send("late copy", alert())
        self.counts = await counts(self.system.store, "alerts")

    async def send(self, step, event):
        store, headers = self.system.store, {"authorization": f"Bearer {SECRET}"}
        hook = bot_for(store.settings).webhooks(store)["/triggers/alerts"]
        status, _ = await self.take(step, lambda: hook(headers, json.dumps(event).encode()))
        self.statuses.append(status)

    async def settled(self):
        work = (Key.DUE, Key.DELIVERIES + "telegram", EVENTS("alerts").name, REPORTS("alerts").name)

        async def is_idle():
            return not await self.system.store.call("EXISTS", *work)

        await until(is_idle)
        await super().settled()

    def promises(self):
        scaled, slept = self.results
        unknown = scaled.startswith("Outcome unknown")
        fates = [self.counts[each] for each in ("started", "joined", "runs", "waiting")]
        news = [
            entry.context or "" for entry in self.system.model.requests[-1].entries if entry.role == "user"
        ]
        return super().promises() | {
            f"each event is counted once: {self.counts}": fates == [1, 1, 1, 0]
            and self.statuses == [200] * 3,
            f"there is one thread, in order: {self.texts()}": self.shows_in_order("🔴", "💤", "✅", *PARTS),
            "the root shows the resolution": {text[0] for text in self.system.channel.edits} == {"✅"},
            "the effect ran once, or is reported unknown": self.done in (["scale"], *([[]] * unknown)),
            "unknown only when its worker died": not unknown
            or any(cut[:2] == ("firing", "worker") for cut in self.cuts),
            "the resolution wakes the run": slept.startswith("Woken early"),
            f"the run reads each event once: {news}": [text[:7] for text in news] == ["Event 1", "Event 2"],
        }
