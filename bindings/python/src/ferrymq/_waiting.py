"""How a call waits.

Each call that can wait is written once, as a coroutine that leaves the waiting to a `Waiter`. The
one here blocks its thread and never suspends; that of `ferrymq.aio` suspends and never blocks.
"""

from __future__ import annotations

import contextlib
import ctypes
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from typing import Any, TypeAlias, TypeVar

from . import _abi as abi
from ._dozing import Doze
from ._native import MAIN_THREAD_SLICE, Handle, call, create, is_main_thread, wait

T = TypeVar("T")
Function: TypeAlias = Callable[..., int]
Argument: TypeAlias = int | ctypes.c_uint64


class Waiter(ABC):
    """Its methods give False if the deadline comes first. One that is interrupted takes nothing."""

    @abstractmethod
    async def event(self, deadline: float, handle: Handle, event: int, about: Argument = 0) -> bool:
        """Waits until a `FERRY_EVENT_*` has happened."""

    @abstractmethod
    async def result(
        self, deadline: float, handle: Handle, event: int, function: Function, *about: Argument
    ) -> bool:
        """Makes a call that waits for `event`, and can be resumed after its time limit."""

    async def take(
        self, deadline: float, handle: Handle, event: int, function: Function, out: object
    ) -> bool:
        """Has `function` fill `out` once `event` has happened."""
        while not call(function, handle, 0, out, allow=abi.FERRY_TIMEOUT):
            if not await self.event(deadline, handle, event):
                return False
        return True

    async def answer(self, handle: Handle) -> None:
        """Waits for the broker to answer an opening, a commit or a rollback."""
        await self.result(math.inf, handle, abi.FERRY_EVENT_READY, abi.ferry_wait)

    async def opened(self, handle: Handle) -> Handle:
        """Waits for the answer to a `ferry_*_open`, and gives the handle up if none comes."""
        try:
            await self.answer(handle)
        except BaseException:
            # The traceback would keep it open.
            abi.ferry_dispose_later(handle)
            raise
        return handle

    async def open(self, function: Function, *arguments: object) -> Handle:
        return await self.opened(create(function, *arguments))


class _Blocking(Waiter):
    async def event(self, deadline: float, handle: Handle, event: int, about: Argument = 0) -> bool:
        # A native wait reads the socket itself, and so is the quicker while there is work.
        soon = time.monotonic() + MAIN_THREAD_SLICE if is_main_thread() else deadline
        if wait(min(soon, deadline), abi.ferry_await, handle, event, about):
            return True
        if deadline <= soon:
            return False
        with contextlib.closing(Doze()) as doze:
            return doze.until(deadline, handle, event, about)

    async def result(
        self, deadline: float, handle: Handle, event: int, function: Function, *about: Argument
    ) -> bool:
        return wait(deadline, function, handle, *about)


BLOCKING = _Blocking()


def finish(steps: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that waits with `BLOCKING`."""
    try:
        steps.send(None)
    except StopIteration as ended:
        value: T = ended.value
        return value
    raise AssertionError("a blocking call was given an object of ferrymq.aio")
