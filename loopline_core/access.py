"""Who may talk to the bot. Nobody may, until the settings or an owner say so."""

from loopline_core.approvals import covers
from loopline_core.messages import Sender
from loopline_core.store import Store, access


async def admit(store: Store, person: Sender) -> Sender | None:
    """The person with `owner` filled in, or None for a stranger."""
    settings = store.settings
    # Whoever runs the terminal channel can read the settings and the store anyway.
    if person.id.startswith("terminal:") or covers(settings.owners, person):
        return person.but(owner=True)
    role = await access.role_of(store, person.id)
    # An HTTP caller has shown the operator's token, and vouches for the user that it names.
    listed = person.id.startswith("http:") or covers(settings.allowed_users, person)
    if role == "revoked" or not (role or listed):
        return None
    return person.but(owner=role == "owner")
