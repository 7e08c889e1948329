"""The wait for replicas: no reply is passed on until they hold all that the primary held when it answered.

Replication is asynchronous, so a failover could otherwise undo a write that somebody has acted on. The rule
covers reads too, since a read may show such a write, and so may a retry that finds its work done.
"""

from redis import exceptions
from redis.asyncio.connection import AbstractConnection

from loopline_core.store.connection.sentinel import Sentinels
from loopline_core.store.keys import Key

# WAIT covers just its own connection's latest write, so it returns at once after a read or a replayed script.
# A PUBLISH is replicated behind every earlier write. It stores nothing, and a full server takes it.
MARK = ("PUBLISH", Key.REPLICATED, "")
ADVICE = "start a replica, or set LOOPLINE_REDIS_REPLICAS=0 to go on without one"


class Unconfirmed(Exception):
    pass


class Replicas:
    def __init__(self, fewest: int, sentinels: Sentinels | None) -> None:
        self._fewest, self._sentinels = fewest, sentinels
        self.in_doubt = True
        """Whether they have yet to confirm anything, or failed to last time."""

    def needed(self) -> int:
        """All that Sentinel may promote: when it promotes one, the others follow the old primary a while."""
        view = self._sentinels and self._sentinels.view
        return max(self._fewest, view.replicas if view else 0)

    def request(self, needed: int, seconds: float) -> list[tuple[str | int, ...]]:
        """What to send behind a batch.

        Not WAITAOF: a replica with `appendfsync always` syncs before it answers WAIT, and any other would
        answer WAITAOF a second late, or never.
        """
        return [MARK, ("WAIT", needed, int(seconds * 1000))]

    async def confirm(self, connection: AbstractConnection, needed: int) -> None:
        """Read the replies to `request`."""
        try:
            await connection.read_response()
            acknowledged = await connection.read_response()
        except exceptions.ResponseError as error:
            demoted = "replica instances" in str(error) or str(error).startswith("UNBLOCKED")
            raise Unconfirmed(
                "it is a read only replica" if demoted else f"it refuses the wait for replicas: {error}"
            ) from error
        confirmed = acknowledged >= needed
        self.in_doubt = not confirmed
        if not confirmed:
            raise Unconfirmed(f"too few replicas confirm its writes: {acknowledged} of {needed}")
