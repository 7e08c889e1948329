"""Audit entries as sentences, as JSON and as CSV. Each is printed as soon as it is read."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from datetime import UTC, datetime
from typing import Any

from loopline.cli.operating import brief, moment, say

Row = dict[str, Any]

COLUMNS = (
    *("number", "time", "kind", "user", "status", "tool", "arguments", "reason", "requester", "rule"),
    *("subject", "detail", "erased", "chat", "scope", "approval", "run", "call", "digest", "untrusted"),
)
# Where a formula could start. A spreadsheet that is set to split at semicolons starts a cell after one.
FORMULA_START = re.compile(r"""(?:^|(?<=;))(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])""")
RULE_CHANGES = re.compile(r"; (?=(?:added|changed|removed) )")
MAX_TEXT_CHARS = 200

SUBJECT_LABELS = {"escalation": "to ", "call": "approved by "}
# By kind and status, else by kind.
SENTENCES = {
    "ask": "{requester} needs approval for {tool}",
    "vote approve": "{user} approved {tool} for {requester}",
    "vote always": "{user} approved {tool} for {requester}, with Always",
    "vote deny": "{user} denied {tool} for {requester}",
    "edit": "{user} proposed an edit of {tool} for {requester}",
    "edit refused": "An edit of {tool} by {user} was refused",
    "approval": "The request for {tool} by {requester} closed: {status}",
    "escalation": "The request for {tool} by {requester} was escalated",
    "call": "{tool} started for {requester}",
    "call again": "{tool} for {requester} was tried again, having put off its work",
    "result": "{tool} for {requester}: {status}",
    "result ok": "{tool} for {requester} succeeded",
    "result failed": "{tool} for {requester} failed",
    "result unknown": "{tool} for {requester} has an unknown outcome",
    "result denied": "{tool} for {requester} was denied, and did not run",
    "result skipped": "{tool} for {requester} was skipped",
    "result held": "{tool} for {requester} went back for approval",
    "rules": "The rules were set",
    "group": "The members of {subject} changed",
    "access owner": "{subject} became an owner",
    "access allowed": "{subject} was given access",
    "access revoked": "{subject} lost access",
    "listed owner": "The settings now list {subject} as an owner",
    "listed allowed": "The settings now list {subject} as an allowed user",
    "listed removed": "The settings no longer list {subject}",
    "sign-in": "{user} signed in to the console",
    "link linked": "{user} was linked with {subject}",
    "link unlinked": "{user} unlinked {subject}",
    "key": "The API key {subject} was {status}",
    "handover": "{user} took over {detail} from {subject}",
    "trigger": "{user} {status} {subject}",
    "document": "{user} {status} the document {subject}",
    "erase": "{user} erased the texts and memory of {scope}",
    "restore": "The store was restored",
    "upgrade": "The store was upgraded",
}


async def print_sentences(rows: AsyncIterator[Row]) -> bool:
    """Returns whether there was any."""
    day = None
    async for row in rows:
        at = datetime.fromtimestamp(row["at_ms"] / 1000, UTC)
        if at.date() != day:
            if day:
                say()
            say(f"{at:%A %Y-%m-%d} (UTC)")
            day = at.date()
        changes = RULE_CHANGES.split(row.pop("detail", "")) if row.get("kind") == "rules" else []
        say(f"  {at:%H:%M:%S}  {sentence(row)}{_tag(row)}")
        for change in filter(None, changes):
            say(f"{'':14}{brief(change, MAX_TEXT_CHARS)}")
        if row.get("kind") == "approval" and "user" in row:
            # The deciding vote or edit has just shown them.
            row.pop("arguments", None)
        # Texts have lines of their own, so that none can pose as a fact.
        for label, name in (("arguments", "arguments"), (_whose_reason(row), "reason")):
            if name in row:
                say(f"{'':14}{label}: {brief(row[name], MAX_TEXT_CHARS)}")
    return day is not None


def sentence(row: Row) -> str:
    kind, status = row.get("kind", ""), row.get("status", "")
    wording = SENTENCES.get(f"{kind} {status}") or SENTENCES.get(kind)
    if wording is None:
        wording = "{kind} {status}" if status else "{kind}"
    if "requester" not in row:
        wording = re.sub(r" (for|by) \{requester\}", "", wording)
    labels = {"user": "by ", "subject": SUBJECT_LABELS.get(kind, ""), "rule": "rule: ", "detail": ""}
    if kind in ("ask", "call", "result") and row.get("user") == row.get("requester"):
        del labels["user"]
    notes = [
        f"{label}{row[name]}"
        for name, label in labels.items()
        if name in row and f"{{{name}}}" not in wording
    ]
    if row.get("erased"):
        notes.append("texts erased")
    return wording.format_map(defaultdict(lambda: "?", row)) + (f" ({'; '.join(notes)})" if notes else "")


def _tag(row: Row) -> str:
    return f"  [{row['approval'][-6:]}]" if "approval" in row else ""


def _whose_reason(row: Row) -> str:
    return "the model's reason" if row.get("kind") in ("ask", "call") else "reason"


async def print_json(rows: AsyncIterator[Row]) -> None:
    """An array with one entry on each line. It is ASCII, which leaves no control character unescaped."""
    opening = "["
    async for row in rows:
        say(opening + as_json(row))
        opening = ","
    say("[]" if opening == "[" else "]")


def as_json(row: Row) -> str:
    time = datetime.fromtimestamp(row["at_ms"] / 1000, UTC).isoformat(timespec="milliseconds")
    return json.dumps({"time": time, **row})


async def print_csv(rows: AsyncIterator[Row]) -> None:
    say(csv_line(COLUMNS))
    async for row in rows:
        say(as_csv(row))


def as_csv(row: Row, columns: Iterable[str] = COLUMNS) -> str:
    cells = row | {"time": moment(row["at_ms"]), "erased": "yes" if row.get("erased") else ""}
    # In JSON a line break is only layout.
    cells["arguments"] = re.sub(r"\n *", " ", row.get("arguments", ""))
    return csv_line(FORMULA_START.sub("'", str(cells.get(name, ""))) for name in columns)


def csv_line(cells: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue().removesuffix("\r\n")
