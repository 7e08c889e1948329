"""Whether a channel is set, whether anyone may talk to the bot, and whether its approvers may."""

import re
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial

from redis.exceptions import ResponseError

from loopline.doctor.store import existing_store
from loopline_core.approvals import Roster, covers
from loopline_core.findings import Check, Finding, ok, warn
from loopline_core.messages import Sender
from loopline_core.plugins import chat_channels, configured_channels
from loopline_core.settings import Settings
from loopline_core.settings.fields import SettingsError
from loopline_core.settings.rules import IN_PRIVATE
from loopline_core.store import StoreUnavailable, access, rules

MAX_NAMED = 5


def checks(settings: Settings) -> Iterator[Check]:
    if chat_channels(settings):
        yield Check("access", partial(_examine, settings), seconds=90)
    elif not configured_channels(settings):
        yield Check("channels", _no_channel)


async def _no_channel() -> AsyncIterator[Finding]:
    yield warn("None is set, so just `loopline chat` and `ask` reach the agent: `loopline setup` adds one.")


async def _examine(settings: Settings) -> AsyncIterator[Finding]:
    try:
        async with existing_store(settings) as store:
            roles = await access.roles(store) if store else {}
            members = await rules.members(store) if store else {}
    except (SettingsError, StoreUnavailable, ResponseError):
        yield warn("Not checked, since the store holds who was let in: fix the store.")
        return
    owners = [*settings.owners, *(person for person, role in roles.items() if role == "owner")]
    allowed = [*settings.allowed_users, *(person for person, role in roles.items() if role == "allowed")]

    def is_admitted(pattern: str) -> bool:
        person = Sender(id=pattern)
        return covers(owners, person) or (covers(allowed, person) and roles.get(pattern) != "revoked")

    if not owners:
        yield warn("There is no owner: set LOOPLINE_OWNERS, or send the bot the pairing code that it prints.")
    admitted = [pattern for pattern in dict.fromkeys([*owners, *allowed]) if is_admitted(pattern)]
    for channel in chat_channels(settings):
        if people := [each for each in admitted if each == "*" or each.startswith(f"{channel}:")]:
            more = f" and {len(people) - MAX_NAMED} more" if len(people) > MAX_NAMED else ""
            yield ok(f"On {channel}, the bot answers {', '.join(people[:MAX_NAMED])}{more}.")
        else:
            yield warn(
                f"Nobody on {channel} may talk to the bot: message it to learn your id, "
                "and add that to LOOPLINE_OWNERS or LOOPLINE_ALLOWED_USERS."
            )
    for person in (*settings.owners, *settings.allowed_users):
        if mistake := _name_for_an_id(settings, person):
            yield mistake
    for finding in _about_approvers(settings, Roster(settings, members), is_admitted):
        yield finding


def _name_for_an_id(settings: Settings, person: str) -> Finding | None:
    """Settings that have always loaded still do, so this is a warning."""
    facts, (channel, _, id) = settings.facts_of(person), person.partition(":")
    if id == "*" or not facts.strict_user_id or re.fullmatch(facts.strict_user_id, id):
        return None
    return warn(f"{person} is not an id, and matches nobody: write one such as {channel}:{facts.example_id}.")


def _about_approvers(
    settings: Settings, roster: Roster, is_admitted: Callable[[str], bool]
) -> Iterator[Finding]:
    listed = [settings.approvers, *(each.approvers for each in settings.tool_rules.values())]
    listed += [rule.approvers + rule.escalate_to for rule in settings.rules]
    served = chat_channels(settings)
    for approver in roster.expand(name for names in listed for name in names):
        channel, facts = approver.partition(":")[0], settings.facts_of(approver)
        if facts.admits or approver == "*":
            continue
        if channel not in served:
            yield warn(f"The approver {approver} can get no card, since {channel} is not set up: set it up.")
        elif mistake := _name_for_an_id(settings, approver):
            yield mistake
        elif facts.is_group(approver):
            yield warn(f"The members of {approver} are not known yet: start the bot, and check its log.")
        elif not (approver.endswith("*") or is_admitted(approver)):
            yield warn(f"The approver {approver} may not use the bot: an owner can send /allow {approver}")
    for rule in settings.rules:
        if (channel := rule.ask_in.partition(":")[0]) not in ("", IN_PRIVATE, *served):
            yield warn(
                f'The rule "{rule.name}" asks in {rule.ask_in}, but {channel} is not set up: set it up.'
            )
