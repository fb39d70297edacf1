"""What there is one of in a process: the log, and the closing of clients at exit."""

import atexit
import contextlib
import ctypes
import logging
import os
import selectors
import threading
import weakref

from . import _abi as abi
from ._native import Disposable, call, create, exiting, result

logger = logging.getLogger("ferrymq")

_LEVELS = {1: logging.ERROR, 2: logging.WARNING, 3: logging.INFO}


class _LogForwarder:
    """A thread that passes the library's records to `logging`."""

    def __init__(self) -> None:
        self._queue = create(abi.ferry_queue_create)
        self._lock = threading.Lock()
        self._is_stopped = False
        call(abi.ferry_queue_forward_logs, self._queue, max(_LEVELS))
        # At exit, Python may refuse to start it. `stop` then forwards what there is.
        with contextlib.suppress(RuntimeError):
            threading.Thread(target=self._run, name="ferrymq-log", daemon=True).start()

    def _run(self) -> None:
        selector = selectors.PollSelector()
        descriptor = result(ctypes.c_int, abi.ferry_queue_descriptor, self._queue)
        selector.register(descriptor, selectors.EVENT_READ)
        while True:
            selector.select()
            with self._lock:
                if self._is_stopped:
                    return
                self._forward()

    def _forward(self) -> None:
        notice = abi.ferry_notice()
        while result(ctypes.c_size_t, abi.ferry_queue_take, self._queue, 0, notice, 1):
            logger.log(_LEVELS[notice.level], "%s", notice.text.decode())

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            self._forward()


class _Process:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.clients: weakref.WeakSet[Disposable] = weakref.WeakSet()
        self.log: _LogForwarder | None = None


_process = _Process()


def start_logging() -> None:
    with _process.lock:
        _process.log = _process.log or _LogForwarder()


def close_at_exit(client: Disposable) -> None:
    with _process.lock:
        _process.clients.add(client)


def _await_queued_disposals() -> None:
    # They are done in order, and the disposal of this queue ends the wait on it.
    last = create(abi.ferry_queue_create)
    abi.ferry_dispose_later(last)
    while call(
        abi.ferry_queue_take, last, 50, None, 0, ctypes.c_size_t(), allow=abi.FERRY_DISPOSED
    ):
        pass


@atexit.register
def _exit() -> None:
    if _process.log is None:
        return
    exiting.set()
    with _process.lock:
        handles = [client._handle for client in _process.clients]
    for handle in handles:
        abi.ferry_dispose_later(handle)
    _await_queued_disposals()
    for handle in handles:
        # This waits if another thread is closing it.
        abi.ferry_dispose(handle)
    _process.log.stop()


def _forget_parent() -> None:
    global _process
    _process = _Process()


os.register_at_fork(after_in_child=_forget_parent)
