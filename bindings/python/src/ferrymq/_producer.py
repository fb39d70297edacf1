"""Sending."""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple, TypeAlias

from . import _abi as abi
from ._counters import ProducerCounters
from ._errors import Error, InDoubtError, TimeoutError
from ._library import declare
from ._message import Message
from ._native import Handle, call, create, deadline_after, error_of, expect
from ._request import Request
from ._resource import BaseResource, Resource
from ._values import Bytes, Id
from ._waiting import finish

Sendable: TypeAlias = Message | str | Bytes

quick_post = declare("ferry_python_post", ctypes.c_uint64, may_wait=False)


class Receipt(NamedTuple):
    """What a send stamped on its snapshot of the message. Times are seconds since 1970."""

    id: Id | None
    """The message's own id, or the one that it was given."""
    sequence: int
    """The send's number on its producer, from 1."""
    timestamp: float
    """When it was sent."""
    expiration: float | None
    """When it expires, if it does."""
    delivery_time: float | None
    """When it may be delivered, if not at once."""


class Outcome(NamedTuple):
    """How a pipelined send ended."""

    sequence: int
    """What `send_nowait` returned."""
    correlation_key: Any
    """That of the message."""
    error: Error | None
    """Why the broker did not accept it; None if it did."""


def as_message(message: Sendable) -> Message:
    if message is None:
        expect(message, Message)
    return message if isinstance(message, Message) else Message(message)


def receipt_for(message: Message, stamped: abi.ferry_receipt) -> Receipt:
    return Receipt(
        stamped.id.decode() or message.id,
        stamped.sequence,
        stamped.timestamp / 1000,
        stamped.expiration / 1000 or None,
        stamped.delivery_time / 1000 or None,
    )


class BaseProducer(BaseResource):
    __slots__ = ("_destination", "_parents")

    def __init__(self, handle: Handle, destination: str | None, parents: object) -> None:
        """Use `Client.producer`."""
        self._handle, self._destination, self._parents = handle, destination, parents

    @property
    def destination(self) -> str | None:
        """Where it sends to; None if it is anonymous."""
        return self._destination

    def counters(self) -> ProducerCounters:
        """What it has counted so far."""
        return ProducerCounters(*self._counted(ProducerCounters._fields))

    async def _post(
        self,
        message: Message,
        options: abi.ferry_send_options,
        stamped: abi.ferry_receipt,
        deadline: float,
    ) -> None:
        # Waiting apart from posting means that a wait which is interrupted has sent nothing.
        room = self._handle, abi.FERRY_EVENT_ROOM, options.transaction
        post = self._handle, message._handle, options, 0, stamped
        while not call(abi.ferry_producer_post, *post, allow=abi.FERRY_TIMEOUT):
            if not await self._waiter.event(deadline, *room):
                raise TimeoutError("the send window had no room in time; nothing was sent")

    async def _send(self, message: Sendable, timeout: float | None) -> Receipt:
        message, deadline = as_message(message), deadline_after(timeout)
        options = abi.ferry_send_options(flags=abi.FERRY_SEND_CONFIRMED)
        stamped, is_confirmed = abi.ferry_receipt(), False
        try:
            await self._post(message, options, stamped, deadline)
            confirm = abi.FERRY_EVENT_CONFIRMED, abi.ferry_producer_confirm, stamped.sequence
            is_confirmed = await self._waiter.result(deadline, self._handle, *confirm)
        finally:
            is_withdrawn = (
                stamped.sequence
                and not is_confirmed
                and abi.ferry_producer_abandon(self._handle, stamped.sequence)
            )
        if is_withdrawn:
            raise TimeoutError("the broker took no message in time; nothing was sent")
        if not is_confirmed:
            raise InDoubtError("the broker did not confirm the send in time; it may be stored")
        return receipt_for(message, stamped)

    async def _flush(self, timeout: float | None) -> None:
        flush = abi.FERRY_EVENT_FLUSHED, abi.ferry_producer_flush_through, ctypes.c_uint64()
        if not await self._waiter.result(deadline_after(timeout), self._handle, *flush):
            raise TimeoutError("the broker has not confirmed every send yet")

    async def _next_outcome(self, timeout: float | None) -> Outcome | None:
        deadline, outcome = deadline_after(timeout), abi.ferry_outcome()
        take = abi.FERRY_EVENT_OUTCOME, abi.ferry_producer_next_outcome, outcome
        if not await self._waiter.take(deadline, self._handle, *take):
            return None
        key = Message._owning(Handle(outcome.key)).correlation_key if outcome.key else None
        error = error_of(outcome.result) if outcome.result.status else None
        return Outcome(outcome.sequence, key, error)

    def _start_request(self, message: Sendable) -> Handle:
        return create(abi.ferry_producer_start_request, self._handle, as_message(message)._handle)

    def __repr__(self) -> str:
        return f"<ferrymq.Producer to {self._destination!r}>"


class Producer(BaseProducer, Resource):
    """Sends to one destination, in the order of the calls. No send changes its message."""

    __slots__ = ()

    def send(self, message: Sendable, timeout: float | None = None) -> Receipt:
        """Sends, and returns once the broker has accepted the message.

        It waits for `timeout` seconds at most, and no longer than the option `send_timeout`
        allows. `TimeoutError` means that nothing was sent, and `InDoubtError` that it may be.
        """
        return finish(self._send(message, timeout))

    def send_nowait(self, message: Sendable) -> int:
        """Sends without waiting for the broker, but only for room in the window.

        It returns the send's number on this producer. The next `flush` or `close` raises if it
        failed; with the option `report_outcomes`, `next_outcome` tells instead.
        """
        if type(message) is not Message:
            message = as_message(message)
        sequence: int = quick_post(self._handle, message._handle)
        if not sequence:
            stamped = abi.ferry_receipt()
            finish(self._post(message, abi.ferry_send_options(), stamped, deadline_after(None)))
            sequence = stamped.sequence
        return sequence

    def flush(self, timeout: float | None = None) -> None:
        """Waits until every earlier send has ended, and raises if a pipelined one failed."""
        finish(self._flush(timeout))

    def next_outcome(self, timeout: float | None = None) -> Outcome | None:
        """How the next pipelined send ended; None if `timeout` runs out.

        It needs the option `report_outcomes`. Take the outcomes before closing the producer.
        """
        return finish(self._next_outcome(timeout))

    def request(self, message: Sendable, timeout: float | None = None) -> Message:
        """Sends a request, and returns its reply. Many threads may each have one in flight.

        After `TimeoutError` or Ctrl-C the request may still be acted on, and its reply is dropped.
        """
        deadline_after(timeout)
        with self.start_request(message) as request:
            return request.reply(timeout)

    def start_request(self, message: Sendable) -> Request:
        """Starts a `request` without waiting, so that one thread can have many in flight."""
        return Request(self._start_request(message), self)
