"""The scoped form of a transaction."""

from __future__ import annotations

from typing import NoReturn

from .._message import Message
from .._producer import Receipt, Sendable
from .._transaction import BaseTransaction
from ._consumer import Consumer
from ._producer import Producer
from ._resource import Resource


class Transaction(BaseTransaction, Resource):
    """Receives and sends that take effect together, on any consumers and producers of a client.

    Leaving its `async with` block commits; on an exception or cancelling it rolls back. Disposing it
    rolls back.
    """

    __slots__ = ()

    async def receive(self, consumer: Consumer, timeout: float | None = None) -> Message | None:
        """As `Consumer.receive`. The commit acknowledges the message.

        While another transaction has received from the consumer, this waits for that one to end.
        """
        return await self._receive(self._admit(consumer, Consumer), timeout)

    async def send(self, producer: Producer, message: Sendable) -> Receipt:
        """Sends without waiting for the broker. The commit raises if it failed."""
        return await self._send(self._admit(producer, Producer), message)

    async def commit(self) -> None:
        """Commits what has been done so far, and begins anew. If this is cancelled, it goes on.

        After `RolledBackError` nothing took effect; after `InDoubtError`, all or nothing did.
        """
        await self._end(commit=True)

    async def rollback(self) -> None:
        """Undoes what has been done so far, and begins anew. Received messages come again."""
        await self._end(commit=False)

    def __enter__(self) -> NoReturn:
        raise TypeError("a plain `with` could not commit; use `async with`")
