"""What a client and all that it opens have in common."""

from __future__ import annotations

import ctypes
import math
import os
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from types import TracebackType
from typing import ClassVar, cast

from . import _abi as abi
from ._errors import Error, InvalidArgumentError
from ._logs import logger
from ._native import Disposable, Handle, c_text, call, create, deadline_after
from ._options import DURATIONS
from ._waiting import BLOCKING, Waiter, finish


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


class BaseResource(Disposable):
    """Something that has a counterpart on the broker."""

    __slots__ = ()

    _waiter: ClassVar[Waiter]

    def _counted(self, names: tuple[str, ...]) -> list[int]:
        counters = (ctypes.c_uint64 * abi.FERRY_COUNTERS)()
        call(abi.ferry_counters, self._handle, counters, len(counters))
        return [counters[getattr(abi, f"FERRY_COUNTER_{name.upper()}")] for name in names]

    async def _close(self, timeout: float | None) -> None:
        deadline_after(timeout)
        if timeout is not None and timeout < 0:
            raise InvalidArgumentError(f"timeout must not be negative, but is {timeout}")
        milliseconds = -1 if timeout is None else math.ceil(1000 * min(timeout, 1e9))
        closing = create(abi.ferry_close_start, self._handle, milliseconds)
        try:
            await self._waiter.event(math.inf, closing, abi.FERRY_EVENT_READY)
        except BaseException:
            # The close goes on, and logs its failure.
            abi.ferry_dispose_later(closing)
            raise
        call(abi.ferry_close, closing, 0)

    async def _close_quietly(self) -> None:
        try:
            await self._close(None)
        except Error as cause:
            logger.warning("%s", cause)

    async def _leave(self, has_succeeded: bool) -> None:
        """Ends a `with` block."""
        await (self._close(None) if has_succeeded else self._close_quietly())


class Resource(BaseResource):
    __slots__ = ()

    _waiter = BLOCKING

    def close(self, timeout: float | None = None) -> None:
        """Flushes sends and acknowledgements, disposes it, and raises if any could not be flushed.

        The default `timeout` is the client's `close_timeout`.
        """
        finish(self._close(timeout))

    def dispose(self) -> None:
        """As `close`, but it logs a failure and does not raise it."""
        finish(self._close_quietly())

    def __exit__(
        self,
        kind: type[BaseException] | None,
        cause: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        finish(self._leave(kind is None))
