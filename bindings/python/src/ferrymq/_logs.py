"""Passing the library's records to `logging`."""

import contextlib
import ctypes
import logging
import selectors
import threading

from . import _abi as abi
from ._native import call, create, result

TRACE = 5
"""The level at which each AMQP frame is logged, without messages' content or secrets."""

logger = logging.getLogger("ferrymq")

_LEVELS = {
    abi.FERRY_LOG_ERROR: logging.ERROR,
    abi.FERRY_LOG_WARNING: logging.WARNING,
    abi.FERRY_LOG_INFO: logging.INFO,
    abi.FERRY_LOG_DEBUG: logging.DEBUG,
    abi.FERRY_LOG_TRACE: TRACE,
}

# How soon the library follows a change of the logger's level, in seconds.
_LEVEL_CHECK_INTERVAL = 1.0
_BATCH = 64


class LogForwarder:
    """A thread that takes the records from a completion queue of their own."""

    def __init__(self) -> None:
        self._queue = create(abi.ferry_queue_create)
        self._notices = (abi.ferry_notice * _BATCH)()
        self._lock = threading.Lock()
        self._is_stopped = False
        # At exit, Python may refuse to start it. `stop` then forwards what there is.
        with contextlib.suppress(RuntimeError):
            threading.Thread(target=self._run, name="ferrymq-log", daemon=True).start()

    def follow_level(self) -> None:
        """Has the library make only the records that the logger would take."""
        wanted = [number for number, level in _LEVELS.items() if logger.isEnabledFor(level)]
        call(abi.ferry_queue_forward_logs, self._queue, max(wanted, default=0))

    def _run(self) -> None:
        selector = selectors.PollSelector()
        descriptor = result(ctypes.c_int, abi.ferry_queue_descriptor, self._queue)
        selector.register(descriptor, selectors.EVENT_READ)
        while True:
            selector.select(_LEVEL_CHECK_INTERVAL)
            with self._lock:
                if self._is_stopped:
                    return
                self.follow_level()
                self._forward()

    def _forward(self) -> int:
        take = abi.ferry_queue_take
        count: int = result(ctypes.c_size_t, take, self._queue, 0, self._notices, _BATCH)
        for notice in self._notices[:count]:
            # A filter or handler that raises must not end the thread.
            with contextlib.suppress(Exception):
                logger.log(_LEVELS[notice.level], "%s", notice.text.decode())
        return count

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            call(abi.ferry_queue_forward_logs, self._queue, 0)
            while self._forward():
                pass
