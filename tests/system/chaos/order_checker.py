"""Judging the order in which each person's messages were read, by when each arrived and was taken."""

from itertools import accumulate

from tests.system.chaos.checker import names_in

OUT_OF_ORDER = "out of order"
IN_THE_INBOX = "overtaken by a message that still waited"
ON_THE_WAY = "overtaken on the way, by a message that a run may have taken by then"
UNDER_THE_RELEASE = "overtaken before the upgrade"


def check_order(stories, waited_until, upgraded_at=0):
    """`waited_until` has, for some messages, a time before which no run can have taken them."""
    found = {kind: [] for kind in (OUT_OF_ORDER, IN_THE_INBOX, ON_THE_WAY, UNDER_THE_RELEASE)}
    for story in stories:
        names = list(dict.fromkeys(names_in(story.seen)))
        # A message is taken no sooner than those ahead of it in the conversation.
        taken = dict(zip(names, accumulate((waited_until.get(name, 0) for name in names), max), strict=True))
        named = [each for each in story.said if each.name in taken]
        for position, message in enumerate(named):
            ahead = [
                later
                for later in named[position + 1 :]
                if later.sender == message.sender and names.index(later.name) < names.index(message.name)
            ]
            if ahead:
                found[_kind(story.arrived.get(message.name), ahead, taken, upgraded_at)].append(message.name)
    return found


def _kind(arrived, ahead, taken, upgraded_at):
    if arrived and any(arrived < later.at for later in ahead):
        return OUT_OF_ORDER
    # The release stored no order with a message.
    ahead = [later for later in ahead if later.at > upgraded_at]
    if arrived and any(arrived < taken[later.name] for later in ahead):
        return IN_THE_INBOX
    return ON_THE_WAY if ahead else UNDER_THE_RELEASE
