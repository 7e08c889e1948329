"""One Redis connection that sends whatever has queued up as one batch.

A Redis that syncs every write to disk syncs once per batch, so many callers cost little more than one.
Callers queue instead of competing for a pool, so nobody is starved or refused a connection.
"""

import asyncio
from typing import Any, NamedTuple

import hiredis
from redis import exceptions
from redis.asyncio.connection import AbstractConnection

from loopline_core.store.connection.replicas import Replicas

Command = tuple[str | bytes | int | float, ...]

REPLY_SECONDS = 10
"""The longest wait for a reply. Commands such as a backup, which hold no lease, start with it."""
SLOWEST_BYTES_A_SECOND = 500_000
# A slow command's retry comes within this time, and quick ones that get in ahead must not cut its wait.
RETRY_WITHIN_SECONDS = 1
MAX_BATCH = 256
TRANSIENT_ERRORS = (exceptions.ReadOnlyError, exceptions.MasterDownError)
TRANSIENT_PREFIXES = ("READONLY", "MISCONF", "BUSY ", "NOREPLICAS", "UNBLOCKED")


class StoreUnavailable(Exception):
    """Redis is unreachable, full or read-only. The command may or may not have been applied."""


class StoreFull(StoreUnavailable):
    """Redis is at its `maxmemory`, and refused the command."""


class StoreSilent(StoreUnavailable):
    """Redis did not answer in time. It may just be slow."""


class _Request(NamedTuple):
    command: Command
    binary: bool
    reply: asyncio.Future[Any] | None


class Pipe:
    def __init__(self, connection: AbstractConnection, patience: float, replicas: Replicas | None) -> None:
        """After `patience` seconds with no reply, the connection counts as dead."""
        self._connection, self._patience, self._replicas = connection, patience, replicas
        self._reply_patience, self._timed_out_at = patience, 0.0
        self._queue: list[_Request] = []
        self._sender: asyncio.Task[None] | None = None

    def call(self, command: Command, *, binary: bool = False) -> asyncio.Future[Any]:
        reply = asyncio.get_running_loop().create_future()
        self._push(_Request(command, binary, reply))
        return reply

    def send(self, command: Command) -> None:
        """Do not wait for the reply. A failure is ignored."""
        self._push(_Request(command, False, None))

    async def flush(self) -> None:
        """Wait briefly for the queued commands to be sent."""
        if self._sender:
            await asyncio.wait([self._sender], timeout=0.2)

    async def close(self) -> None:
        if sender := self._sender:
            sender.cancel()
            await asyncio.wait([sender], timeout=0.2)
        await self._connection.disconnect(nowait=True)

    def _push(self, request: _Request) -> None:
        self._queue.append(request)
        if self._sender is None:
            self._sender = asyncio.create_task(self._drain())

    async def _drain(self) -> None:
        try:
            # Let tasks that were started together queue their commands first.
            await asyncio.sleep(0)
            while self._queue:
                batch, self._queue = self._queue[:MAX_BATCH], self._queue[MAX_BATCH:]
                try:
                    if self._replicas and self._replicas.in_doubt:
                        # Write nothing more meanwhile, so that this is an outage like any other.
                        await self._round_trip([], b"", self._replicas)
                    await self._exchange(batch)
                except Exception as error:
                    if isinstance(error, TimeoutError):
                        # A slow disk, link or script needs longer. A dead server fails at connecting.
                        self._reply_patience = max(
                            min(2 * self._reply_patience, REPLY_SECONDS), self._patience
                        )
                        self._timed_out_at = asyncio.get_running_loop().time()
                    await self._connection.disconnect(nowait=True)
                    batch, self._queue = batch + self._queue, []
                    failure = StoreSilent if isinstance(error, TimeoutError) else StoreUnavailable
                    for request in batch:
                        _fail(request, failure(str(error) or "Redis did not answer in time"))
        finally:
            self._sender = None

    async def _exchange(self, batch: list[_Request]) -> None:
        packed: list[bytes] = []
        sent = []
        for request in batch:
            try:
                packed.append(_pack(request.command))
                sent.append(request)
            except (TypeError, ValueError) as error:
                _fail(request, error)
        awaited = self._replicas and any(request.reply for request in sent)
        replies = await self._round_trip(sent, b"".join(packed), self._replicas if awaited else None)
        for request, reply in zip(sent, replies, strict=True):
            if isinstance(reply, exceptions.ResponseError):
                _fail(request, _classified(reply))
            elif request.reply and not request.reply.done():
                request.reply.set_result(reply)

    async def _round_trip(self, sent: list[_Request], packed: bytes, replicas: Replicas | None) -> list[Any]:
        connection, replies, now = self._connection, [], asyncio.get_running_loop().time
        if not connection.is_connected:
            async with asyncio.timeout(self._patience):
                await connection.connect_check_health(check_health=False)
        patience, began = self._reply_patience + len(packed) / SLOWEST_BYTES_A_SECOND, now()
        heard_at = began
        async with asyncio.timeout(patience) as silence:
            if replicas:
                needed = replicas.needed()
                packed += b"".join(map(_pack, replicas.request(needed, patience / 2)))
            await connection.send_packed_command(packed, check_health=False)
            for request in sent:
                try:
                    replies.append(await connection.read_response(disable_decoding=request.binary))
                except exceptions.ReadOnlyError:
                    # After a failover, the same address leads to the new primary.
                    raise
                except exceptions.ResponseError as error:
                    replies.append(error)
                # Setting a timer costs more than reading a reply does.
                if now() - heard_at > patience / 100:
                    heard_at = now()
                    silence.reschedule(heard_at + patience)
            if replicas:
                await replicas.confirm(connection, needed)
        if now() - began < self._patience and began > self._timed_out_at + RETRY_WITHIN_SECONDS:
            self._reply_patience = self._patience
        return replies


def _pack(command: Command) -> bytes:
    return hiredis.pack_command(command)  # type: ignore[arg-type,no-any-return]


def _classified(error: exceptions.ResponseError) -> Exception:
    if isinstance(error, exceptions.OutOfMemoryError) or str(error).startswith("OOM"):
        return StoreFull("it is full, at its `maxmemory`")
    transient = isinstance(error, TRANSIENT_ERRORS) or str(error).startswith(TRANSIENT_PREFIXES)
    return StoreUnavailable(str(error)) if transient else error


def _fail(request: _Request, error: Exception) -> None:
    if request.reply and not request.reply.done():
        request.reply.set_exception(error)
