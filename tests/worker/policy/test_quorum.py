"""Votes, cards in other chats, reminders, edits and previews, through the real store, worker and courier."""

import asyncio
import json

import pytest

from bot.channel import ChatClosed
from loopline import NeedsApproval, ToolContext, tool
from loopline_core.approvals import Edit
from loopline_core.messages import Sender
from loopline_core.settings.rules import RuleSettings
from loopline_core.store import approvals, trail
from loopline_core.store.keys import Key
from loopline_core.transcript import Entry
from tests.support.refunds import HUGE, LARGE
from tests.support.scripted import call
from tests.support.system import OWNER, RecordingChannel
from tests.support.waiting import until
from worker.models.interface import ModelReply
from worker.policy.following import adopt_rules

ASKER, ANN, BO, CY, BOSS = (f"telegram:{number}" for number in (2, 3, 4, 5, 9))
GROUP, APPROVALS = "telegram:-5", "telegram:-77"
FINANCE = {"finance": [ASKER, ANN, BO, CY]}


@pytest.fixture
def refund(done):
    def balance(amount):
        return f"- balance 1000\n+ balance {1000 - amount}"

    @tool(effect="write", preview=balance)
    def refund(amount: int, ctx: ToolContext, order: str = "A1") -> str:
        done.append((amount, ctx.sender.id, sorted(each.id for each in ctx.approved_by)))
        return f"refunded {amount}"

    return refund


@pytest.fixture
def team(start, refund):
    async def team(*others, channel=None, **changes):
        return await start(refund, channel=channel, groups=FINANCE, rules=[LARGE | changes, HUGE, *others])

    return team


async def ask(system, amount=900, chat=GROUP):
    system.model.will(call("refund", amount=amount))
    await system.say("refund", ASKER, chat)
    return await system.next_card()


async def shows(system, card, words, chat=None):
    def drawn():
        return system.channel.copies[card.request.id, chat] if chat else system.channel.cards[card.request.id]

    await until(lambda: words in drawn().standing, what=lambda: f"{words!r} in {drawn().standing!r}")
    return drawn()


async def change_rules(system, *rules, groups=FINANCE):
    await adopt_rules(system.runtime, RuleSettings(rules=rules, groups=groups))


async def test_two_different_approvers_are_needed_and_the_tool_knows_who(team, done):
    system = await team()
    card = await ask(system)
    assert (card.standing, card.choices, card.cards) == ("Waiting for 2 approvals.", ("approve", "deny"), ())
    assert card.request.dry_run == "- balance 1000\n+ balance 100"

    for person in (ASKER, OWNER):
        assert (await system.press(card, user=person)).verdict == "not_allowed"
    await asyncio.gather(system.press(card, user=ANN), system.press(card, user=ANN))
    assert (await shows(system, card, "User 3 approved. Waiting for 1 more.")).awaited == (BO, CY)
    assert done == []

    await asyncio.gather(system.press(card, user=BO), system.press(card, user=BO))
    assert (await system.next_sent(GROUP)).text == "result: refunded 900"
    await shows(system, card, "Approved by User 3 and User 4.")
    assert done == [(900, ASKER, [ANN, BO])]


async def test_one_denial_ends_it_and_the_model_reads_the_reason(team, done):
    system = await team()
    card = await ask(system)
    await system.press(card, user=ANN)
    assert (await system.press(card, "deny", BO, reason="x" * 501)).verdict == "invalid"
    await system.press(card, "deny", BO, reason="It was\nrefunded on Monday.")

    assert "Denied by User 4: It was refunded on Monday." in (await system.next_sent(GROUP)).text
    assert ((await system.press(card, user=CY)).verdict, done) == ("closed", [])


async def test_a_rule_denies_with_its_reason_and_small_calls_run_freely(team, done):
    system = await team()
    system.model.will([call("refund", amount=5), call("refund", amount=9000)])
    assert await system.ask("go", ASKER) == 'result: Not run: the rule "huge" denies this call. Use the bank.'
    assert (done, system.channel.cards) == ([(5, ASKER, [])], {})


async def test_every_matching_rule_must_be_satisfied(team, done):
    system = await team({"name": "boss", "policy": "ask", "approvers": [BOSS]})
    card = await ask(system)
    for person in (ANN, BO, CY):
        assert (await system.press(card, user=person)).approval.status == "waiting"
    await system.press(card, user=BOSS)
    await system.next_sent(GROUP)
    assert done == [(900, ASKER, [ANN, BO, CY, BOSS])]


async def test_a_private_request_goes_to_the_approvers_with_nothing_else_of_the_chat(team, done):
    system = await team()
    await system.ask("my secret plan", ASKER)
    said = Entry(role="assistant", text="The parcel was lost.", calls=(call("refund", amount=900),))
    system.model.will(ModelReply(said))
    await system.say("refund them, the secret is that we forgot", ASKER)
    card = await system.next_card()
    assert (card.actions, [each.route.session_id for each in card.cards]) == ((), [ANN, BO, CY])

    await system.copy_of(card, CY)
    copy = await system.copy_of(card, ANN)
    assert (copy.request.said, "secret" in copy.dump(), "edit" in copy.actions) == (said.text, False, True)
    await system.press(copy, user=ANN)
    await shows(system, card, "User 3 approved")
    await system.press(await system.copy_of(card, BO), user=BO)
    for chat in (None, ANN, BO, CY):
        await shows(system, card, "Approved by User 3 and User 4.", chat)
    await system.settled()
    assert (len(done), system.sent_to(ANN)) == (1, [])


@pytest.mark.parametrize(
    ("ask_in", "chat", "copies"),
    [
        (APPROVALS, None, [APPROVALS]),
        (f"{APPROVALS}:8", GROUP, [f"{APPROVALS}:8"]),
        ("dm", GROUP, [ANN, BO, CY]),
        (BOSS, GROUP, [BOSS]),
    ],
)
async def test_a_rule_says_where_its_card_goes(team, ask_in, chat, copies):
    system = await team(ask_in=ask_in)
    card = await ask(system, chat=chat)
    assert [each.route.session_id for each in card.cards] == copies
    assert (await system.press(await system.copy_of(card, copies[0]), user=ANN)).verdict == "recorded"


async def test_a_quorum_that_cannot_be_reached_says_so_at_once(team):
    system = await team(approvers=[ASKER, ANN, "slack:U1"])
    assert (await ask(system)).status == "unreachable"


@pytest.mark.parametrize(("blocked", "status"), [({ANN}, "waiting"), ({ANN, BO, CY}, "undeliverable")])
async def test_the_requester_sees_which_copies_were_lost(team, blocked, status):
    class Blocked(RecordingChannel):
        async def send(self, send, part):
            if send.entry.route.session_id in blocked:
                raise ChatClosed("they have not started the bot")
            return await super().send(send, part)

    system = await team(channel=Blocked())
    id = (await ask(system, chat=None)).request.id
    await until(
        lambda: {each.route.session_id for each in system.channel.cards[id].cards if each.lost} == blocked
    )
    assert system.channel.cards[id].status == status


async def test_a_card_that_waits_is_escalated_and_reminded_of_three_times(team, done):
    system = await team(remind_after=900, escalate_to=[BOSS], ask_in=APPROVALS)
    card = await ask(system, chat=None)
    id = card.request.id
    await system.press(await system.copy_of(card, APPROVALS), user=ANN)
    assert (await system.press(card, user=BOSS)).verdict == "not_allowed"

    for seconds, age in ((900, "15 min"), (900, "30 min"), (1800, "60 min")):
        for field in ("asked_ms", "reminded_ms"):
            await system.store.call("HINCRBY", Key.APPROVAL + id, field, -seconds * 1000)
        await system.store.call("ZADD", Key.TIMERS, "XX", 0, f"remind {id}")
        reminder = await system.next_sent(APPROVALS)
        assert (reminder.reminder, f"User 2 has waited {age}" in reminder.text) == (True, True)
    assert (await system.store.call("ZSCORE", Key.TIMERS, f"remind {id}"), system.sent_to(ASKER)) == (
        None,
        [],
    )

    await system.press(await system.copy_of(card, BOSS), user=BOSS)
    await system.next_sent(ASKER)
    assert done == [(900, ASKER, [ANN, BOSS])]


async def test_a_revoked_approvers_vote_is_void_even_once_the_card_has_closed(team, done):
    system = await team()
    card = await ask(system)
    await system.press(card, user=ANN)
    await system.ask("/revoke 3")
    await system.ask("/allow 3")
    assert (await system.press(card, user=BO)).approval.status == "waiting"

    await system.worker.stop()
    assert (await system.press(card, user=CY)).approval.status == "approved"
    await system.ask("/revoke 5")
    await system.start_worker()
    assert ((await system.next_card()).awaited, done) == ((ANN, BO), [])


async def test_a_waiting_card_follows_its_rule(team, done):
    system = await team()
    card = await ask(system, chat=None)
    await system.press(await system.copy_of(card, ANN), user=ANN)

    await change_rules(system, LARGE, groups={"finance": [BO, CY, BOSS]})
    await system.press(await system.copy_of(card, BOSS), user=BOSS)
    await shows(system, card, "User 9 approved. Waiting for 1 more.")

    await change_rules(system, LARGE | {"quorum": 1}, groups={"finance": [BO, CY, BOSS]})
    await shows(system, card, "Approved by User 9.")
    await system.next_sent(ASKER)
    assert done == [(900, ASKER, [BOSS])]


async def test_a_rule_that_is_added_while_a_card_waits_asks_for_just_what_is_missing(team, done):
    system = await team()
    card = await ask(system)
    await change_rules(system, LARGE, {"name": "boss", "policy": "ask", "approvers": [BOSS]})
    for person in (ANN, BO):
        await system.press(card, user=person)

    second = await system.next_card()
    assert (second.awaited, done) == ((BOSS,), [])
    await system.press(second, user=BOSS)
    await system.next_sent(GROUP)
    assert done == [(900, ASKER, [ANN, BO, BOSS])]


async def test_an_edit_voids_the_votes_keeps_the_requester_and_is_told_to_the_model(team, done):
    system = await team()
    card = await ask(system)
    await system.press(card, user=BO)
    assert (await system.press(card, "edit", ANN, arguments='{"amount": 500}')).verdict == "recorded"

    edited = await system.next_card()
    assert (edited.request.edited_by, edited.request.changes) == ("User 3", "amount 900 → 500")
    assert (edited.votes, edited.request.dry_run[-3:]) == ((), "500")
    assert (await system.press(card, user=CY)).verdict == "closed"
    for person in (ANN, CY):
        await system.press(edited, user=person)
    reply = (await system.next_sent(GROUP)).text
    assert reply == """result: [User 3 changed this call's arguments to {"amount": 500}]\nrefunded 500"""
    assert done == [(500, ASKER, [ANN, CY])]


async def test_a_bad_edit_says_why_and_changes_nothing(team, done):
    system = await team()
    card = await ask(system)
    await system.press(card, user=BO)
    for arguments, cause in [
        ("amount=5", "not valid JSON"),
        ("[5]", "must be a JSON object"),
        ('{"amount": "lots"}', "amount: Input should be a valid integer"),
        ('{"amount": 5, "amuont": 5}', "amuont"),
        ('{"amount": 9000}', "Use the bank."),
        ('{"amount": 900}', "changes nothing"),
    ]:
        result = await system.press(card, "edit", ANN, arguments=arguments)
        assert (result.verdict, cause in result.text) == ("invalid", True), result.text
    assert (await system.press(card, "edit", OWNER, arguments='{"amount": 5}')).verdict == "not_allowed"

    await system.press(card, user=ANN)
    await system.next_sent(GROUP)
    assert (done, len(system.channel.cards)) == ([(900, ASKER, [ANN, BO])], 1)
    assert sum(entry.role == "note" for entry in await system.transcript(GROUP)) == 2


async def test_no_vote_slips_in_while_an_edit_waits_for_a_worker(team, done):
    system = await team(quorum=1)
    card = await ask(system)
    await system.worker.stop()
    editing = asyncio.create_task(system.press(card, "edit", ANN, arguments='{"amount": 50}'))
    await shows(system, card, "Checking an edit by User 3.")
    assert (await system.press(card, user=BO)).verdict == "busy"

    await system.start_worker()
    await editing
    await system.next_sent(GROUP)
    assert done == [(50, ASKER, [])]


async def test_each_card_of_a_round_shows_the_plan_and_one_can_be_edited_while_the_others_wait(team, done):
    system = await team(quorum=1)
    system.model.will([call("refund", amount=amount) for amount in (200, 5, 300)])
    await system.say("go", ASKER, GROUP)
    one, two = await system.next_card(), await system.next_card()
    assert one.request.plan == ("Refund: amount=200", "Refund: amount=5", "Refund: amount=300")
    assert (one.request.step, two.request.step) == (1, 3)

    await system.press(two, "edit", ANN, arguments='{"amount": 400}')
    edited = await system.next_card()
    await system.press(edited, user=ANN)
    assert ((await approvals.load(system.store, one.request.id)).status, done) == ("waiting", [])
    await system.press(one, user=BO)
    await system.next_sent(GROUP)
    assert ([each[0] for each in done], len(system.channel.cards)) == ([200, 5, 400], 3)


async def test_a_preview_that_fails_or_hangs_does_not_hold_the_card_back(start):
    async def plan(env):
        await asyncio.sleep(60 if env == "slow" else 0)
        raise OSError("no kubeconfig")

    @tool(preview=plan, timeout=0.05)
    def deploy(env: str) -> None: ...

    system = await start(deploy)
    system.model.will([call("deploy", env="slow"), call("deploy", env="broken")])
    await system.say("go")
    cards = [(await system.next_card()).request for _ in range(2)]
    assert [(json.loads(each.arguments)["env"], each.dry_run) for each in cards] == [
        ("slow", "(No preview: it took too long.)"),
        ("broken", "(No preview: OSError: no kubeconfig)"),
    ]


def test_a_preview_cannot_take_what_its_tool_lacks():
    with pytest.raises(TypeError, match="the tool has no region"):
        tool(name="deploy", preview=lambda region: "")(lambda env: None)


async def test_always_for_the_tool_does_not_lift_the_tools_own_demand(start, done):
    @tool
    def pay(amount: int, ctx: ToolContext) -> None:
        if amount > 100 and not ctx.approved:
            raise NeedsApproval("That is over 100.")
        done.append(amount)

    system = await start(pay)
    for amount, reason in ((5, "This tool is sensitive."), (500, "That is over 100.")):
        system.model.will(call("pay", amount=amount))
        await system.say("pay")
        card = await system.next_card()
        assert card.request.reason == reason
        await system.press(card, "always")
        await system.next_sent()
    system.model.will(call("pay", amount=600))
    await system.ask("pay")
    assert (done, len(system.channel.cards)) == ([5, 500, 600], 2)


async def recorded(system, kind):
    found = [entry.facts async for entry in trail.entries(system.store)]
    return [(facts["user"], facts["status"]) for facts in found if facts["kind"] == kind]


async def test_a_vote_that_is_repeated_after_another_is_recorded_once(team):
    system = await team(quorum=3)
    card = await ask(system)
    for person in (ANN, BO, ANN):
        result = await system.press(card, user=person)
    assert result.text == "You have approved already. User 3 and User 4 approved. Waiting for 1 more."
    assert await recorded(system, "vote") == [(ANN, "approve"), (BO, "approve")]


async def test_an_edit_that_is_handed_over_again_is_proposed_once_and_gets_the_same_answer(team):
    system = await team()
    card = await ask(system)
    for amount, verdict in ((9000, "invalid"), (500, "recorded")):
        for _ in range(2):
            result = await system.press(card, "edit", ANN, arguments=f'{{"amount": {amount}}}', key=verdict)
            assert result.verdict == verdict
    assert [status for _, status in await recorded(system, "edit")] == ["proposed", "refused", "proposed"]


async def test_a_quorum_that_came_to_be_met_during_a_bad_edit_closes_the_card(team, done):
    system = await team()
    card = await ask(system)
    await system.press(card, user=BO)
    edit = Edit(by=Sender(id=ANN), arguments='{"amount": 9000}')
    # With no waking of the run yet, as when its chat is busy.
    *proposing, waking = approvals.propose_edit(card, edit)
    await system.store.apply(proposing)
    await change_rules(system, LARGE | {"quorum": 1}, HUGE)
    await until(lambda: system.channel.cards[card.request.id].revision == 2)

    await system.store.apply([waking])
    await shows(system, card, "Approved by User 4.")
    await system.next_sent(GROUP)
    assert done == [(900, ASKER, [BO])]


async def test_a_new_approver_gets_a_copy_though_a_vote_lands_during_the_recount(team, monkeypatch):
    system = await team()
    card = await ask(system, chat=None)
    copy, change = await system.copy_of(card, ANN), approvals.change

    async def after_a_vote(*arguments):
        monkeypatch.setattr(approvals, "change", change)
        await system.press(copy, user=ANN)
        return await change(*arguments)

    monkeypatch.setattr(approvals, "change", after_a_vote)
    await change_rules(system, LARGE, groups={"finance": [ANN, BOSS]})
    assert (await system.copy_of(card, BOSS)).standing == "User 3 approved. Waiting for 1 more."


async def test_an_edit_of_an_argument_that_was_left_out_shows_its_default(team):
    system = await team()
    await system.press(await ask(system), "edit", ANN, arguments='{"amount": 900, "order": "B2"}')
    assert (await system.next_card()).request.changes == 'order "A1" → "B2"'
