"""Changing and reading a native message."""

import ctypes
import marshal
from collections.abc import Callable
from typing import Any

from . import _abi as abi
from ._library import python_api
from ._native import Handle, call, result
from ._packing import restore

_SMALL = 1024
_SmallBuffer = ctypes.c_char * _SMALL

# Given NULL, it makes bytes that are ours to fill.
_new_bytes = python_api("PyBytes_FromStringAndSize", ctypes.c_void_p, ctypes.c_ssize_t)


def change(message: Handle, changes: bytes, side: bytes = b"") -> None:
    call(abi.ferry_message_apply, message, changes, len(changes), side, len(side))


def ask(
    message: Handle, questions: bytes, query: Callable[..., int] = abi.ferry_message_query
) -> tuple[Any, ...]:
    """The answers to packed questions, and one more item."""
    request, size = b"m" + questions, ctypes.c_size_t()
    buffer: Any = _SmallBuffer()
    while not call(
        query,
        *(message, request, len(request), buffer, len(buffer), size),
        allow=abi.FERRY_TOO_SMALL,
    ):
        buffer = _new_bytes(None, size.value)
    answers: tuple[Any, ...] = marshal.loads(buffer)
    return tuple(map(restore, answers)) if answers[-1] else answers


def read(function: Callable[..., int], message: Handle, offset: int, length: int) -> bytes:
    """Copies up to `length` bytes of the body or attachment."""
    data: bytes = _new_bytes(None, length)
    return data[: result(ctypes.c_size_t, function, message, offset, data, length)]


def contents(buffer: Handle) -> bytes:
    start = ctypes.c_void_p()
    length = result(ctypes.c_size_t, abi.ferry_buffer_data, buffer, start)
    data: bytes = _new_bytes(start, length)
    return data
