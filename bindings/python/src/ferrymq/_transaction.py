"""The scoped form of a transaction."""

from __future__ import annotations

import contextlib
import math
from typing import TypeVar

from . import _abi as abi
from ._consumer import BaseConsumer, Consumer, Ended
from ._errors import Error
from ._message import Message
from ._native import Handle, call, expect
from ._producer import BaseProducer, Producer, Receipt, Sendable, as_message, receipt_for
from ._resource import BaseResource, Resource
from ._waiting import finish

Member = TypeVar("Member", bound=BaseResource)


class BaseTransaction(BaseResource):
    __slots__ = ("_client", "_members")

    def __init__(self, handle: Handle, client: object) -> None:
        """Use `Client.transaction`."""
        self._handle, self._client = handle, client
        # Collecting one of these would close it, and so fail the transaction.
        self._members: set[BaseResource] = set()

    def _admit(self, member: Member, kind: type[Member]) -> Member:
        if not isinstance(member, kind):
            expect(member, kind)
        self._members.add(member)
        return member

    async def _receive(self, consumer: BaseConsumer, timeout: float | None) -> Message | None:
        try:
            return await consumer._receive(timeout, self._handle.value)
        except Ended:
            return None

    async def _send(self, producer: BaseProducer, message: Sendable) -> Receipt:
        message, stamped = as_message(message), abi.ferry_receipt()
        options = abi.ferry_send_options(self._handle.value, abi.FERRY_SEND_CONFIRMED)
        await producer._post(message, options, stamped, math.inf)
        return receipt_for(message, stamped)

    async def _end(self, commit: bool) -> None:
        call(abi.ferry_session_end_transaction, self._handle, commit)
        await self._waiter.answer(self._handle)
        self._members.clear()

    async def _leave(self, has_succeeded: bool) -> None:
        try:
            if has_succeeded:
                await self._end(commit=True)
            else:
                # A broker that cannot be told rolls back by itself.
                with contextlib.suppress(Error):
                    await self._end(commit=False)
        except BaseException:
            abi.ferry_dispose_later(self._handle)
            raise
        # With nothing left to do, this does not wait.
        abi.ferry_dispose(self._handle)


class Transaction(BaseTransaction, Resource):
    """Receives and sends that take effect together, on any consumers and producers of a client.

    Leaving its `with` block commits, or on an exception rolls back. Disposing it rolls back.
    """

    __slots__ = ()

    def receive(self, consumer: Consumer, timeout: float | None = None) -> Message | None:
        """As `Consumer.receive`. The commit acknowledges the message.

        While another transaction has received from the consumer, this waits for that one to end.
        """
        return finish(self._receive(self._admit(consumer, Consumer), timeout))

    def send(self, producer: Producer, message: Sendable) -> Receipt:
        """Sends without waiting for the broker. The commit raises if it failed."""
        return finish(self._send(self._admit(producer, Producer), message))

    def commit(self) -> None:
        """Commits what has been done so far, and begins anew.

        After `RolledBackError` nothing took effect; after `InDoubtError`, all or nothing did.
        """
        finish(self._end(commit=True))

    def rollback(self) -> None:
        """Undoes what has been done so far, and begins anew. Received messages come again."""
        finish(self._end(commit=False))
