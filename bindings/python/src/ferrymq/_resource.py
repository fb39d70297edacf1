"""What a client and all that it opens have in common."""

from __future__ import annotations

import _thread
import math
import os
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta
from types import TracebackType
from typing import cast

from . import _abi as abi
from ._errors import InvalidArgumentError
from ._native import (
    Disposable,
    Handle,
    c_text,
    call,
    create,
    deadline_after,
    error_of,
    in_main_thread,
    wait,
)
from ._options import DURATIONS
from ._process import logger


def _as_text(options: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    for name, value in options.items():
        if isinstance(value, timedelta):
            yield name, f"{value.total_seconds()}s"
        elif name == "replay" and (isinstance(value, datetime) or type(value) in (int, float)):
            seconds = value.timestamp() if isinstance(value, datetime) else cast(float, value)
            yield name, f"{1000 * seconds:.0f}"
        elif isinstance(value, int | float):
            yield name, str(value).lower() + ("s" if name in DURATIONS else "")
        elif isinstance(value, os.PathLike):
            yield name, os.fspath(value)
        elif isinstance(value, Mapping) and name == "native":
            yield from _as_text({f"native.{key}": item for key, item in value.items()})
        elif value is not None:
            yield name, value


def native_options(options: Mapping[str, object]) -> Handle:
    handle = create(abi.ferry_options_create, None)
    for name, text in _as_text(options):
        call(abi.ferry_options_set, handle, c_text(name, "an option's name"), c_text(text, name))
    return handle


def opened(
    function: Callable[..., int],
    *arguments: object,
    meanwhile: Callable[[Handle], None] | None = None,
) -> Handle:
    """Calls a `ferry_*_open`, and waits for the broker's answer."""
    handle = create(function, *arguments)
    try:
        if meanwhile:
            meanwhile(handle)
        wait(math.inf, abi.ferry_wait, handle)
    except BaseException:
        # The traceback would keep it open.
        abi.ferry_dispose_later(handle)
        raise
    return handle


def _interruptibly(action: Callable[[], object]) -> None:
    """Makes a call that cannot be resumed. After Ctrl-C it goes on in the background."""
    if not in_main_thread():
        action()
        return
    done = _thread.allocate_lock()
    done.acquire()

    def run() -> None:
        action()
        done.release()

    try:
        _thread.start_new_thread(run, ())
    except RuntimeError:
        # The interpreter is exiting, or out of threads.
        action()
    else:
        done.acquire()


class Resource(Disposable):
    """Something that has a counterpart on the broker."""

    __slots__ = ()

    def _close(self, timeout: float | None) -> abi.ferry_error:
        deadline_after(timeout)
        if timeout is not None and timeout < 0:
            raise InvalidArgumentError(f"timeout must not be negative, but is {timeout}")
        milliseconds = -1 if timeout is None else math.ceil(1000 * min(timeout, 1e9))
        err = abi.ferry_error()
        _interruptibly(lambda: abi.ferry_close(self._handle, milliseconds, err))
        return err

    def close(self, timeout: float | None = None) -> None:
        """Flushes sends and acknowledgements, disposes it, and raises if any could not be flushed.

        The default `timeout` is the client's `close_timeout`.
        """
        if (err := self._close(timeout)).status:
            raise error_of(err)

    def dispose(self) -> None:
        """As `close`, but it logs a failure and does not raise it."""
        if (err := self._close(None)).status:
            logger.warning("%s", error_of(err))

    def __exit__(
        self,
        kind: type[BaseException] | None,
        cause: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if kind is None:
            self.close()
        else:
            self.dispose()
