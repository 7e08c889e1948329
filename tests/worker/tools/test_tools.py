import asyncio
import sys
import threading
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from loopline import ToolContext, tool
from loopline_core.configuration import build_settings
from loopline_core.messages import Profile
from loopline_core.settings.fields import SettingsError
from loopline_core.store import runs
from loopline_core.transcript import Entry, ToolCall
from tests.support.scripted import call, echo
from tests.support.waiting import until
from worker.models.interface import ModelReply
from worker.policy.rules import policy_for
from worker.tools.decorator import tool_of
from worker.tools.results import Child, Delegation
from worker.tools.toolbox import load_tools


class Address(BaseModel):
    city: str


def test_the_schema_comes_from_the_signature_and_the_docstring():
    @tool(effect="read")
    def ship(
        to: Address, ctx: ToolContext, json: Literal["a", "b"] = "a", n: Annotated[int, Field(gt=0)] = 1
    ):
        """Ship a parcel.

        Args:
            to: Where to.
        """
        return to.city

    spec = tool_of(ship).spec
    assert (spec.name, spec.description, spec.parameters["required"]) == ("ship", "Ship a parcel.", ["to"])
    assert list(spec.parameters["properties"]) == ["to", "json", "n"]
    assert spec.parameters["properties"]["to"]["description"] == "Where to."
    assert ship(Address(city="Oslo"), None) == "Oslo", "it stays an ordinary function"
    with pytest.raises(ValueError, match="n: Input should be greater than 0"):
        tool_of(ship).validate({"to": {"city": "Oslo"}, "n": 0})


@pytest.mark.parametrize(
    ("name", "effect", "settings", "action"),
    [
        ("look", "read", {}, "allow"),
        ("save", "write", {}, "allow"),
        ("save", "sensitive", {}, "ask"),
        ("Drop_table", "read", {}, "ask"),
        ("drop_table", "read", {"allow_tools": "drop_*"}, "allow"),
        ("look", "read", {"ask_tools": "look"}, "ask"),
        ("look", "read", {"allow_tools": "look", "deny_tools": "*"}, "deny"),
        (
            "git_log",
            "sensitive",
            {"tool_rules": {"git_log": {"policy": "allow"}, "git_*": {"policy": "deny"}}},
            "allow",
        ),
    ],
)
def test_policy(name, effect, settings, action):
    assert policy_for(name, build_settings(**settings), effect).action == action


async def test_tools_are_limited_by_user_and_channel_even_when_called_unoffered(start):
    @tool(effect="read")
    def payroll() -> str:
        return "figures"

    @tool(effect="read")
    def huddle() -> str:
        return "started"

    system = await start(
        payroll, huddle, tool_rules={"payroll": {"users": "telegram:1"}, "huddle": {"channels": "slack"}}
    )
    system.model.will(call("payroll"), echo, call("payroll"), echo, call("huddle"))
    assert await system.ask("go") == "result: figures"
    assert "no tool named" in await system.ask("go", user="telegram:2")
    assert "no tool named" in await system.ask("go")


def test_a_tools_file_named_like_our_packages_shadows_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "worker.py").write_text("from loopline import tool\n@tool\ndef ping(): ...\n")
    assert [each.name for each in load_tools(str(tmp_path / "worker.py"))] == ["ping"]
    assert hasattr(sys.modules["worker"], "machine")


@pytest.mark.parametrize(
    ("source", "cause"), [("x = (", "SyntaxError"), ("x = 1", "no tools"), (None, "FileNotFound")]
)
def test_a_bad_tools_file_is_named_with_its_cause(tmp_path, monkeypatch, source, cause):
    monkeypatch.setattr(sys, "path", list(sys.path))
    if source:
        (tmp_path / "mine.py").write_text(source)
    with pytest.raises(SettingsError, match=f"LOOPLINE_TOOLS: .*mine.py .*{cause}"):
        load_tools(str(tmp_path / "mine.py"))


async def test_reads_run_in_parallel_and_effects_one_by_one_in_order(start):
    both_reading, log = threading.Barrier(2, timeout=20), []

    @tool(effect="read")
    def read(name: str) -> None:
        both_reading.wait()
        log.append("read")

    @tool(effect="write")
    async def save(name: str) -> None:
        log.append(f"begin {name}")
        await asyncio.sleep(0.02)
        log.append(f"end {name}")

    system = await start(read, save)
    system.model.will(
        [
            call(*each[:1], name=each[1])
            for each in [("save", "a"), ("read", "b"), ("read", "c"), ("save", "d")]
        ]
    )
    await system.ask("go")
    assert log == ["begin a", "end a", "read", "read", "begin d", "end d"]


async def test_a_final_tools_result_is_the_reply(start):
    @tool(effect="read", final=True)
    def forecast() -> dict:
        return {"sky": "晴"}

    system = await start(forecast)
    system.model.will(call("forecast"))
    assert (await system.ask("go"), len(system.model.requests)) == ('{"sky": "晴"}', 1)


async def test_a_long_result_keeps_head_and_tail_and_is_saved_whole(start):
    whole = "head" + "x" * 50_000 + "tail"

    @tool(effect="read")
    def dump() -> str:
        return whole

    system = await start(dump)
    system.model.will(call("dump"), "ok")
    await system.ask("go")
    seen = system.model.requests[1].entries[-1].text
    assert (seen[:4], seen[-4:], len(seen) <= 20_000) == ("head", "tail", True)
    [saved] = system.settings.home.rglob("result-*")
    assert (saved.read_text(), saved.name in seen) == (whole, True)


async def test_nothing_runs_on_cut_off_unparsable_or_too_many_calls(start):
    done = []

    @tool(effect="write")
    def save(n: int = 0) -> None:
        done.append(n)

    system = await start(save, max_calls_per_round=2)
    cut_off = ModelReply(Entry(role="assistant", calls=(call("save", n=9),)), truncated=True)
    system.model.will(
        cut_off, ToolCall(id="c", name="save", arguments='{"n": 9'), [call("save", n=n) for n in range(3)]
    )
    await system.ask("go")
    told = [request.entries[-1].text for request in system.model.requests[1:]]
    assert ["token limit" in told[0], "invalid arguments" in told[1], "2 calls at most" in told[2]] == [
        True
    ] * 3
    assert done == [0, 1]


async def test_a_tool_that_exits_or_leaks_a_secret_harms_nothing(start):
    @tool(effect="read")
    def leak() -> str:
        sys.exit("the key is sk-very-secret")

    system = await start(leak, openai_api_key="sk-very-secret")
    system.model.will(call("leak"))
    assert "the key is [secret]" in await system.ask("go, with sk-very-secret")
    assert "sk-very" not in repr(system.model.requests) + repr(system.channel.events)


@tool(effect="read")
def delegate(questions: list[str]) -> Delegation:
    return Delegation([Child(text=question, profile=Profile(kind="helper")) for question in questions])


async def test_children_run_while_the_parent_holds_no_slot(start):
    system = await start(delegate, concurrency=1)
    system.model.will(call("delegate", questions=["a", "b"]))
    assert await system.ask("go") == "result: echo: a\n\necho: b"


async def test_a_child_can_neither_delegate_nor_ask_for_approval(start):
    @tool
    def deploy() -> None: ...

    system = await start(delegate, deploy)
    system.model.will(call("delegate", questions=["a"]), call("delegate", questions=["b"]), call("deploy"))
    assert "a child run cannot ask" in await system.ask("go")
    assert "cannot delegate" in system.model.requests[2].entries[-1].text
    assert system.channel.cards == {}


@pytest.mark.parametrize("ended_by", ["/stop", "timeout"])
async def test_a_parents_end_is_its_childrens(start, ended_by):
    system = await start(delegate, run_timeout=1 if ended_by == "timeout" else 0, lease_seconds=2)

    @tool(effect="read")
    def patient() -> Delegation:
        return Delegation([Child(text="a", profile=Profile(kind="helper", timeout=0))])

    system.runtime.toolbox.add(patient)
    system.model.will(call("patient"), lambda request: asyncio.Event().wait())
    await system.say("go")
    await until(lambda: len(system.model.requests) == 2)
    if ended_by == "/stop":
        await system.say("/stop")

    assert (await system.next_sent()).outcome == ("cancelled" if ended_by == "/stop" else "timeout")
    await system.settled()
    assert (await runs.open_runs(system.store, "telegram:1"), len(system.model.requests)) == ([], 2)


async def test_a_final_tool_with_nothing_to_say_leaves_the_reply_to_the_model(start):
    @tool(effect="read", final=True)
    def forecast() -> str:
        return ""

    system = await start(forecast)
    system.model.will(call("forecast"), "No forecast today.")
    assert await system.ask("go") == "No forecast today."
