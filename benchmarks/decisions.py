"""How long one decision takes when 500 rules all concern the tool."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from statistics import median

from loopline import tool
from loopline_core.approvals import Roster
from loopline_core.configuration import build_settings
from loopline_core.messages import Route, Sender
from worker.policy.decision import Always, Ask, decide
from worker.policy.rules import policy_for
from worker.policy.variables import variables_of
from worker.tools.decorator import as_tool

RULES = 500
SAMPLES = 300
GOAL_MS = 1
CONDITIONS = (
    'args.service == "service-{}" && args.env == "production"',
    'args.replicas > 1{} && !("sre" in user.groups)',
    'args.service.startsWith("team-{}-")',
    'chat.id == "slack:C{}" || user.id in ["slack:U8", "slack:U9"]',
)
# No call has this argument.
FAILING = 'args.region == "region-{}"'
CASES = {"One matches": 0, "One matches, and one cannot be evaluated": 1, "None can be evaluated": RULES}


@tool
def deploy(service: str, env: str, replicas: int = 2) -> None:
    """Deploy a service."""


def _decider(failing: int) -> Callable[[], object]:
    whens = [FAILING if number < failing else CONDITIONS[number % 4] for number in range(RULES)]
    rules = [
        {"name": f"rule-{number}", "when": when.format(number), "policy": "ask", "approvers": ["group:sre"]}
        for number, when in enumerate(whens)
    ]
    settings = build_settings(rules=rules, groups={"sre": ["slack:U1", "slack:U2", "slack:U3"]})
    policy, roster, called = policy_for("deploy", settings), Roster(settings), as_tool(deploy)
    sender, route = (
        Sender(id="slack:U1"),
        Route(channel="slack", session_id="slack:D1", line="slack", chat="D1"),
    )

    def decide_once() -> object:
        arguments, now = {"service": "service-248", "env": "production"}, datetime.now(UTC)
        variables = variables_of(
            called, arguments, sender=sender, route=route, now=now, roster=roster, settings=settings
        )
        return decide(policy, variables, (), Always(covers="deploy"))

    decision = decide_once()
    assert isinstance(decision, Ask) and len(decision.demands) == min(failing + 1, RULES)
    return decide_once


def _milliseconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


async def report() -> str:
    lines = [f"| Of {RULES} rules | Median | 95th percentile | Within {GOAL_MS} ms |", "|---|---|---|---|"]
    for case, failing in CASES.items():
        work = _decider(failing)
        times = sorted(_milliseconds(work) for _ in range(SAMPLES))
        verdict = "met" if median(times) <= GOAL_MS else "**missed**"
        lines.append(f"| {case} | {median(times):.2f} ms | {times[SAMPLES * 95 // 100]:.2f} ms | {verdict} |")
    return "\n".join(lines)
