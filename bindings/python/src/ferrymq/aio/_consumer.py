"""Receiving."""

from __future__ import annotations

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Callable

from .. import _abi as abi
from .._consumer import BaseConsumer, Ended
from .._errors import DisposedError
from .._handlers import check_handler
from .._message import Message
from .._values import natural
from ._handlers import HandlerLoop
from ._resource import Opening, Resource
from ._waiting import turns


class Consumer(BaseConsumer, Resource):
    """Receives from one destination. Closing it hands back all that is not acknowledged."""

    __slots__ = ()

    async def receive(self, timeout: float | None = None) -> Message | None:
        """The next message; None after `timeout` seconds, or at the end of a browse.

        If it is cancelled, it has taken nothing.
        """
        if next(turns):
            await asyncio.sleep(0)
        try:
            return self._take(None) or await self._receive(timeout)
        except Ended:
            return None

    async def receive_batch(self, limit: int, timeout: float | None = None) -> list[Message]:
        """Up to `limit` messages, waiting up to `timeout` seconds for the first only."""
        return self._batch(await self.receive(timeout) if natural(limit, "limit") else None, limit)

    def messages(self, timeout: float | None = None) -> AsyncIterator[Message]:
        """Iterates until none comes for `timeout` seconds, a browse ends, or it is closed."""
        return _Messages(self, timeout)

    def __aiter__(self) -> AsyncIterator[Message]:
        return self.messages()

    async def run(
        self,
        handler: Callable[[Message], object],
        *,
        concurrency: int = 1,
        stop: asyncio.Event | None = None,
    ) -> None:
        """Gives each message to `handler`, and awaits what it returns, in `concurrency` tasks.

        A message is acknowledged after its handler has ended. If that raises, the exception is
        logged and the message is retried. The loop ends when `stop` is set or the consumer is
        closed, once the handlers that are running have ended. Cancelling it cancels those, and
        their messages are retried.
        """
        check_handler(handler, concurrency)
        receive = functools.partial(self._receive, None, flags=abi.FERRY_RECEIVE_FOR_HANDLER)
        with contextlib.suppress(Ended, DisposedError):
            await HandlerLoop(receive, handler, stop or asyncio.Event()).run(concurrency)


class _Messages(AsyncIterator[Message]):
    # A generator would be finished for good by one step that is cancelled, as by `wait_for`.

    def __init__(self, consumer: Consumer, timeout: float | None) -> None:
        self._consumer, self._timeout = consumer, timeout

    async def __anext__(self) -> Message:
        try:
            if message := await self._consumer.receive(self._timeout):
                return message
        except DisposedError:
            pass
        raise StopAsyncIteration


class Browsing(Opening[Consumer]):
    """The opening of a browse, which `async for` also takes as it is."""

    __slots__ = ()

    async def __aiter__(self) -> AsyncIterator[Message]:
        async with self as browser:
            async for message in browser:
                yield message
