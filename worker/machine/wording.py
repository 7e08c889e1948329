"""What the machine says, to the model and to people."""

import re
from collections.abc import Sequence

from worker.machine.state import Call, Result, State, Stop

NOT_RUN = Result(status="skipped", text="Not completed: the run ended first.")
OUTCOME_UNKNOWN = Result(
    status="unknown",
    text="Outcome unknown: the call was cut off midway, so it may or may not have taken effect. "
    "Check before repeating it, and tell the user.",
)
CUT_OFF_TWICE = Result(
    status="failed", text="The call was cut off twice, so it was not run again.", retriable=True
)
DENIED_BEFORE = Result(status="denied", text="Not run: this same call was already refused. Do not ask again.")

DISTRUSTED = "An earlier call to this tool was cut off, and may have taken effect."
STALL_WARNING = "Your last rounds repeated earlier calls and results. Try something different, or answer now."
STEPPING_BACK = "The request that was waiting goes on now."
STOPPED = "The user stopped this request. Do not go on with it unless they ask."
CONTINUE = 'Say "continue" to go on from here.'


def stepping_aside(calls: Sequence[Call]) -> str:
    """Names the whole round: other runs see no other sign of the calls that have run or are yet to."""
    listed = "; ".join(f"{call.name} {excerpt(call.request.arguments, 2000)}" for call in calls)
    asking = any(call.status == "asking" for call in calls)
    waits_for = "approval on a card in the chat" if asking else "its child runs"
    return f"The request above is waiting for {waits_for}, and will go on by itself. Do not repeat: {listed}"


def non_retriable(call: Call) -> str:
    return (
        f"I stopped because {code(call.name)} failed with an error that retrying cannot fix: "
        f"{code(excerpt(call.text))}\n\nFix the cause first. {CONTINUE}"
    )


def same_failure(call: Call, times: int) -> str:
    return (
        f"I stopped because the same failure repeated: {code(call.name)} failed {times} times with the same "
        f"arguments. Last error: {code(excerpt(call.text))}\n\n{CONTINUE}"
    )


def stalled(state: State) -> str:
    return f"I stopped because I stalled: {state.stale_rounds} rounds in a row brought nothing new."


def out_of_rounds(state: State) -> str:
    return f"I stopped at the round limit of {state.rounds}."


def last_words(state: State, ending: Stop) -> str:
    """The reply of a run that the model did not end. `/stop` has its own answer, so this may be empty."""
    if ending.outcome == "answered":
        return ending.text
    warnings = [warning for call in state.calls if (warning := _warning(call))]
    if ending.outcome in ("timeout", "stalled", "partial"):
        so_far = state.best_answer if ending.outcome != "stalled" else ""
        paragraphs = [so_far, f"{ending.text}{_last_tool(state)}", *warnings, CONTINUE]
    else:
        paragraphs = [ending.text, *warnings]
    return "\n\n".join(filter(None, paragraphs))


def _last_tool(state: State) -> str:
    tool = next((call.name for call in state.calls if call.ended("skipped")), state.last_tool)
    error = f" Last error: {code(state.last_error)}" if state.last_error else ""
    return f" Last tool: {code(tool)}.{error}" if tool else ""


def _warning(call: Call) -> str:
    if call.ended("unknown"):
        return (
            f"{code(call.name)} was cut off midway, with its outcome unknown: check whether it took effect."
        )
    if call.ended("skipped") and call.approved and not call.read_only and not call.cutoffs:
        return f"{code(call.name)} was approved but had not started, so it did not run."
    return ""


def excerpt(text: str, limit: int = 500) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]} … {text[-limit // 2 :]}"


def code(text: str) -> str:
    """A Markdown code span that nothing in `text` can end."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{' '.join(text.split())}{padding}{fence}"
