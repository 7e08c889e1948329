"""`@tool`, which makes a tool from a function."""

from __future__ import annotations

import inspect
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeVar, get_args, overload

from worker.models.interface import ToolSpec
from worker.services.threads import in_own_thread
from worker.tools.context import RunContext, ToolContext
from worker.tools.results import Later
from worker.tools.signatures import Signature
from worker.tools.tool import Tool, ToolEffect

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(
    *,
    effect: ToolEffect = "sensitive",
    name: str | None = None,
    idempotent: bool = False,
    final: bool = False,
    timeout: float | None = None,
    preview: Callable[..., Any] | None = None,
    untrusted: bool = False,
) -> Callable[[Function], Function]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    effect: ToolEffect = "sensitive",
    name: str | None = None,
    idempotent: bool = False,
    final: bool = False,
    timeout: float | None = None,
    preview: Callable[..., Any] | None = None,
    untrusted: bool = False,
) -> Any:
    """Offer a function to the model. It stays an ordinary function, sync or async.

    Args:
        effect: `read` runs freely and may be rerun, `write` runs freely at most once, and `sensitive`
            needs approval.
        name: What the model calls it; by default the function's name.
        idempotent: A call that was cut off may be run again.
        final: Its result is the reply, which saves a model round.
        timeout: Seconds; by default `LOOPLINE_TOOL_TIMEOUT`.
        preview: Returns text for the card, such as a diff or a dry run. It takes any of the tool's
            parameters, runs before anyone has approved, and so must change nothing.
        untrusted: Its results hold text that outsiders can write, such as logs, tickets or mail.
    """
    if effect not in get_args(ToolEffect):
        raise ValueError(f"effect must be 'read', 'write' or 'sensitive', not {effect!r}")

    def mark(function: Function) -> Function:
        tool_name = name or function.__name__
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool_name):
            raise ValueError(f"a tool's name is 1 to 64 of A-Z, a-z, 0-9, _ and -, not {tool_name!r}")
        signature = Signature(function, context_types=(ToolContext, RunContext))

        def calling(target: Callable[..., Any]) -> Callable[[dict[str, Any], ToolContext], Awaitable[object]]:
            names = signature.taken_by(target)

            async def invoke(arguments: dict[str, Any], context: ToolContext) -> object:
                given = signature.bind(arguments, context)
                keywords = {name: given[name] for name in names}
                if inspect.iscoroutinefunction(target):
                    return await target(**keywords)
                result = await in_own_thread(lambda: target(**keywords))
                # A plain decorator around an async function hands back its coroutine.
                return await result if inspect.isawaitable(result) else result

            return invoke

        vars(function)["__loopline_tool__"] = Tool(
            spec=ToolSpec(tool_name, signature.description, signature.schema),
            validate=signature.validate,
            invoke=calling(function),
            preview=calling(preview) if preview else None,
            untrusted=(lambda arguments: f"the result of {tool_name}") if untrusted else None,
            files="may_write" if signature.takes_context else "named",
            effect=effect,
            idempotent=idempotent,
            final=final,
            timeout=timeout,
            returns_later=Later in signature.returns,
        )
        return function

    return mark if function is None else mark(function)


def tool_of(function: object) -> Tool | None:
    """The tool that `@tool` made from this function, if it did."""
    found = getattr(function, "__loopline_tool__", None)
    return found if isinstance(found, Tool) else None


def as_tool(given: Tool | Callable[..., Any], **changes: Any) -> Tool:
    """A tool, or the one that `@tool` made from a function, with any of its fields changed."""
    found = given if isinstance(given, Tool) else tool_of(given)
    if found is None:
        raise TypeError(f"{given!r} is not marked with @tool")
    return replace(found, **changes) if changes else found
