"""What every channel says, or reads, in the same way."""

from bot import commands
from loopline_core.approvals import ApprovalRequest


def command_named(name: str) -> commands.Command | None:
    return next((each for each in commands.table() if name.lower() in (each.name, *each.aliases)), None)


def file_size(count: int) -> str:
    return f"{count / 1e6:.4g} MB" if count >= 100_000 else f"{count:,} bytes"


def arguments_file(request: ApprovalRequest) -> str:
    """Named after its approval, so that nobody reads one call's arguments and approves another."""
    return f"arguments-{request.id[:6]}.txt"


def in_place_of(file_name: str) -> str:
    return f"I may not send files here, so this is {file_name}:"


def always_allows(request: ApprovalRequest) -> str:
    """`request.always` itself is never shown: it may hold the arguments, secrets and all."""
    return "this tool" if request.always == request.tool else "this exact call"


def approvers_on(channel: str, request: ApprovalRequest) -> list[str]:
    """The platform's ids of those who are named as approvers and may decide this one."""
    barred = "" if request.self_approve else request.requester.id
    people = (person.partition(":") for person in request.approvers if person != barred)
    return [user_id for its_channel, _, user_id in people if its_channel == channel and user_id.isalnum()]
