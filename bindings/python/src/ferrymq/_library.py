"""Loading the native library."""

import ctypes
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

PATH = os.environ.get("FERRYMQ_LIBRARY") or str(Path(__file__).with_name("libferrymq.so"))

try:
    _releasing_gil, _holding_gil = ctypes.CDLL(PATH), ctypes.PyDLL(PATH)
except OSError as cause:
    raise ImportError(
        f"cannot load ferrymq's library; FERRYMQ_LIBRARY can name it: {cause}"
    ) from cause


def declare(name: str, result: Any, *arguments: Any, may_wait: bool) -> Callable[..., Any]:
    """A function of the library.

    One that is declared without its arguments is quicker to call, but cuts an `int` to 32 bits.
    """
    try:
        function = (_releasing_gil if may_wait else _holding_gil)[name]
    except AttributeError as cause:
        raise ImportError(f"{PATH} is not this version of ferrymq: it lacks {name}") from cause
    function.restype = result
    if arguments:
        function.argtypes = arguments
    return function


def python_api(name: str, *arguments: Any) -> Callable[..., Any]:
    """A function of the interpreter that returns an object."""
    return ctypes.PYFUNCTYPE(ctypes.py_object, *arguments)((name, ctypes.pythonapi))
