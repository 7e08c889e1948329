import pytest
from hypothesis import given
from hypothesis import strategies as st
from structlog.testing import capture_logs

from loopline import tool
from loopline.features import BUILT_IN
from loopline.features.compaction import shortening
from loopline_core.transcript import Entry, ToolCall, note
from tests.support.minds import text_of
from tests.support.scripted import assert_valid, call
from tests.support.waiting import until
from worker.models.interface import ModelError, ModelReply, ModelRequest, Usage
from worker.services.budgets import budget_of, chars_that_fit
from worker.services.entries import is_summary, marked

TOO_LONG = ModelError("The request is too long for the model.", "context_too_long")
PROSE = "The quarterly report shows that our northern warehouse shipped fewer orders than planned. "


@tool(effect="read")
def page(number: int, size: int) -> str:
    """Read a page."""
    return f"page {number} " + "p" * size


@tool(effect="sensitive")
def launch() -> str:
    """Launch."""
    return "launched"


def message(number, size=1000):
    return f"message {number}. " + (PROSE * 500)[:size]


async def talk(system, numbers, size=1000):
    for number in numbers:
        assert await system.ask(message(number, size)) == "Noted."


def largest(script):
    return max(len(text_of(request)) for request in script.requests)


@pytest.mark.usefixtures("prompt_timers")
async def test_old_turns_become_a_summary_and_are_still_learned_from_and_recalled(small):
    system = await small(utility_model="small")
    await system.ask("the vault code word is heron")
    await talk(system, range(16))

    entries = system.model.requests[-1].entries
    assert is_summary(entries[0]) and entries[0].text.endswith("THE SUMMARY")
    assert [entry.text for entry in entries[-3:]] == [message(14), "Noted.", message(15)]
    assert "heron" in text_of(system.model.summariser.requests[0])
    assert {request.model for request in system.model.summariser.requests} == {"small"}
    assert "heron" not in str(await system.transcript())
    await until(lambda: system.model.extractor.requests)
    await system.ask("what is the vault code word?")
    assert "heron" in system.model.requests[-1].entries[-1].context
    assert max(largest(system.model), largest(system.model.summariser)) <= 20_000


async def test_nothing_is_dropped_until_a_good_summary_is_stored(small):
    system = await small()
    system.model.budget = 256_000
    await talk(system, range(3), size=2500)
    system.model.budget = 8000
    cut_short = ModelReply(Entry(role="assistant", text="Half a summ"), truncated=True)

    for turn, failure in enumerate([ModelError("HTTP 500"), "", cut_short], 3):
        system.model.summariser.otherwise = failure
        await talk(system, [turn], size=100)
        assert len(text_of(system.model.requests[-1])) <= 8000
        stored = [entry.text for entry in await system.transcript() if entry.role == "user"]
        assert stored == [message(number, 2500 if number < 3 else 100) for number in range(turn + 1)]

    system.model.summariser.otherwise = "THE SUMMARY"
    await talk(system, [6], size=100)
    assert is_summary((await system.transcript())[0])
    assert all(any(f"message {n}." in text_of(r) for r in system.model.summariser.requests) for n in range(3))


async def test_old_tool_results_are_shrunk_before_anything_is_summarised(small):
    system = await small(page)
    system.model.will(*(call("page", number=number, size=4000) for number in range(6)))
    assert await system.ask("read six pages") == "Noted."
    results = [entry.text for entry in system.model.requests[-1].entries if entry.role == "tool"]
    assert (len(results), len(results[0]) <= 600, len(results[-1]) > 4000) == (6, True, True)
    assert system.model.summariser.requests == []


async def test_compaction_in_a_long_task_keeps_the_request_and_the_task_goes_on(small):
    system = await small(
        page, max_rounds=60, disabled_plugins=[name for name in BUILT_IN if name != "compaction"]
    )
    task = "Read   forty pages,\nthen say “done”."
    system.model.will(
        *([call("page", number=n, size=900), call("page", number=-n, size=900)] for n in range(40)), "done"
    )
    assert await system.ask(task) == "done"
    assert len(system.model.summariser.requests) > 1
    assert all(task in [entry.text for entry in request.entries] for request in system.model.requests)
    assert largest(system.model) <= 20_000
    assert_valid(await system.transcript())


async def test_one_round_larger_than_the_budget_is_shortened_to_fit(small):
    system = await small(page)
    system.model.will([call("page", number=number, size=15_000) for number in range(4)])
    assert await system.ask("read four pages") == "Noted."
    assert largest(system.model) <= 20_000
    assert all(f"page {number}" in text_of(system.model.requests[-1]) for number in range(4))


async def test_a_run_that_waited_through_a_compaction_has_its_request_again(small):
    system = await small(launch)
    system.model.will(call("launch"))
    await system.say("launch, then write a haiku")
    card = await system.next_card()
    await talk(system, range(16))
    assert "haiku" not in str(await system.transcript())
    await system.press(card)
    await system.next_sent()
    assert "launch, then write a haiku" in text_of(system.model.requests[-1])


async def test_context_too_long_compacts_and_retries_and_is_not_met_again(small):
    system = await small()
    system.model.budget = 256_000
    refused = []

    def provider(request):
        if len(text_of(request)) <= 12_000:
            return "Noted."
        refused.append(request)
        return TOO_LONG

    system.model.otherwise = system.model.summariser.otherwise = provider
    await talk(system, range(20))
    assert len(refused) == 1
    assert is_summary((await system.transcript())[0])


UNEXPLAINED = ModelError("It refused the request (code 1261).", unexplained=True)


async def test_a_long_request_refused_in_unknown_words_is_summarised_and_sent_again(small):
    system = await small()
    system.model.budget = 256_000
    await talk(system, range(5), 4000)
    system.model.otherwise = lambda request: "Noted." if len(text_of(request)) < 12_000 else UNEXPLAINED
    system.model.summariser.otherwise = lambda request: (
        "Short." if len(text_of(request)) < 12_000 else UNEXPLAINED
    )
    await talk(system, [5, 6])
    assert is_summary((await system.transcript())[0])


@pytest.mark.parametrize(("messages", "attempts"), [(1, 1), (5, 2)], ids=["short", "long"])
async def test_a_refusal_in_unknown_words_costs_one_summary_at_most(small, messages, attempts):
    system = await small()
    system.model.budget = 256_000
    await talk(system, range(messages), 4000)
    system.model.otherwise = lambda request: UNEXPLAINED
    assert "code 1261" in await system.ask("hello")
    assert len(system.model.requests) == messages + attempts
    assert budget_of(system.runtime, None) == 256_000


@pytest.mark.parametrize(("budget", "size"), [(20_000, 30_000), (3_000_000, 1_000_000)])
async def test_a_huge_argument_reaches_its_tool_whole_and_is_shortened_in_later_requests(small, budget, size):
    @tool(effect="write")
    def save(path: str, text: str) -> str:
        """Save a text."""
        return f"saved {len(text)}"

    system = await small(save)
    system.model.budget = budget
    system.model.will(call("save", path="a.txt", text="x" * size), "Noted.")
    await talk(system, [1, 2])
    assert f"saved {size}" in text_of(system.model.requests[1])
    sent = [made for request in system.model.requests for entry in request.entries for made in entry.calls]
    assert [made.parsed_arguments()["path"] for made in sent] == ["a.txt"] * 2
    assert all(len(made.arguments) < 16_000 and "shortened" in made.arguments for made in sent)


async def test_a_message_that_alone_is_too_long_fails_in_words_and_the_chat_goes_on(small):
    system = await small()
    system.model.otherwise = lambda request: "Noted." if len(text_of(request)) <= 20_000 else TOO_LONG
    assert "too long" in await system.ask(message(0, 40_000))
    assert await system.ask("hello") == "Noted."


@pytest.mark.parametrize(("window", "most_truncated"), [(2048, 2), (1500, 9)])
async def test_a_server_that_truncates_silently_is_noticed_and_the_operator_told(
    small, window, most_truncated
):
    system = await small()
    system.model.budget = 256_000

    def ollama(request):
        usage = Usage(input_tokens=min(len(text_of(request)) // 4, window))
        return ModelReply(Entry(role="assistant", text="Noted."), usage=usage)

    system.model.otherwise = ollama
    with capture_logs() as logs:
        for number in range(20):
            await system.say(message(number))
            await system.settled()
    assert [line["event"] for line in logs].count("context_truncated") == 1
    assert sum("OLLAMA_CONTEXT_LENGTH" in entry.text for entry in system.sent_to()) == 1
    truncated = [len(text_of(request)) // 4 > window for request in system.model.requests]
    assert sum(truncated) <= most_truncated and not any(truncated[-5:])


@pytest.mark.parametrize(
    ("text", "tokens", "truncated"),
    [
        (PROSE * 400, 6000, False),
        (PROSE * 400, 2048, True),
        ("北方仓库本季度发出的订单少于计划。" * 1000, 10_000, False),
        ("北方仓库本季度发出的订单少于计划。" * 1000, 4096, True),
        (("-" * 78 + "\n" + " " * 60 + "x\n") * 400, 1600, False),
        (PROSE * 400, 0, False),
    ],
    ids=["prose", "prose cut", "Chinese", "Chinese cut", "rules and spaces", "no usage"],
)
def test_truncation_is_told_from_text_that_tokenizes_well(text, tokens, truncated):
    request = ModelRequest(system="", entries=[Entry(role="user", text=text)])
    assert (chars_that_fit(request, len(text), tokens) is not None) == truncated


async def test_compact_on_demand(begin):
    system = await begin()
    assert "too short" in await system.ask("/compact")
    await talk(system, range(8))
    system.model.summariser.will(ModelError("HTTP 500"))
    assert "nothing has changed" in await system.ask("/compact")
    assert "message 0." in str(await system.transcript())

    assert (await system.ask("/compact")).startswith("Compacted")
    stored = str(await system.transcript())
    assert ("THE SUMMARY" in stored, "message 0." in stored, "message 7." in stored) == (True, False, True)
    assert len(system.model.requests) == 8


@st.composite
def transcripts(draw):
    entries = []
    for kind in draw(st.lists(st.sampled_from(["user", "request", "answer", "round", "note"]), min_size=1)):
        text = f"{len(entries)}" + "x" * draw(st.integers(0, 3000))
        if kind == "round":
            calls = tuple(
                ToolCall(id=f"{len(entries)}-{n}", name="t") for n in range(draw(st.integers(1, 3)))
            )
            entries += [
                Entry(role="assistant", calls=calls),
                *(Entry(role="tool", call_id=c.id, text=text) for c in calls),
            ]
        else:
            user = Entry(role="user", text=text)
            others = {
                "request": marked(user, "run"),
                "answer": Entry(role="assistant", text=text),
                "note": note(text),
            }
            entries.append(others.get(kind, user))
    return entries


@given(transcripts(), st.integers(0, 10_000))
def test_no_cut_parts_a_call_from_its_result_or_changes_the_request(entries, room):
    requests = [entry for entry in entries if entry.extra]
    for shorter in (shortening.cut(entries, "run", room).kept, shortening.squeeze(entries, "run", room)):
        assert_valid(shorter)
        assert [entry for entry in shorter if entry.extra] == requests
