"""What there is one of in a process: the log, and the closing of clients at exit."""

import atexit
import ctypes
import os
import sys
import threading
import weakref

from . import _abi as abi
from ._logs import LogForwarder
from ._logs import logger as logger
from ._native import Disposable, call, create, exiting


class _Process:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.clients: weakref.WeakSet[Disposable] = weakref.WeakSet()
        self.log: LogForwarder | None = None


_process = _Process()


def start_logging() -> None:
    with _process.lock:
        if not _process.log:
            _process.log = LogForwarder()
            _exit_with_worker()
        _process.log.follow_level()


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


def _exit_with_worker() -> None:
    """A worker of `multiprocessing` ends without `atexit`, but runs that module's finalizers."""
    if (workers := sys.modules.get("multiprocessing")) and workers.parent_process():
        from multiprocessing.util import Finalize

        Finalize(None, _exit_after_other_threads, exitpriority=-100)


def _exit_after_other_threads() -> None:
    def last() -> None:
        this = threading.current_thread()
        while others := [
            each
            for each in threading.enumerate()
            if each is not this and not each.daemon and each.is_alive()
        ]:
            others[0].join()
        _exit()

    # Before Python 3.12, a worker waits for its threads only after its finalizers.
    if threading.main_thread().is_alive():
        threading.Thread(target=last, name="ferrymq-exit").start()
    else:
        _exit()


def _forget_parent() -> None:
    global _process
    _process = _Process()


os.register_at_fork(after_in_child=_forget_parent)
