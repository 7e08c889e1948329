"""The operator's tool for errands. It is apart from the others, because the release has no `Later`."""

import time
from pathlib import Path

from loopline import Later, ToolContext, tool


def _hand_over(job: str, address: str) -> None:
    with Path(f"{job}.address").open("a") as file:
        file.write(f"{address}\n")


@tool(effect="write")
def deploy(job: str, seconds: float, ctx: ToolContext):
    """Start a job that calls back, perhaps before this returns."""
    # With `-> Later`, a call that was cut off before this line would wait an hour, which no chaos run has.
    _hand_over(job, ctx.callback_url)
    time.sleep(seconds)
    return Later(900)
