"""A long wait that does not keep waking its thread."""

from __future__ import annotations

import ctypes
import os
import select
import time

from . import _abi as abi
from ._native import Handle, call, create, is_main_thread, result

# A signal ends a poll, unless it came just before or went to another thread.
_MAIN_THREAD_DOZE = 2.0
_OTHER_THREAD_DOZE = 3600.0


class Doze:
    """A completion queue that one thread at a time polls. Close it once none does."""

    def __init__(self) -> None:
        self._queue = create(abi.ferry_queue_create)
        self._descriptor = os.dup(result(ctypes.c_int, abi.ferry_queue_descriptor, self._queue))
        self._poller = select.poll()
        self._poller.register(self._descriptor, select.POLLIN)

    def until(self, deadline: float, handle: Handle, event: int, about: object = 0) -> bool:
        """Waits for a `FERRY_EVENT_*`. False if the deadline comes first."""
        longest = _MAIN_THREAD_DOZE if is_main_thread() else _OTHER_THREAD_DOZE
        try:
            call(abi.ferry_watch, handle, event, about, self._queue, 0)
            while (left := deadline - time.monotonic()) > 0:
                if self._poller.poll(1000 * min(left, longest)):
                    take = self._queue, 0, abi.ferry_notice(), 1
                    return bool(result(ctypes.c_size_t, abi.ferry_queue_take, *take))
            return False
        finally:
            abi.ferry_unwatch(handle, self._queue, 0)

    def end(self) -> None:
        """From any thread: has `until` raise `DisposedError`, now and from now on."""
        abi.ferry_dispose(self._queue)

    def close(self) -> None:
        self.end()
        os.close(self._descriptor)
