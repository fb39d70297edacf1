"""Calling the library: errors, handles and waits that Ctrl-C can interrupt."""

from __future__ import annotations

import ctypes
import math
import threading
import time
from collections.abc import Callable
from types import TracebackType
from typing import TYPE_CHECKING, Any, NoReturn

from . import _abi as abi
from ._errors import BY_STATUS, Error, InvalidArgumentError
from ._library import PATH, declare, python_api

if TYPE_CHECKING:
    from typing_extensions import Self

if abi.ferry_abi_version() != abi.FERRY_ABI_VERSION:
    raise ImportError(f"{PATH} has ABI {abi.ferry_abi_version()}, not {abi.FERRY_ABI_VERSION}")

# Python runs signal handlers in its main thread, and only between native calls.
MAIN_THREAD_SLICE = 0.05
OTHER_THREAD_SLICE = 3600.0

exiting = threading.Event()
"""Set once the interpreter is on its way out, and closes the clients that are still open."""


class Handle(ctypes.c_uint64):
    """A native handle, which is disposed when it is collected."""

    __slots__ = ()

    # A finalizer that was written in Python would swallow a Ctrl-C that came while it ran.
    __del__ = python_api("PyInstanceMethod_New", ctypes.py_object)(
        declare("ferry_dispose_later", None, may_wait=False)
    )

    def __reduce__(self) -> NoReturn:
        raise TypeError("a ferrymq connection, or a part of one, cannot be pickled or copied")


def error_of(err: abi.ferry_error) -> Error:
    return BY_STATUS.get(err.status, Error)(err.message.decode())


def fail(err: abi.ferry_error) -> NoReturn:
    if err.status == abi.FERRY_DISPOSED and exiting.is_set() and threading.current_thread().daemon:
        # This ends the thread without a traceback.
        raise SystemExit
    raise error_of(err)


def call(function: Callable[..., int], *arguments: object, allow: int = abi.FERRY_OK) -> bool:
    """Calls a function that takes a `ferry_error` last. False stands for the status `allow`."""
    err = abi.ferry_error()
    status = function(*arguments, err)
    if status and status != allow:
        fail(err)
    return not status


def result(kind: Callable[[], Any], function: Callable[..., int], *arguments: object) -> Any:
    """Calls a function that writes one scalar."""
    out = kind()
    call(function, *arguments, out)
    return out.value


def create(function: Callable[..., int], *arguments: object) -> Handle:
    """Calls a function that writes a new handle."""
    handle = Handle()
    call(function, *arguments, handle)
    return handle


def copy_text(function: Callable[..., int], handle: Handle) -> str:
    """Calls a function that copies out text that ends with NUL."""
    buffer = ctypes.create_string_buffer(256)
    while not call(function, handle, buffer, len(buffer), allow=abi.FERRY_TOO_SMALL):
        buffer = ctypes.create_string_buffer(4 * len(buffer))
    return buffer.value.decode()


def utf8(text: object, what: str) -> bytes:
    if not isinstance(text, str):
        raise InvalidArgumentError(f"{what} must be a str, not {type(text).__name__}")
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise InvalidArgumentError(f"{what} holds a lone surrogate, which UTF-8 lacks") from None


def c_text(text: object, what: str) -> bytes:
    encoded = utf8(text, what)
    if b"\0" in encoded:
        raise InvalidArgumentError(f"{what} holds a NUL character")
    return encoded


def failure_text(cause: BaseException) -> bytes:
    """An exception as C text, which is better passed on with a character replaced than not at all."""
    return f"{type(cause).__name__}: {cause}".encode(errors="replace").replace(b"\0", b"\\0")


def expect(value: object, kind: type) -> NoReturn:
    wanted, found = kind.__name__, type(value).__name__
    if wanted == found:
        wanted, found = (
            f"{each.__module__.split('._')[0]}.{found}" for each in (kind, type(value))
        )
    raise InvalidArgumentError(f"expected a {wanted}, not {found}")


def deadline_after(timeout: float | None) -> float:
    if timeout is None:
        return math.inf
    if not isinstance(timeout, int | float) or timeout != timeout:
        raise InvalidArgumentError(f"timeout must be a number of seconds or None, not {timeout!r}")
    return time.monotonic() + min(max(timeout, 0), 1e15)


def is_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def wait(deadline: float, function: Callable[..., int], *arguments: object) -> bool:
    """Makes a call that can be resumed after its time limit, in slices. False if time runs out."""
    longest = MAIN_THREAD_SLICE if is_main_thread() else OTHER_THREAD_SLICE
    while True:
        milliseconds = math.ceil(1000 * min(max(deadline - time.monotonic(), 0), longest))
        if call(function, *arguments, milliseconds, allow=abi.FERRY_TIMEOUT):
            return True
        if time.monotonic() >= deadline:
            return False


class Disposable:
    """The owner of a handle."""

    __slots__ = ("__weakref__", "_handle")

    _handle: Handle

    def dispose(self) -> None:
        """Frees it now, and not when it is collected. Any thread may call this, many times."""
        abi.ferry_dispose(self._handle)

    @property
    def is_disposed(self) -> bool:
        """Whether its disposal has begun."""
        return bool(abi.ferry_is_disposed(self._handle))

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        cause: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.dispose()
