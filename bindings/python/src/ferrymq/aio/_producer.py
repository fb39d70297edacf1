"""Sending."""

from __future__ import annotations

import asyncio
import ctypes
import math
from collections.abc import Awaitable, Generator
from typing import Any

from .. import _abi as abi
from .._message import Message
from .._native import deadline_after, result
from .._producer import BaseProducer, Outcome, Receipt, Sendable, as_message, quick_post
from .._request import BaseRequest
from ._resource import Resource
from ._waiting import AWAITING, FAIR_SHARE, turns


class _Posted(int):
    """The number of a pipelined send that found room."""

    __slots__ = ()

    def __await__(self) -> Generator[Any, None, int]:
        if not self % FAIR_SHARE:
            yield
        return int(self)


class _PostedPastWindow(int):
    """The number of one that did not."""

    producer: Producer

    def __await__(self) -> Generator[Any, None, int]:
        room = AWAITING.event(math.inf, self.producer._handle, abi.FERRY_EVENT_ROOM)
        yield from room.__await__()
        return int(self)


class Request(BaseRequest):
    """A request in flight. Disposing it gives up, and a reply that comes later is discarded."""

    __slots__ = ()

    async def reply(self, timeout: float | None = None) -> Message:
        """The reply, which needs no `ack`. After `TimeoutError` or cancelling, ask again."""
        return await self._reply(AWAITING, timeout)


class Producer(BaseProducer, Resource):
    """Sends to one destination, in the order of each task's calls. No send changes its message."""

    __slots__ = ()

    async def send(self, message: Sendable, timeout: float | None = None) -> Receipt:
        """Sends, and returns once the broker has accepted the message.

        `TimeoutError` means that nothing was sent, and `InDoubtError` that it may be. A send that
        is cancelled is withdrawn, unless it has left the client.
        """
        if next(turns):
            await asyncio.sleep(0)
        return await self._send(message, timeout)

    def send_nowait(self, message: Sendable) -> Awaitable[int]:
        """Sends at once, without waiting for the broker; `flush` or `close` raises if it failed.

        Awaiting the result waits for room in the window, and gives the send's number. Without
        that, messages pile up in memory for as long as the broker is the slower.
        """
        if type(message) is not Message:
            message = as_message(message)
        if sequence := quick_post(self._handle, message._handle):
            return _Posted(sequence)
        post = abi.ferry_python_post_past_window, self._handle, message._handle
        posted = _PostedPastWindow(result(ctypes.c_uint64, *post))
        posted.producer = self
        return posted

    async def flush(self, timeout: float | None = None) -> None:
        """Waits until every earlier send has ended, and raises if a pipelined one failed."""
        await self._flush(timeout)

    async def next_outcome(self, timeout: float | None = None) -> Outcome | None:
        """With `report_outcomes`, how the next pipelined send ended; None after `timeout`."""
        return await self._next_outcome(timeout)

    async def request(self, message: Sendable, timeout: float | None = None) -> Message:
        """Sends a request, and returns its reply. Many tasks may each have one in flight.

        After `TimeoutError` or cancelling it may still be acted on, and its reply is dropped.
        """
        deadline_after(timeout)
        with self.start_request(message) as request:
            return await request.reply(timeout)

    def start_request(self, message: Sendable) -> Request:
        """Starts a `request` without waiting, so that one task can have many in flight."""
        return Request(self._start_request(message), self)
