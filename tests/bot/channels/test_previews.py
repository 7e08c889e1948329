"""Live replies, on both platforms."""

import asyncio

import pytest

from bot.previews.posts import POSTED
from bot.previews.progress import Progress
from loopline import tool
from loopline_core.events import LiveEvent
from loopline_core.messages import Profile, Route
from loopline_core.store.channel_state import ChannelState
from loopline_core.transcript import Entry
from tests.support.scripted import Script, call
from tests.support.waiting import until
from worker.models.interface import ModelReply
from worker.tools.results import Child, Delegation


class Puppet(Script):
    """A model that streams what the test feeds it, and then takes its script's next step."""

    def __init__(self):
        super().__init__()
        self.feed = asyncio.Queue()

    def write(self, text, kind="delta"):
        self.feed.put_nowait((kind, text))

    def finish(self, step):
        self.will(step)
        self.feed.put_nowait(None)

    async def complete(self, request, listener=None):
        while piece := await self.feed.get():
            listener(*piece)
        return await super().complete(request)


@pytest.fixture
def model(quick_previews):
    return Puppet()


async def shows(chat, text):
    return await until(
        lambda: next((each for each in chat.messages if text in each.text), None), what=lambda: chat.texts
    )


async def previewing(chat, model):
    chat.mention("go")
    model.write("half an answer")
    return await shows(chat, "half an answer")


async def test_words_beside_a_call_stand_in_the_chat_once(platform, launch, model):
    finished = asyncio.Event()

    @tool(effect="read")
    async def look_up() -> str:
        """Look it up."""
        await finished.wait()
        return "found"

    system, chat = await launch(look_up, model=model), platform.private()
    preview = await previewing(chat, model)
    model.finish(ModelReply(Entry(role="assistant", text="half an answer", calls=(call("look_up"),))))
    await until(lambda: "look_up" in preview.text and len(chat.messages) == 2)
    assert "half an answer" not in preview.text
    finished.set()
    model.finish("the end")
    await system.settled()
    await until(lambda: chat.texts == ["half an answer", "the end"])


async def test_a_sign_of_life_then_tools_and_text_then_the_reply_alone(platform, launch, model):
    finished = asyncio.Event()

    @tool(effect="read")
    async def look_up(query: str) -> str:
        """Look it up."""
        await finished.wait()
        return "found"

    await launch(look_up, model=model)
    chat = platform.group()
    chat.mention("go")
    await until(lambda: platform.signs_of_life(chat))
    model.finish(call("look_up", query="rain\ntomorrow"))
    preview = await shows(chat, "⏳ look_up rain tomorrow")
    finished.set()
    await shows(chat, "✓ look_up rain tomorrow")
    for piece, seen in (
        ("a_b, x < 3 <!here> **un", "x < 3"),
        ("closed\n``", "closed"),
        ("`py\nprint(", "print("),
    ):
        model.write(piece)
        assert await shows(chat, seen) is preview and not platform.pings(preview)
    model.finish("**Rain**")
    answer = await until(lambda: next((each for each in chat.messages if each.text == "Rain"), None))
    await until(lambda: chat.messages == [answer])
    assert platform.bold(answer) == ["Rain"] and not answer.edits and not platform.server.refusals


async def test_a_fast_answer_leaves_no_trace_of_a_preview(platform, launch, no_previews, monkeypatch):
    system, chat, touched = await launch(), platform.private(), []
    for method in ("set_if_absent", "set_field", "field"):
        monkeypatch.setattr(ChannelState, method, lambda *given: touched.append(given))
    chat.say("hi")
    await chat.next_message()
    await system.settled()
    assert len(chat.sent) == 1 and not touched and not platform.signs_of_life(chat)
    await until(lambda: not system.channel._previews._live)


async def test_a_model_that_starts_again_takes_its_half_answer_back(platform, launch, model):
    await launch(model=model)
    preview = await previewing(chat := platform.group(), model)
    model.write("", "restart")
    model.write("the fallback's")
    await shows(chat, "the fallback's")
    assert "half" not in preview.text
    model.finish("whole")
    await until(lambda: chat.texts == ["whole"])


async def test_a_stopped_run_leaves_no_preview(platform, launch, model):
    await launch(model=model)
    await previewing(chat := platform.group(), model)
    root = getattr(chat, "history", [None])[0]
    chat.mention("/stop", thread=root)
    await until(lambda: chat.texts == ["Stopped."])


async def test_a_run_that_waits_for_approval_leaves_only_its_card(platform, launch, model):
    await launch(model=model)
    await previewing(chat := platform.group(), model)
    model.finish(call("write_file", path="a", content="b"))
    card = await shows(chat, "Waiting for approval")
    await until(lambda: chat.messages == [card])
    platform.button_of(card, "Deny")(platform.user(1))
    model.write("going on")
    await shows(chat, "going on")
    model.finish("fine")
    await until(lambda: chat.texts[1:] == ["fine"])


async def test_the_preview_stays_while_children_work_and_shows_their_tools(platform, launch, quick_previews):
    finished = asyncio.Event()

    @tool(effect="read")
    def ask_around() -> Delegation:
        """Delegate."""
        return Delegation([Child(text="look", profile=Profile(kind="helper", label="Prices"))])

    @tool(effect="read")
    async def look_up() -> str:
        """Look it up."""
        await finished.wait()
        return "found"

    system, chat = await launch(ask_around, look_up), platform.group()
    system.model.will(call("ask_around"), call("look_up"), "the child's words", "whole")
    chat.mention("go")
    preview = await shows(chat, "⏳ Prices: look_up")
    finished.set()
    await until(lambda: chat.texts == ["whole"])
    assert len(chat.sent) == 2 and "child's" not in "".join([*preview.edits, preview.text])


async def test_the_preview_of_a_bot_that_died_is_removed_by_the_next(platform, launch, model):
    system = await launch(model=model, lease_seconds=1)
    await previewing(chat := platform.group(), model)
    await system.bot.kill()
    model.finish("whole")
    await until(lambda: system.model.requests)
    await system.start_bot(platform.open_channel)
    await until(lambda: chat.texts == ["whole"])
    await until(lambda: _no_records(system, platform))


async def _no_records(system, platform):
    return not await ChannelState(system.store, platform.name).fields(POSTED)


async def test_of_several_bots_one_draws_and_any_may_deliver(platform, launch, model):
    system = await launch(model=model)
    await system.start_bot(platform.open_channel)
    await system.start_bot(platform.open_channel)
    await previewing(chat := platform.group(), model)
    model.finish("whole")
    await until(lambda: chat.texts == ["whole"])
    assert len(chat.sent) == 2


@pytest.mark.parametrize("trouble", ["edits hang", "deleting fails"])
async def test_a_preview_in_trouble_neither_holds_back_the_reply_nor_stays(platform, launch, model, trouble):
    platform.timings["handover"] = 0.1
    await launch(model=model, lease_seconds=1)
    await previewing(chat := platform.group(), model)
    if trouble == "edits hang":
        fault = platform.server.fail(platform.edit, "hang")
        model.write(" and more")
        await until(lambda: fault.fired)
    else:
        fault = platform.server.fail(platform.delete, 500)
    model.finish("whole")
    await until(lambda: chat.texts == ["whole"], seconds=10)
    assert fault.fired


def event(kind, parent=None, label="", **data):
    route = Route(channel="slack", session_id="slack:D1", line="slack")
    run_id = "child" if parent else "run"
    return LiveEvent(
        type=kind, data=data, run_id=run_id, route=route, sender_id="", parent_run_id=parent, label=label
    )


def view_after(*events):
    progress = Progress(max_chars=10)
    for each in events:
        progress.take(each)
    return progress.view()


def test_a_childs_tools_show_and_its_text_does_not():
    view = view_after(
        event("delta", text="mine", offset=0),
        event("status", "run", state="thinking"),
        event("delta", "run", text="theirs", offset=0),
        event("tool_call", "run", "prices", call_id="1", tool="browse", arguments='{"url": "a.test"}'),
        event("tool_result", "run", "prices", call_id="1", tool="browse", status="failed", text=""),
    )
    assert view == ("mine", ("✗ prices: browse a.test",))


def test_text_after_a_lost_event_is_not_joined_to_the_text_before():
    assert view_after(event("delta", text="do ", offset=0), event("delta", text="it", offset=7)).text == "do "


def test_a_long_answer_keeps_its_start_and_a_count():
    view = view_after(*(event("delta", text="abcd", offset=4 * number) for number in range(500)))
    assert view == ("abcdabcdab", ("Writing: 2,000 characters so far",))
