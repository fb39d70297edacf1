"""Receiving."""

from __future__ import annotations

import contextlib
import ctypes
import marshal
import threading
from collections.abc import Callable, Iterator
from typing import Any

from . import _abi as abi
from ._counters import ConsumerCounters
from ._errors import DisposedError, Error
from ._handlers import check_handler, run_handlers
from ._library import declare
from ._message import Message
from ._native import Handle, call, deadline_after, fail
from ._resource import BaseResource, Resource
from ._values import natural
from ._waiting import finish

_quick_receive = declare("ferry_python_receive", Handle, may_wait=False)
_new = object.__new__

# Memory for previews that no thread is using, each with a pointer to it.
_spare_previews: list[tuple[abi.ferry_preview, Any]] = []


class Ended(Exception):
    """A browse has reached its end."""


class BaseConsumer(BaseResource):
    __slots__ = ("_destination", "_parents")

    def __init__(self, handle: Handle, destination: str, parents: object) -> None:
        """Use `Client.consumer`."""
        self._handle, self._destination, self._parents = handle, destination, parents

    @property
    def destination(self) -> str:
        """Where it receives from."""
        return self._destination

    def counters(self) -> ConsumerCounters:
        """What it has counted so far."""
        return ConsumerCounters(*self._counted(ConsumerCounters._fields))

    def _take(self, options: object) -> Message | None:
        """A message that is here already."""
        try:
            spare = _spare_previews.pop()
        except IndexError:
            spare = (preview := abi.ferry_preview()), ctypes.byref(preview)
        preview, pointer = spare
        if handle := _quick_receive(self._handle, options, pointer):
            message = _new(Message)
            message._handle = handle
            message._consumer = self
            message._preview = marshal.loads(preview)
            _spare_previews.append(spare)
            return message
        if preview.err.status == abi.FERRY_EMPTY:
            raise Ended
        if preview.err.status != abi.FERRY_TIMEOUT:
            fail(preview.err)
        _spare_previews.append(spare)
        return None

    async def _receive(
        self, timeout: float | None, transaction: int = 0, flags: int = 0
    ) -> Message | None:
        # Waiting apart from taking means that a wait which is interrupted has taken nothing.
        deadline = deadline_after(timeout)
        options = ctypes.byref(abi.ferry_receive_options(transaction, flags))
        while (message := self._take(options)) is None:
            arrival = self._handle, abi.FERRY_EVENT_MESSAGE, transaction
            if not await self._waiter.event(deadline, *arrival):
                break
        return message

    def _batch(self, first: Message | None, limit: int) -> list[Message]:
        batch = [] if first is None else [first]
        # What ends the batch early is for the next call to report: these messages are delivered.
        with contextlib.suppress(Ended, Error):
            while 0 < len(batch) < limit and (message := self._take(None)):
                batch.append(message)
        return batch

    def recover(self) -> None:
        """Has all that was received and not acknowledged delivered again, in order."""
        call(abi.ferry_consumer_recover, self._handle)

    def __repr__(self) -> str:
        return f"<ferrymq.Consumer of {self._destination!r}>"


class Consumer(BaseConsumer, Resource):
    """Receives from one destination. Closing it hands back all that is not acknowledged."""

    __slots__ = ()

    def receive(self, timeout: float | None = None) -> Message | None:
        """The next message; None after `timeout` seconds, or at the end of a browse."""
        try:
            return self._take(None) or finish(self._receive(timeout))
        except Ended:
            return None

    def receive_batch(self, limit: int, timeout: float | None = None) -> list[Message]:
        """Up to `limit` messages, waiting up to `timeout` seconds for the first only."""
        return self._batch(self.receive(timeout) if natural(limit, "limit") else None, limit)

    def messages(self, timeout: float | None = None) -> Iterator[Message]:
        """Iterates until none comes for `timeout` seconds, a browse ends, or it is closed."""
        with contextlib.suppress(DisposedError):
            while message := self.receive(timeout):
                yield message

    def __iter__(self) -> Iterator[Message]:
        return self.messages()

    def run(
        self,
        handler: Callable[[Message], object],
        *,
        concurrency: int = 1,
        stop: threading.Event | None = None,
    ) -> None:
        """Gives each message to `handler`, on this thread and `concurrency - 1` others.

        A message is acknowledged after its handler returns. If that raises, the exception is
        logged and the message is retried. The loop ends when `stop` is set, the consumer is closed
        or Ctrl-C is pressed, once the handlers that are running have returned.
        """
        check_handler(handler, concurrency)
        with contextlib.suppress(Ended, DisposedError):
            run_handlers(
                self._handle,
                lambda timeout: finish(self._receive(timeout, flags=abi.FERRY_RECEIVE_FOR_HANDLER)),
                handler,
                concurrency,
                stop,
            )
