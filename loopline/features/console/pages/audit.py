"""The Audit page: `loopline audit` with each run's cost, and without the words of others' private chats."""

from argparse import ArgumentTypeError
from collections.abc import AsyncIterator
from datetime import datetime, timedelta

from starlette.responses import Response, StreamingResponse

from loopline.features.console import index, windows
from loopline.features.console.index import runs as run_index
from loopline.features.console.index import trail as trail_index
from loopline.features.console.run_records import load_summaries
from loopline.plugin import audit
from loopline.plugin.audit import Row
from loopline.plugin.console import Console, NotFound, Problem, View, Visit
from loopline.plugin.core import Redactor, visible
from loopline.plugin.storage import approvals

ROWS = 25
ROWS_AT_ONCE = 100
COLUMNS = (*audit.COLUMNS, "private", "run_cost")
WORDS = ("arguments", "reason")
ABOUT_PEOPLE = ("call", "escalation", "access", "listed", "handover")
"""The kinds whose `subject` holds people's ids."""


def setup(console: Console) -> None:
    console.get("/audit", show)
    console.get("/audit/export.{format}", export)
    console.get("/audit/verify", offer_check)
    console.post("/audit/verify", check)


async def show(visit: Visit) -> View:
    store, window = visit.store, windows.window(visit)
    is_whole = await index.catch_up(store, with_trail=True)
    found, resume = await trail_index.find(store, _wanted(visit), window, ROWS)
    rows, names = await _prepared(visit, found), await _names(visit, found)
    adds_all, tally = "total" in visit.query, Tally()
    if adds_all:
        async for batch in _matching(visit):
            tally.add(batch)
    else:
        tally.add(rows)
    today = datetime.fromtimestamp(visit.now_ms / 1000, visit.zone).date()
    monday = today - timedelta(today.weekday())
    values = {
        "groups": _by_call([row | {"sentence": _sentence(row, names)} for row in rows]),
        "resume": resume,
        "gave_up_ms": int(resume[:13]) if resume and len(rows) < ROWS else None,
        "is_whole": is_whole,
        "tally": tally,
        "is_total": adds_all or not (resume or visit.query.get("before")),
        "people": {id: names.get(id, "") for id in await trail_index.people(store)},
        "topics": trail_index.TOPICS,
        "weeks": {
            "this week": {"from": monday},
            "last week": {"from": monday - timedelta(7), "to": monday - timedelta(1)},
        },
    }
    return View("audit.html", values, live=None if is_whole or adds_all else 2)


def _by_call(rows: list[Row]) -> list[list[Row]]:
    """The entries about one call, from its request to its result, are shown as one."""
    groups: dict[object, list[Row]] = {}
    for row in rows:
        groups.setdefault((row.get("run"), row["call"]) if "call" in row else row["number"], []).append(row)
    return list(groups.values())


class Tally:
    """A run counts once, however many entries it has."""

    def __init__(self) -> None:
        self.entries = 0
        self.costs: dict[str, float | None] = {}

    def add(self, rows: list[Row]) -> None:
        self.entries += len(rows)
        self.costs |= {row["run"]: row.get("run_cost") for row in rows if "run" in row}

    @property
    def known(self) -> list[float]:
        return [cost for cost in self.costs.values() if cost is not None]


async def export(visit: Visit) -> Response:
    if (format := visit.params["format"]) not in ("csv", "json"):
        raise NotFound
    # A bad date must be refused before the download starts.
    windows.period(visit)
    redact = Redactor(visit.store.settings)

    def exported(row: Row) -> Row:
        row.pop("run_is_kept", None)
        return row | {name: redact(row[name]) for name in WORDS if name in row}

    async def as_csv() -> AsyncIterator[str]:
        # The mark tells a spreadsheet that this is UTF-8.
        yield f"\ufeff{audit.csv_line(COLUMNS)}\r\n"
        async for rows in _matching(visit):
            yield "".join(f"{_one_line(audit.as_csv(exported(row), COLUMNS))}\r\n" for row in rows)

    async def as_json() -> AsyncIterator[str]:
        opening = "["
        async for rows in _matching(visit):
            yield opening + "\n,".join(audit.as_json(exported(row)) for row in rows) + "\n"
            opening = ","
        yield "[]\n" if opening == "[" else "]\n"

    lines, media_type = (as_csv(), "text/csv") if format == "csv" else (as_json(), "application/json")
    headers = {"Content-Disposition": f'attachment; filename="loopline-audit.{format}"'}
    return StreamingResponse(lines, media_type=media_type, headers=headers)


def _one_line(text: str) -> str:
    """A spreadsheet that ignores the quotes would start a row, and so a formula, after a line break."""
    return visible(text).replace("\n", "\\n")


async def offer_check(visit: Visit) -> View:
    return View("audit_check.html", {"lines": []})


async def check(visit: Visit) -> View:
    try:
        noted = audit.noted_head(visit.text("head")) if visit.text("head").strip() else None
    except ArgumentTypeError:
        raise Problem("Give the whole head, NUMBER:HASH, as an earlier check showed it.") from None
    found = await audit.verify(visit.store, noted)
    lines = await audit.verdict(visit.store, found, noted)
    head = audit.head_of(found) if found.head.id else ""
    return View("audit_check.html", {"lines": lines, "is_sound": not found.faults, "head": head})


def _wanted(visit: Visit) -> trail_index.Filter:
    return trail_index.Filter(*(visit.query.get(name, "").strip() for name in ("person", "tool", "topic")))


async def _matching(visit: Visit) -> AsyncIterator[list[Row]]:
    """All of them, oldest first, from the trail itself."""
    (since_ms, until_ms), wanted, batch = windows.period(visit), _wanted(visit), list[Row]()
    async for row in audit.rows_since(visit.store, since_ms):
        if until_ms is not None and row["at_ms"] >= until_ms:
            break
        if wanted.matches(row):
            batch.append(row)
        if len(batch) == ROWS_AT_ONCE:
            yield await _prepared(visit, batch)
            batch = []
    if batch:
        yield await _prepared(visit, batch)


async def _prepared(visit: Visit, rows: list[Row]) -> list[Row]:
    runs = await load_summaries(visit.store, (row["run"] for row in rows if "run" in row))
    prepared = [_without_private_words(visit, row) for row in rows]
    for row in prepared:
        if run := runs.get(row.get("run", "")):
            row["run_is_kept"] = True
            if run.total.cost is not None:
                row["run_cost"] = round(run.total.cost, 9)
    return prepared


def _without_private_words(visit: Visit, row: Row) -> Row:
    scope, me = row.get("scope", ""), visit.person.id
    if scope == me or visit.store.settings.facts_of(scope).is_shared_chat(scope):
        return row
    own = ("reason",) if row.get("kind") == "vote" and row.get("user") == me else ()
    private = [name for name in WORDS if name in row and name not in own]
    return {name: row[name] for name in row if name not in private} | ({"private": "yes"} if private else {})


async def _names(visit: Visit, rows: list[Row]) -> dict[str, str]:
    """An approver may have no runs of their own, and is then known from their vote."""
    names = await run_index.names(visit.store) | {visit.person.id: visit.person.name}
    unnamed = {
        row["approval"] for row in rows if "approval" in row and "user" in row and row["user"] not in names
    }
    for approval in await approvals.load_all(visit.store, unnamed):
        people = filter(None, [approval.decided_by, *(vote.by for vote in approval.votes)])
        names |= {person.id: person.name for person in people}
    return names


def _sentence(row: Row, names: dict[str, str]) -> str:
    """People choose their own names, so the page shows the ids below it, as it does the rules' changes."""
    if row.get("kind") == "rules":
        return audit.sentence({"kind": "rules"})
    named = row | {role: names.get(row[role]) or row[role] for role in ("user", "requester") if role in row}
    if row.get("kind") in ABOUT_PEOPLE and "subject" in row:
        named["subject"] = ", ".join(names.get(id) or id for id in row["subject"].replace(",", " ").split())
    if row.get("kind") in ("vote", "edit") and row.get("user") == row.get("requester", ""):
        del named["requester"]
        named["detail"] = "their own request"
    return audit.sentence(named)
