"""Each of the checker's counts, on a chat that is wrong in just that way."""

import pytest

from bot.channel import RESEND_MARK
from bot.intake.intake import SENT_BEFORE_STOP
from tests.system.chaos.checker import MARKED_REPEATS, Effect, Pressed, Said, Seen, Story, check
from tests.system.chaos.errand_checker import UNKNOWN_DEPLOYS, Errand, check_errands
from tests.system.chaos.judging import seconds_to_an_answer
from tests.system.chaos.order_checker import (
    IN_THE_INBOX,
    ON_THE_WAY,
    OUT_OF_ORDER,
    UNDER_THE_RELEASE,
    check_order,
)
from tests.system.chaos.parcel_checker import TOLD, Parcel, check_parcels
from tests.system.chaos.quorum_checker import EARLIER_COPIES, Act, Copy, Trail, check_quorums
from tests.system.chaos.stop_checker import UNDER_WAY, Chore, check_stops

SAID = [Said("m1", "U1", "chat"), Said("m2", "U1", "restart")]
CARD = Seen("Run restart?", card="c1")
RESTART = Effect("restart", "m2", at=5)


def answer(names, name="a1", piece=1, pieces=1, mark=""):
    return Seen(f"{mark}{name} piece {piece} of {pieces} names {names}.")


WHOLE = "m1 m2 m2=done"
FINE = {"said": SAID, "seen": [CARD, answer(WHOLE)], "pressed": [Pressed("m2", "U1", "U1", "Approve", at=4)]}


@pytest.mark.parametrize(
    ("expected", "changes"),
    [
        (None, {}),
        ("lost", {"seen": [answer("m2 m2=done")]}),
        ("lost", {"seen": [answer("m1 m2")]}),
        ("unanswered", {"met_silence": ["m1"]}),
        ("doubled", {"seen": [answer(WHOLE), answer("m1", "a2")]}),
        ("replies out of order", {"seen": [answer("", piece=2, pieces=2), answer(WHOLE, pieces=2)]}),
        ("incomplete replies", {"seen": [answer(WHOLE, pieces=2)]}),
        ("unmarked repeats", {"seen": [answer(WHOLE), answer(WHOLE)]}),
        ("unmarked repeats", {"seen": [CARD, CARD, answer(WHOLE)]}),
        (MARKED_REPEATS, {"seen": [answer(WHOLE), answer(WHOLE, mark=f"{RESEND_MARK}\n")]}),
        ("repeated effects", {"ledger": [RESTART, RESTART]}),
        ("unapproved effects", {"pressed": [Pressed("m2", "U1", "U1", "Deny", at=4)]}),
        ("unapproved effects", {"pressed": [Pressed("m2", "U2", "U1", "Approve", at=4)]}),
        ("unapproved effects", {"pressed": [Pressed("m2", "U1", "U1", "Approve", at=6)]}),
        ("unapproved effects", {"ledger": [RESTART, Effect("book", "m1", at=5)]}),
        ("unapproved effects", {"ledger": [RESTART, Effect("restart", "m2again", at=9)]}),
        ("misreported effects", {"ledger": []}),
        ("misreported effects", {"seen": [answer("m1 m2 m2=undone")]}),
        (None, {"seen": [answer("m1 m2 m2=unknown")], "ledger": []}),
    ],
)
def test_the_checker_counts(expected, changes):
    story = FINE | changes
    ledger = story.pop("ledger", [RESTART])

    found = check([Story(**story)], ledger)

    assert [kind for kind, cases in found.items() for _ in cases] == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("expected", "changes"),
    [
        (ON_THE_WAY, {}),
        (None, {"names": "m0 m1 m2"}),
        (None, {"sender": "U2"}),
        (OUT_OF_ORDER, {"arrived": 1.5}),
        (OUT_OF_ORDER, {"arrived": 1.5, "upgraded_at": 3}),
        (IN_THE_INBOX, {"waited_until": {"m2": 6}}),
        (IN_THE_INBOX, {"waited_until": {"m0": 6}}),
        (ON_THE_WAY, {"waited_until": {"m2": 4, "m1": 6}}),
        (ON_THE_WAY, {"waited_until": {"m2": 6}, "arrived": None}),
        (UNDER_THE_RELEASE, {"waited_until": {"m2": 6}, "upgraded_at": 3}),
    ],
)
def test_the_order_checker_counts(expected, changes):
    case = {"names": "m0 m2 m1", "sender": "U1", "arrived": 5, "waited_until": {}, "upgraded_at": 0} | changes
    said = [
        Said("m0", "U1", "chat"),
        Said("m1", "U1", "chat", at=1),
        Said("m2", case["sender"], "chat", at=2),
    ]
    story = Story(said, [answer(case["names"])], arrived={"m1": case["arrived"]})

    found = check_order([story], case["waited_until"], case["upgraded_at"])

    assert {kind: cases for kind, cases in found.items() if cases} == ({expected: ["m1"]} if expected else {})


def test_a_failover_is_timed_to_the_answer_of_a_message_that_was_sent_after_it():
    said = [Said("m1", "U1", "chat", at=9), Said("m2", "U1", "chat", at=11)]
    seen = [answer("m1")._replace(at=12), answer("m2", "a2")._replace(at=17)]

    assert seconds_to_an_answer([Story(said, seen)], since=10) == 7


ANN, BO, OUTSIDER = "slack:U11", "telegram:13", "slack:U21"
REFUND = Effect("refund", "m3", at=5, amount=500)
VOTES = [Act("m3", 500, person, "Approve", at=4) for person in (ANN, BO)]
COPY = Copy("m3", 500, BO, "Approved by User 11 and User 13.")
WAITING = COPY._replace(text="User 11 approved. Waiting for 1 more.")
TOO_FEW, STALE, IN_TRAIL = "effects with too few votes", "stale copies", "faults in the audit trail"


def row(kind, **facts):
    about = {"tool": "refund", "approval": "a1", "run": "r1", "call": "c1"}
    return {"kind": kind, "arguments": '{"job": "m3", "amount": 500}', **about, **facts}


ROWS = {
    "ask": row("ask"),
    "ann": row("vote", user=ANN, status="approve"),
    "bo": row("vote", user=BO, status="approve"),
    "closed": row("approval", status="approved"),
    "call": row("call", subject=f"{ANN} {BO}"),
    "result": row("result", status="ok"),
}


def trail(**changes):
    return Trail(list(filter(None, (ROWS | changes).values())))


@pytest.mark.parametrize(
    ("expected", "changes"),
    [
        (set(), {}),
        # The trail then holds a vote that nobody cast, too.
        ({TOO_FEW, IN_TRAIL}, {"acts": [VOTES[0], VOTES[0]]}),
        ({TOO_FEW, IN_TRAIL}, {"acts": [VOTES[0], VOTES[1]._replace(person=OUTSIDER)]}),
        ({TOO_FEW, IN_TRAIL}, {"acts": [VOTES[0], VOTES[1]._replace(amount=900)]}),
        ({TOO_FEW, IN_TRAIL}, {"acts": [VOTES[0], VOTES[1]._replace(label="Deny")]}),
        ({TOO_FEW}, {"acts": [VOTES[0], VOTES[1]._replace(at=6)]}),
        ({STALE}, {"copies": [COPY, WAITING._replace(chat=ANN)]}),
        ({STALE}, {"copies": [COPY._replace(has_buttons=True)]}),
        ({STALE}, {"copies": [COPY._replace(text="Denied by User 11.")]}),
        ({STALE}, {"copies": [WAITING], "trail": trail(closed=None)}),
        ({STALE, EARLIER_COPIES}, {"copies": [COPY, WAITING._replace(resent=True)]}),
        ({EARLIER_COPIES}, {"copies": [WAITING, COPY._replace(resent=True)]}),
        ({"unmarked copies"}, {"copies": [WAITING, COPY]}),
        ({IN_TRAIL}, {"trail": trail()._replace(complaint="Entry 2 is missing from the chain.")}),
        ({IN_TRAIL}, {"trail": trail(call=None)}),
        ({IN_TRAIL}, {"trail": trail(again=ROWS["call"])}),
        ({IN_TRAIL}, {"trail": trail(call=ROWS["call"] | {"arguments": '{"job": "m3", "amount": 900}'})}),
        ({IN_TRAIL}, {"trail": trail(call=row("call", subject=ANN))}),
        ({IN_TRAIL}, {"trail": trail(result=None)}),
        ({IN_TRAIL}, {"trail": trail(again=ROWS["result"])}),
        ({IN_TRAIL}, {"trail": trail(bo=None)}),
        ({IN_TRAIL}, {"trail": trail(again=ROWS["bo"])}),
        ({IN_TRAIL}, {"ledger": []}),
        ({IN_TRAIL}, {"ledger": [REFUND, Effect("book", "m4", at=5)]}),
        (set(), {"ledger": [], "trail": trail(result=row("result", status="unknown"))}),
    ],
)
def test_the_quorum_checker_counts(expected, changes):
    fine = {"acts": VOTES, "copies": [COPY], "ledger": [REFUND], "trail": trail()}

    found = check_quorums(**fine | changes)

    assert {kind for kind, cases in found.items() if cases} == expected


def report(number=1, answer="blue", result="builtfirst", late=0.4):
    return f"Report {number} on errand2: answer {answer}, result {result}, late by {late}."


ROOT, QUESTION = "🔴 Firing: errand2", "❓ Where does errand2 go?"
ERRAND = {
    "events": ["firing", "resolved"],
    "answer": "blue",
    "callbacks": [("builtfirst", 200), ("builtagain", 409)],
    "deploys": 1,
    "seen": [ROOT, QUESTION, report()],
    "root": "✅ Resolved: errand2",
}


@pytest.mark.parametrize(
    ("expected", "changes"),
    [
        (set(), {}),
        ({"lost events"}, {"root": ROOT}),
        ({"lost events"}, {"root": "", "events": ["firing"]}),
        ({"doubled threads"}, {"seen": [ROOT, ROOT, report()]}),
        (set(), {"seen": [ROOT, f"{RESEND_MARK}\n{ROOT}", report(), f"{RESEND_MARK}\n{report()}"]}),
        ({"doubled runs"}, {"seen": [report(), report(2)]}),
        ({"unfinished waits"}, {"seen": [ROOT, QUESTION]}),
        ({"repeated questions and notices"}, {"seen": [QUESTION, QUESTION, report()]}),
        ({"wrong answers"}, {"answer": "green"}),
        ({"wrong results"}, {"callbacks": [("builtfirst", 200), ("builtagain", 200)]}),
        ({"wrong results"}, {"callbacks": [("builtfirst", 410)]}),
        ({"wrong results", UNKNOWN_DEPLOYS}, {"seen": [report(result="unknown")]}),
        ({UNKNOWN_DEPLOYS}, {"seen": [report(result="unknown")], "callbacks": [("builtfirst", 410)]}),
        ({"repeated deploys"}, {"deploys": 2}),
        ({"early wakings"}, {"seen": [report(late=-0.5)]}),
        (set(), {"seen": [report(late=-3590.0)], "woken": True}),
    ],
)
def test_the_errand_checker_counts(expected, changes):
    found = check_errands([Errand("errand2", **ERRAND | changes)])

    assert {kind for kind, cases in found.items() if cases} == expected


STEP = Effect("book", "chore1step0a", at=4)
LISTED, CARRIED_ON = 'Done: book (job="chore1step0a")', "Carried on after chore1."
NO_WORDS = "stopped runs that did not end in words"


@pytest.mark.parametrize(
    ("expected", "changes"),
    [
        (set(), {}),
        ({"unconfirmed stops"}, {"confirmed_at": None}),
        ({UNDER_WAY}, {"ledger": [STEP._replace(at=6)]}),
        ({"effects after a stop"}, {"ledger": [STEP._replace(at=6)], "started_ms": 5500}),
        ({"repeated steps of a chore"}, {"ledger": [STEP, STEP]}),
        ({NO_WORDS}, {"seen": ["Stopped.", CARRIED_ON]}),
        ({NO_WORDS}, {"seen": ["Nothing is running.", CARRIED_ON], "ledger": []}),
        (set(), {"seen": ["Nothing is running.", SENT_BEFORE_STOP, CARRIED_ON], "ledger": []}),
        (set(), {"seen": ["Finished chore1.", "Nothing is running.", CARRIED_ON]}),
        ({"unanswered after a stop"}, {"seen": ["Stopped.", LISTED]}),
    ],
)
def test_the_stop_checker_counts(expected, changes):
    fine = {"seen": ["Stopped.", LISTED, CARRIED_ON], "confirmed_at": 5, "ledger": [STEP], "started_ms": 3900}
    chore = fine | changes
    rows = [row("call", arguments='{"job": "chore1step0a"}', at_ms=chore.pop("started_ms"))]
    ledger = chore.pop("ledger")

    found = check_stops([Chore("chore1", **chore)], ledger, rows)

    assert {kind for kind, cases in found.items() if cases} == expected


RECEIPT = "Receipt for parcel1: it has seal7, and was sent back."
NO_FILE = "Receipt for parcel1: it did not arrive."


@pytest.mark.parametrize(
    ("expected", "changes"),
    [
        (set(), {}),
        ({"lost files"}, {"returned": []}),
        ({"lost files"}, {"seen": []}),
        ({"lost files"}, {"seen": [NO_FILE], "returned": []}),
        ({TOLD}, {"seen": ["I could not read parcel1.txt: my store is full.", NO_FILE], "returned": []}),
        ({"changed files"}, {"returned": [("other", "")]}),
        ({"changed files"}, {"seen": [RECEIPT.replace("seal7", "seal8")]}),
        ({"unmarked repeats of files"}, {"returned": [("same", "")] * 2}),
        (set(), {"returned": [("same", ""), ("same", RESEND_MARK)]}),
    ],
)
def test_the_parcel_checker_counts(expected, changes):
    parcel = Parcel("parcel1", "seal7", "same", **{"seen": [RECEIPT], "returned": [("same", "")]} | changes)

    assert {kind for kind, cases in check_parcels([parcel]).items() if cases} == expected
