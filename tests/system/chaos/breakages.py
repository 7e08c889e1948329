"""Copies of Loopline with one safeguard taken out, to show that the checker notices."""

import shutil
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[3]
PACKAGES = ("loopline", "loopline_core", "bot", "worker")
LUA = "loopline_core/store/lua"


class Breakage(NamedTuple):
    edits: list
    """Each a file, a text that it holds once, and what replaces that."""
    faults: list
    """Those that the safeguard is there for, or a mild one if it is needed without any."""
    shows_as: str
    stages: tuple = ("polling",)
    redis: str = "single"


BREAKAGES = {
    "fencing": Breakage(
        [
            (f"{LUA}/checkpoint.lua", "call('HGET', K.SESSION .. session, 'lease') == args.token", "true"),
            (f"{LUA}/renew.lua", "{token, 'lost'}", "nil"),
        ],
        ["freeze worker"],
        "doubled",
    ),
    "dedup": Breakage(
        [(f"{LUA}/accept.lua", "seen_before(args.dedup_key, args.run)", "false")],
        ["deliver twice"],
        "doubled",
    ),
    "started": Breakage(
        [("worker/runs/checkpoints.py", "state.dump()", """state.dump().replace('"started"', '"queued"')""")],
        ["kill worker"],
        "repeated effects",
    ),
    "quorum": Breakage(
        [("loopline_core/approvals/votes.py", "self.demand.terms.quorum - len(", "1 - len(")],
        ["deliver twice"],
        "effects with too few votes",
    ),
    "copies": Breakage(
        [(f"{LUA}/library/approvals.lua", "ipairs(copies_of(id))", "ipairs({})")],
        ["deliver twice"],
        "stale copies",
    ),
    "trail": Breakage(
        [("worker/policy/trail.py", "if call.id in was_started or call.approved", "if call.approved")],
        ["deliver twice"],
        "faults in the audit trail",
    ),
    "events": Breakage(
        [("loopline/features/triggers/lua/receive.lua", "call('GET', K.SEEN .. args.dedup_key)", "false")],
        ["deliver twice"],
        "doubled runs",
    ),
    "mailbox": Breakage(
        [
            (
                f"{LUA}/library/waits.lua",
                "if not is_open(run) or call('HSETNX'",
                "if call('HGET', K.RUN .. run, 'status') == 'working' then return true end\n"
                "  if (not is_open(run)) or call('HSETNX'",
            )
        ],
        ["deliver twice"],
        "unfinished waits",
    ),
    "deadline": Breakage(
        [("loopline/features/waiting/sleeping.py", "Suspension(TIME, seconds,", "Suspension(TIME, 0,")],
        ["deliver twice"],
        "early wakings",
    ),
    "replica": Breakage(
        [
            (
                "loopline_core/store/connection/replicas.py",
                "return max(self._fewest, view.replicas if view else 0)",
                "return 0",
            )
        ],
        ["cut off primary", *["deliver twice"] * 3],
        "lost",
        redis="sentinel",
    ),
    "order": Breakage(
        [(f"{LUA}/library/sessions.lua", "sent_before(entry.message.order, ", "sent_before(nil, ")],
        ["deliver late"],
        "overtaken by a message that still waited",
        stages=("webhooks",),
    ),
    "webhook": Breakage(
        [("bot/telegram/webhook.py", '503, "the store is unavailable"', '200, ""')],
        ["fill Redis"],
        "lost",
        stages=("webhooks",),
    ),
    "stop": Breakage(
        [(f"{LUA}/cancel.lua", "ipairs(runs)", "ipairs({})")], ["deliver twice"], "effects after a stop"
    ),
    "files": Breakage(
        [("loopline/features/files/worker.py", "ctx.scope_id, data))", "ctx.scope_id, data[:65536]))")],
        ["deliver twice"],
        "changed files",
    ),
    "upgrade": Breakage(
        [(f"{LUA}/library/waits.lua", "call('HLEN', K.SIGNALS .. run) >= tonumber(count)", "false")],
        ["deliver twice"],
        "lost",
        stages=("release", "polling"),
    ),
}


def broken_copy(name, folder):
    """Returns the folder, to put on PYTHONPATH."""
    for package in PACKAGES:
        shutil.copytree(ROOT / package, folder / package)
    for file, old, new in BREAKAGES[name].edits:
        source = (folder / file).read_text()
        assert source.count(old) == 1, f"{file} has changed: say anew how to break {name}"
        (folder / file).write_text(source.replace(old, new))
    return folder
