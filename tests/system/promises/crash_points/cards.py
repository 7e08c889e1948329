"""Conversations with an approval."""

from collections import Counter

from loopline import ToolContext, tool
from loopline_core.store import approvals, trail
from loopline_core.store.trail_check import verify
from tests.support.scripted import call
from tests.support.system import System
from tests.system.promises.crash_points.trial import PARTS, Model, Platform, Trial, cross

ASKER, ANN, BO, CY, APPROVALS = (f"telegram:{number}" for number in (2, 3, 4, 5, -77))
RULES = [
    {
        "name": "refunds",
        "tool": "refund",
        "policy": "ask",
        "approvers": [ANN, BO, CY],
        "quorum": 2,
        "ask_in": APPROVALS,
        # So Bo has a copy in a direct message too.
        "escalate_to": [BO],
        "remind_after": 3600,
    },
    {"name": "huge", "tool": "refund", "when": "args.amount > 5000", "policy": "deny"},
]


class OwnCard(Trial):
    """A read, and then an effect that its requester approves."""

    def __init__(self, settings, cuts=()):
        super().__init__(cuts)

        @tool(effect="read")
        async def look() -> None:
            await cross("read", lambda: self.act("look"))

        @tool(effect="sensitive")
        async def deploy(version: str) -> None:
            await cross("effect", lambda: self.act(f"deploy {version}" if self.pressed else "unapproved"))

        self.pressed = False
        model = Model(call("look"), call("deploy", version="1.2"))
        self.system = System(settings(), (look, deploy), Platform(), model)

    async def converse(self):
        system, self.step = self.system, "deploy"
        await self.until_acknowledged(lambda: system.say("deploy it", dedup_key="telegram:1"))
        card = await system.next_card()
        await system.delivered()
        self.pressed = True
        await self.until_acknowledged(lambda: system.press(card))
        await self.settled()
        self.transcript = await system.transcript()

    def promises(self):
        shown, cut = self.system.channel.shown, self.cuts[0].role if self.cuts else ""
        unmarked = [text for text, marked in shown if not marked]
        deploys = self.done.count("deploy 1.2")
        unknown = any(entry.text.startswith("Outcome unknown") for entry in self.transcript)
        asked = Counter(
            sum(each.role == "tool" for each in request.entries) for request in self.system.model.requests
        )
        return {
            "the message is in the conversation once": [e.text for e in self.transcript if e.role == "user"]
            == ["deploy it"],
            "no more than the one step in flight is repeated": asked.total() + self.done.count("look")
            <= 4 + (cut == "worker"),
            "nothing unapproved": "unapproved" not in self.done,
            "the effect ran once, or is reported unknown": deploys == 1 or (deploys == 0 and unknown),
            "unknown only when its worker died": not unknown or (cut == "worker"),
            "the card shows its decision": [card.status for card in self.system.channel.cards.values()]
            == ["approved"],
            "everything arrives in order": list(dict.fromkeys(text for text, _ in shown)) == ["card", *PARTS],
            "a repeat is marked": len(unmarked) == len(set(unmarked)),
            "a resend only when the bot died": len(shown) - len(unmarked) <= (cut == "bot"),
            "each call has its result": [entry.role for entry in self.transcript].count("tool") == 2,
        }


class QuorumCard(Trial):
    """A private request, which two people decide in an approvals channel and in a direct message."""

    def __init__(self, settings, cuts=()):
        super().__init__(cuts)

        @tool(effect="write")
        async def refund(amount: int, ctx: ToolContext) -> None:
            voters = [each.id for each in ctx.approved_by]
            await cross("effect", lambda: self.act((self.step, amount, voters)))

        self.stale, self.answers = [], []
        self.system = System(settings(rules=RULES), (refund,), Platform(), Model(call("refund", amount=900)))

    async def converse(self):
        system = self.system
        await self.take("ask", lambda: system.say("refund it", ASKER, dedup_key="telegram:1"))
        card = await system.next_card()
        await self.press("early vote", card, APPROVALS, CY)
        await self.press("refused edit", card, BO, BO, "edit", arguments='{"amount": 9000}')
        await self.press("taken edit", card, APPROVALS, ANN, "edit", arguments='{"amount": 500}')
        card = await system.next_card()
        await self.press("vote", card, APPROVALS, ANN)
        await self.press("last vote", card, BO, BO)
        self.transcript = await system.transcript(ASKER)
        self.trail = [entry.facts async for entry in trail.entries(system.store)]
        self.trail_faults = (await verify(system.store)).faults

    async def press(self, step, card, chat, person, choice="approve", **words):
        copy = await self.system.copy_of(card, chat)
        result = await self.take(step, lambda: self.system.press(copy, choice, person, key=step, **words))
        self.answers.append(result.text)

    async def take(self, step, handing_over):
        """Cards are read after each step, since the next one's redrawing would hide a stale one."""
        result = await super().take(step, handing_over)
        for shown in self.system.channel.messages.values():
            stored = await approvals.load_counted(self.system.store, shown.request.id)
            if (shown.standing, shown.edit_problem) != (stored.standing, stored.edit_problem):
                self.stale.append((step, shown.route.session_id))
        return result

    def promises(self):
        channel = self.system.channel
        unknown = any("Outcome unknown" in entry.text for entry in self.transcript)
        cards = sorted((each.route.session_id, each.standing) for each in channel.messages.values())
        endings = ("Approved by User 3 and User 4.", "Replaced: User 3 changed the arguments.")
        recorded = [
            (facts["kind"], facts.get("status"), facts.get("subject") or facts.get("user"))
            for facts in self.trail
            if facts["kind"] != "rules"
        ]
        return {
            "the effect ran once, with two votes for its arguments, or is reported unknown": self.done
            in ([("last vote", 500, [ANN, BO])], *([[]] if unknown else [])),
            "unknown only when its worker died": not unknown
            or any(cut[:2] == ("last vote", "worker") for cut in self.cuts),
            "the run ends in words": [*dict.fromkeys(text for text, _ in channel.shown)] == ["card", *PARTS],
            "a repeat is marked": sum(not marked for _, marked in channel.shown) <= 6 + len(PARTS),
            "the editors are told": self.answers[1].startswith("Not changed")
            and self.answers[2] == endings[1],
            f"every copy follows each step, but for {self.stale}": not self.stale,
            "every copy shows how it ended": cards
            == [(chat, ending) for chat in sorted((ASKER, BO, APPROVALS)) for ending in endings],
            "the trail verifies": not self.trail_faults,
            f"the trail holds each thing once: {recorded}": recorded
            == [
                ("ask", None, None),
                ("vote", "approve", CY),
                ("edit", "proposed", BO),
                ("edit", "refused", BO),
                ("edit", "proposed", ANN),
                ("approval", "edited", ANN),
                ("ask", None, None),
                ("vote", "approve", ANN),
                ("vote", "approve", BO),
                ("approval", "approved", BO),
                ("call", None, f"{ANN} {BO}"),
                ("result", "unknown" if unknown else "ok", ASKER),
            ],
        }
