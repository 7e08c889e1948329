import gc
import random

from loopline_core.transcript import Entry, ToolCall
from worker.model import ModelRequest
from worker.models import history
from worker.models.turns import turns_of


def some_entries(chance, number):
    call = ToolCall(id=f"odd id {number}", name="look")
    return chance.choice(
        [
            [Entry(role="user", text=f"question {number}"), Entry(role="assistant", text=f"answer {number}")],
            [Entry(role="assistant", calls=(call,)), Entry(role="tool", call_id=call.id)],
            [Entry(role=chance.choice(["user", "note", "assistant"]), text=chance.choice(["", "words"]))],
        ]
    )


def test_a_growing_and_changing_transcript_is_spelled_as_if_anew_with_far_less_work():
    chance, entries, worked, owed = random.Random(1), [Entry(role="user", text="hi")], [], 0

    def spell(turns):
        worked.extend(turns)
        return [{"turn": turn} for turn in turns]

    for number in range(400):
        entries = entries + some_entries(chance, number)
        if number % 100 == 99:
            entries[number // 2] = entries[number // 2].but(text="rewritten")
        request, provider = ModelRequest("", entries), "other" if number == 350 else "usual"
        anew = turns_of(request, provider)
        owed += len(anew)
        assert history.spelled(request, provider, spell) == [{"turn": turn} for turn in anew]
    assert len(worked) < owed / 4

    key = id(entries[0])
    assert key in history._settled
    del entries, request, anew
    gc.collect()
    assert key not in history._settled, "nothing outlives the transcript"
