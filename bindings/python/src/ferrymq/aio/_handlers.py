"""The handler loop."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from .._handlers import settle
from .._logs import logger
from .._message import Message
from ._waiting import turns


class HandlerLoop:
    def __init__(
        self,
        receive: Callable[[], Awaitable[Message | None]],
        handler: Callable[[Message], object],
        stop: asyncio.Event,
    ) -> None:
        self._receive, self._handler, self._stop = receive, handler, stop
        # One task waits at a time, so that a message does not wake them all.
        self._receiver = asyncio.Lock()
        self._idle: set[asyncio.Task[Any] | None] = set()
        self._is_ending = self._is_cancelled = False

    async def run(self, concurrency: int) -> None:
        """Runs until `stop` is set, or raises what first ended a task once all have ended."""
        workers = [asyncio.create_task(self._work()) for _ in range(concurrency)]
        tasks: list[asyncio.Task[Any]] = [*workers, asyncio.create_task(self._stop.wait())]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            self._is_ending = True
            for worker in workers:
                if worker in self._idle:
                    worker.cancel()
            await asyncio.wait(workers)
        finally:
            self._is_ending = self._is_cancelled = True
            for task in tasks:
                task.cancel()
            endings = await asyncio.gather(*tasks, return_exceptions=True)
        for ending in endings:
            if isinstance(ending, Exception):
                raise ending

    async def _work(self) -> None:
        this = asyncio.current_task()
        while not (self._is_ending or self._stop.is_set()):
            if next(turns):
                await asyncio.sleep(0)
                continue
            self._idle.add(this)
            async with self._receiver:
                message = await self._receive()
            self._idle.remove(this)
            if message:
                await self._handle(message)

    async def _handle(self, message: Message) -> None:
        handle, succeeded = message._handle, False
        try:
            outcome = self._handler(message)
            if inspect.isawaitable(outcome):
                await outcome
            succeeded = True
        # A handler also raises this when something that it awaits is cancelled.
        except (Exception, asyncio.CancelledError) as cause:
            if self._is_cancelled and not isinstance(cause, Exception):
                raise
            logger.exception("a handler failed")
        finally:
            settle(message, handle, succeeded)
