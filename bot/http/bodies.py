"""Request bodies, and the responses that `loopline.Client` does not share."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from bot.http.schemas import LooplineError, PendingCall, Shape
from loopline_core.approvals import Choice, Status
from loopline_core.records import Text, well_formed

B = TypeVar("B", bound="Body")

MAX_PROBLEMS = 5
SESSION = "Questions in one session share a conversation. Left out, a new session is made."
USER = "Who asks: it decides whose memory and files are used, and who may approve. By default `api`."
ALLOW_WAITS = "Offer the tools `wait` and `ask_user`, so the run may sleep for days or ask a question."


class Body(BaseModel):
    # A misspelt `session_id` would otherwise silently begin a new conversation.
    model_config = ConfigDict(extra="forbid")


class Identity(Body):
    session_id: Annotated[str | None, Field(description=SESSION)] = None
    user_id: Annotated[str | None, Field(description=USER)] = None


class TicketRequest(Identity):
    can: Annotated[
        tuple[Literal["ask", "approve"], ...],
        Field(min_length=1, description="With `approve`, its holder may decide over `/ws`."),
    ] = ("ask",)


class Question(Identity):
    model_config = ConfigDict(json_schema_extra={"examples": [{"question": "What can you do?"}]})

    question: Text
    allow_waits: Annotated[bool, Field(description=ALLOW_WAITS)] = False


class Decision(Body):
    """A vote, a denial with a reason, or an edit."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"decision": "approve"}]})

    decision: Choice | None = None
    reason: Annotated[Text | None, Field(description="Deny, and tell the model and the requester why.")] = (
        None
    )
    arguments: Annotated[
        dict[str, Any] | None,
        Field(description="Replace all of the call's arguments. With `approve`, also vote for the new call."),
    ] = None

    @model_validator(mode="after")
    def _fields_belong_together(self) -> Self:
        if self.reason and (self.arguments is not None or self.decision not in (None, "deny")):
            raise ValueError("reason goes with the decision deny alone")
        if self.arguments is not None and self.decision not in (None, "approve"):
            raise ValueError("arguments go with the decision approve, or with none")
        if self.decision is None and self.arguments is None and not self.reason:
            raise ValueError("give a decision, a reason to deny, or new arguments")
        return self


class DecisionRequest(Decision):
    user_id: Annotated[str | None, Field(description="Who decides. By default `api`, or a key's name.")] = (
        None
    )


class DecisionFrame(Decision):
    type: Literal["decision"]
    approval_id: str


class Decided(Shape):
    approval_id: str
    status: Status
    run_id: str
    message: Annotated[str, Field(description="How it stands, in words.")]
    new_approval_id: Annotated[
        str | None, Field(description="After an edit, the approval that replaces it.")
    ] = None
    pending: Annotated[PendingCall | None, Field(description="The call, if it still waits for votes.")] = None


class Waiting(BaseModel):
    approvals: list[PendingCall]


class Ticket(BaseModel):
    ticket: str
    expires_in: int
    session_id: str


class Problem(BaseModel):
    detail: str


_EVENT = {
    "type": "object",
    "properties": {"data": {"type": "string", "contentMediaType": "application/json"}},
}
STREAMED: dict[int | str, dict[str, Any]] = {
    200: {"content": {"text/event-stream": {"schema": _EVENT, "itemSchema": None}}}
}
"""For a route's OpenAPI entry. Beside FastAPI's `itemSchema`, `schema` would describe the whole stream."""


def parsed(kind: type[B], fields: Mapping[str, Any]) -> B:
    """For a body that FastAPI did not read."""
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise invalid([{**each, "loc": ("body", *each["loc"])} for each in error.errors()]) from None


def invalid(found: Sequence[Mapping[str, Any]]) -> LooplineError:
    """One line, like every other refusal. FastAPI's own echoes the input, which it cannot always encode."""
    return LooplineError(422, well_formed("; ".join(map(_cause, found[:MAX_PROBLEMS]))))


def _cause(problem: Mapping[str, Any]) -> str:
    if problem["type"] == "json_invalid":
        return f"The body is not JSON: {problem['ctx']['error']}, at character {problem['loc'][-1]}"
    if isinstance(problem.get("input"), bytes):
        return "Send the body as JSON, with the header `Content-Type: application/json`"
    place, *path = problem["loc"]
    return f"{'.'.join(map(str, path))[:100] or place}: {problem['msg'].removeprefix('Value error, ')}"


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's OpenAPI entry."""
    content = {"application/json": {"schema": Problem.model_json_schema()}}
    return {status: {"content": content} for status in sorted({400, 401, 422, 503, *statuses})}
