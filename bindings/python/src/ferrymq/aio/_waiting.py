"""Waiting on the event loop, through the descriptor of a completion queue."""

from __future__ import annotations

import asyncio
import ctypes
import itertools
import math
import time
import weakref

from .. import _abi as abi
from .._native import Handle, call, create, result
from .._waiting import Argument, Function, Waiter

FAIR_SHARE = 256
"""After this many calls that did not have to wait, a call lets the loop's other tasks run."""

turns = itertools.cycle([False] * (FAIR_SHARE - 1) + [True])
"""Whether it is time for that."""

_tokens = itertools.count(1)


class _Poller:
    """One loop's queue. The loop's reader keeps it, so it goes when the loop is closed."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.queue = create(abi.ferry_queue_create)
        self.waiting: dict[int, asyncio.Future[bool]] = {}
        self._notices = (abi.ferry_notice * 256)()
        loop.add_reader(result(ctypes.c_int, abi.ferry_queue_descriptor, self.queue), self._wake)

    def _wake(self) -> None:
        notices = self._notices
        count = result(ctypes.c_size_t, abi.ferry_queue_take, self.queue, 0, notices, len(notices))
        for notice in notices[:count]:
            if woken := self.waiting.pop(notice.token, None):
                _resolve(woken, True)


def _resolve(future: asyncio.Future[bool], has_happened: bool) -> None:
    if not future.done():
        future.set_result(has_happened)


_pollers: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, weakref.ref[_Poller]]
_pollers = weakref.WeakKeyDictionary()


def _poller_of(loop: asyncio.AbstractEventLoop) -> _Poller:
    known = _pollers.get(loop)
    if not (poller := known() if known else None):
        poller = _Poller(loop)
        _pollers[loop] = weakref.ref(poller)
    return poller


class _Awaiting(Waiter):
    async def event(self, deadline: float, handle: Handle, event: int, about: Argument = 0) -> bool:
        if (left := deadline - time.monotonic()) <= 0:
            return False
        loop = asyncio.get_running_loop()
        poller, token = _poller_of(loop), next(_tokens)
        call(abi.ferry_watch, handle, event, about, poller.queue, token)
        woken: asyncio.Future[bool] = loop.create_future()
        poller.waiting[token] = woken
        timer = loop.call_later(left, _resolve, woken, False) if left < math.inf else None
        try:
            return await woken
        finally:
            if timer:
                timer.cancel()
            if poller.waiting.pop(token, None):
                abi.ferry_unwatch(handle, poller.queue, token)

    async def result(
        self, deadline: float, handle: Handle, event: int, function: Function, *about: Argument
    ) -> bool:
        while not call(function, handle, *about, 0, allow=abi.FERRY_TIMEOUT):
            if not await self.event(deadline, handle, event, *about):
                return False
        return True


AWAITING = _Awaiting()
