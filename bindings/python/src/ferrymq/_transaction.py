"""The scoped form of a transaction."""

from __future__ import annotations

import contextlib
import math
from types import TracebackType

from . import _abi as abi
from ._consumer import Consumer, Ended
from ._errors import Error
from ._message import Message
from ._native import Handle, call, expect, wait
from ._producer import Producer, Receipt, Sendable, as_message, receipt_for
from ._resource import Resource


class Transaction(Resource):
    """Receives and sends that take effect together, on any consumers and producers of a client.

    Leaving its `with` block commits, or on an exception rolls back. Disposing it rolls back.
    """

    __slots__ = ("_client", "_members")

    def __init__(self, handle: Handle, client: object) -> None:
        """Use `Client.transaction`."""
        self._handle, self._client = handle, client
        # Collecting one of these would close it, and so fail the transaction.
        self._members: set[Resource] = set()

    def receive(self, consumer: Consumer, timeout: float | None = None) -> Message | None:
        """As `Consumer.receive`. The commit acknowledges the message.

        While another transaction has received from the consumer, this waits for that one to end.
        """
        if not isinstance(consumer, Consumer):
            expect(consumer, Consumer)
        self._members.add(consumer)
        try:
            return consumer._receive(timeout, self._handle.value)
        except Ended:
            return None

    def send(self, producer: Producer, message: Sendable) -> Receipt:
        """Sends without waiting for the broker. The commit raises if it failed."""
        if not isinstance(producer, Producer):
            expect(producer, Producer)
        self._members.add(producer)
        message, stamped = as_message(message), abi.ferry_receipt()
        options = abi.ferry_send_options(self._handle.value, abi.FERRY_SEND_CONFIRMED)
        producer._post(message, options, stamped, math.inf)
        return receipt_for(message, stamped)

    def _end(self, commit: bool) -> None:
        call(abi.ferry_session_end_transaction, self._handle, commit)
        wait(math.inf, abi.ferry_wait, self._handle)
        self._members.clear()

    def commit(self) -> None:
        """Commits what has been done so far, and begins anew.

        After `RolledBackError` nothing took effect; after `InDoubtError`, all or nothing did.
        """
        self._end(commit=True)

    def rollback(self) -> None:
        """Undoes what has been done so far, and begins anew. Received messages come again."""
        self._end(commit=False)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        cause: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            if kind is None:
                self.commit()
            else:
                # A broker that cannot be told rolls back by itself.
                with contextlib.suppress(Error):
                    self.rollback()
        except BaseException:
            abi.ferry_dispose_later(self._handle)
            raise
        # With nothing left to do, this does not wait.
        abi.ferry_dispose(self._handle)
