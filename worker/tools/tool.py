"""What a tool is."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from loopline_core.approvals import Demand
from worker.models.interface import ToolSpec
from worker.tools.context import ToolContext
from worker.tools.results import ChildResult, Marked

if TYPE_CHECKING:
    from worker.runs.run import Run


ToolEffect = Literal["read", "write", "sensitive"]


class CardText(NamedTuple):
    headline: str
    preview: str = ""
    """Stands in place of the arguments, so with the headline it must show all of them."""


class Source(NamedTuple):
    """Where tools that are not built in come from, such as an MCP server."""

    name: str
    about: str = ""


async def _join_answers(run: Run, results: Sequence[ChildResult]) -> str:
    return "\n\n".join(result.text for result in results)


@dataclass(frozen=True, kw_only=True)
class Tool:
    spec: ToolSpec
    validate: Callable[[dict[str, Any]], object]
    """Raises `ValueError`, in words that tell the model how to correct the arguments."""
    invoke: Callable[[dict[str, Any], ToolContext], Awaitable[object]]
    effect: ToolEffect = "sensitive"
    idempotent: bool = False
    final: bool = False
    timeout: float | None = None
    returns_later: bool = False
    """Its annotation says that it may, so a call that is cut off may have started a job."""
    offered: Callable[[Run], bool] = lambda run: True
    """Whether this run may see and call it."""
    alone: bool = False
    """It reads, but the calls after it must not start until it ends."""
    in_any_profile: bool = False
    """A child run may use it even if its list of tools leaves it out."""
    source: Source | None = None
    warning: str = ""
    """Shown on its cards."""
    always_means_same_arguments: bool = False
    always_group: str = ""
    """Always on one tool of a group covers the others. The name completes "Always allows …"."""
    describe: Callable[[Run, dict[str, Any]], CardText] | None = None
    """Makes its card's text from valid arguments."""
    untrusted: Callable[[dict[str, Any]], str] | None = None
    """Set if its results are outside text. Names their source from the arguments: "a web page at x.org"."""
    passes_on: bool = False
    """It may return outside text that was stored earlier, as a `Marked`."""
    files: Literal["named", "may_write", "any"] = "named"
    """Which workspace files it touches. What an added tool "may_write" after outside text is marked. With
    "any", as for the shell, it also passes on the marks of every file in reach."""
    guard: Callable[[Run, dict[str, Any]], Demand | None] | None = None
    """Asked about each call that follows outside text, in place of `LOOPLINE_GUARD_WRITES`."""
    preview: Callable[[dict[str, Any], ToolContext], Awaitable[object]] | None = None
    """Makes text that its card shows beside the arguments."""
    collect: Callable[[Run, Sequence[ChildResult]], Awaitable[str | Marked]] = _join_answers

    @property
    def name(self) -> str:
        return self.spec.name
