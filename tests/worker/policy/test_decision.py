from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum

import pytest

from loopline import tool
from loopline_core.approvals import Demand, Roster
from loopline_core.configuration import build_settings
from loopline_core.messages import Route, Sender
from worker.policy.decision import Allow, Always, Ask, Deny, decide
from worker.policy.rules import policy_for
from worker.policy.variables import argv_of, variables_of
from worker.tools.decorator import as_tool

SATURDAY_NIGHT = datetime(2026, 12, 26, 23, 30, tzinfo=UTC)


class Env(Enum):
    STAGING = "staging"
    PRODUCTION = "production"


@tool(effect="write")
def pay(amount: Decimal | float = 1, count: int = 1, env: Env = Env.PRODUCTION) -> None: ...


def rule(name, policy, when="", **fields):
    return {"name": name, "policy": policy, "when": when, **fields}


def decision(*rules, arguments=None, effect="write", concerns=(), granted=(), members=None, **settings):
    settings = build_settings(rules=rules, **settings)
    variables = variables_of(
        as_tool(pay),
        arguments or {},
        sender=Sender(id="slack:U1"),
        route=Route(channel="slack", session_id="slack:C1:1.2", line="slack", chat="C1", private=False),
        now=SATURDAY_NIGHT,
        roster=Roster(settings, members or {}),
        settings=settings,
    )
    return decide(policy_for("pay", settings, effect), variables, concerns, Always({*granted}, "pay"))


def asked_by(found):
    assert isinstance(found, Ask), found
    return [demand.rule or demand.reason for demand in found.demands]


def test_deny_beats_ask_and_ask_beats_allow_and_every_ask_stands():
    asks = [rule("free", "allow"), rule("one", "ask"), rule("two", "ask"), rule("other", "deny", tool="x")]
    assert asked_by(decision(*asks)) == ["one", "two"]
    assert decision(*asks, rule("no", "deny", "true", reason="Never.")) == Deny("no", "Never.")


def test_the_tools_effect_decides_just_when_no_rule_matches():
    assert asked_by(decision(rule("a", "allow", "false"), effect="sensitive")) == ["This tool is sensitive."]
    assert decision(rule("a", "allow", "true"), effect="sensitive") == Allow("a")
    assert decision(rule("a", "ask", "false")) == Allow()


def test_tool_rules_and_the_lists_are_rules_with_no_condition():
    assert asked_by(decision(rule("a", "allow"), ask_tools="p*")) == [
        "The operator requires approval for this tool."
    ]
    assert asked_by(decision(rule("a", "ask"), tool_rules={"pay": {"policy": "allow"}})) == ["a"]


@pytest.mark.parametrize(
    ("when", "arguments"),
    [
        ('args.env == "production"', {}),
        ("args.count == 900", {"count": "900"}),
        ("args.amount > 100", {"amount": "100.01"}),
        ("args.count > 100 && args.amount == 1", {"count": 10**30}),
        ('tool == "pay" && user.id == "slack:U1" && !user.owner // a comment', {}),
        ('chat.id == "slack:C1" && chat.channel == "slack" && !chat.private && trigger == ""', {}),
        ('now.getDayOfWeek("Europe/Berlin") == 0 && now.getDayOfWeek() == 6', {}),
        ('user.groups == ["sre", "everyone"]', {}),
    ],
)
def test_a_condition_sees_what_the_tool_will_get_and_who_asks_where_and_when(when, arguments):
    groups = {"sre": ["slack:S1"], "finance": ["slack:U2"], "everyone": ["slack:*"]}
    found = decision(
        rule("a", "allow", when), arguments=arguments, groups=groups, members={"slack:S1": ["slack:U1"]}
    )
    assert found == Allow("a")


@pytest.mark.parametrize(
    ("when", "arguments"),
    [
        ("args.amont < 5", {}),
        ("args.env < 5", {}),
        ("args.env", {}),
        ("args.amount < 5", {"amount": float("nan")}),
        ('argv[0] == "ls"', {}),
        ('!("sre" in user.groups)', {}),
    ],
)
def test_a_condition_that_cannot_be_evaluated_never_allows_and_matches_for_ask_and_deny(when, arguments):
    given = {"arguments": arguments, "groups": {"sre": ["slack:S1"]}}
    others = [rule(f"other{number}", "deny", f"args.count == -{number}") for number in range(30)]

    assert asked_by(decision(*others, rule("a", "allow", when), effect="sensitive", **given)) == [
        "This tool is sensitive."
    ]
    (demand,) = decision(rule("a", "ask", when), *others, **given).demands
    assert ("could not be checked" in demand.reason, demand.grant) == (True, None)
    assert decision(*others, rule("a", "deny", when), **given).rule == "a"


def test_always_lifts_just_the_reason_that_asked():
    (sensitive,) = decision(effect="sensitive").demands
    one, two = decision(rule("one", "ask"), rule("two", "ask")).demands

    assert decision(effect="sensitive", granted=[sensitive.grant]) == Allow("always")
    assert asked_by(decision(rule("one", "ask"), granted=[sensitive.grant])) == ["one"]
    assert asked_by(decision(rule("one", "ask"), rule("two", "ask"), granted=[one.grant])) == ["two"]
    assert asked_by(decision(rule("two", "ask", approvers=["slack:U2"]), granted=[two.grant])) == ["two"]
    doubt = [Demand(reason="A plugin asks.")]
    assert asked_by(decision(effect="sensitive", granted=[sensitive.grant], concerns=doubt)) == [
        "A plugin asks."
    ]
    assert asked_by(decision(rule("free", "allow"), concerns=doubt)) == ["A plugin asks."]


def test_argv_is_the_words_of_one_plain_command():
    assert argv_of("""git log  --format='%h $x' "a b" ./é""") == [
        "git",
        "log",
        "--format=%h $x",
        "a b",
        "./é",
    ]
    chains = ["ls; x", "ls && x", "ls | x", "ls & x", "ls\nx", "ls > f", "ls < f", "(ls)", "ls # x"]
    expansions = [
        "ls $x",
        'ls "$(x)"',
        "ls `x`",
        "ls *",
        "ls ~",
        "ls {a,b}",
        "l\\s",
        "A=1 ls",
        "ls 'x",
        " ",
        None,
    ]
    assert [each for each in chains + expansions if argv_of(each) is not None] == []
