"""Opening and closing."""

from __future__ import annotations

from collections.abc import Coroutine, Generator
from types import TracebackType
from typing import TYPE_CHECKING, Any, TypeVar

from .. import _abi as abi
from .._native import create
from .._resource import BaseResource
from .._temporary import BaseTemporary
from ._waiting import AWAITING

if TYPE_CHECKING:
    from typing_extensions import Self


class Resource(BaseResource):
    __slots__ = ()

    _waiter = AWAITING

    async def close(self, timeout: float | None = None) -> None:
        """Flushes sends and acknowledgements, disposes it, and raises if any could not be flushed.

        The default `timeout` is the client's `close_timeout`. If this is cancelled, the close goes on.
        """
        await self._close(timeout)

    def dispose(self) -> None:
        """Begins a `close`, which goes on in the background and logs its failure."""
        abi.ferry_dispose_later(create(abi.ferry_close_start, self._handle, -1))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        cause: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        await self._leave(kind is None)


Opened = TypeVar("Opened", bound=Resource)


class Opening(Coroutine[Any, Any, Opened]):
    """A coroutine that opens something. `async with` takes it as it is, or after `await`."""

    __slots__ = ("_opened", "_steps")

    def __init__(self, steps: Coroutine[Any, Any, Opened]) -> None:
        self._steps = steps

    def send(self, value: Any) -> Any:
        """As for any coroutine."""
        return self._steps.send(value)

    def throw(self, *exception: Any) -> Any:
        """As for any coroutine."""
        return self._steps.throw(*exception)

    def close(self) -> None:
        """As for any coroutine."""
        self._steps.close()

    def __await__(self) -> Generator[Any, None, Opened]:
        return self._steps.__await__()

    async def __aenter__(self) -> Opened:
        self._opened = await self._steps
        return self._opened

    async def __aexit__(self, *exception: Any) -> None:
        await self._opened.__aexit__(*exception)


class TemporaryQueue(BaseTemporary, Resource):
    """A queue that only its client can consume from, and that is deleted with this object."""

    __slots__ = ()


class TemporaryTopic(BaseTemporary, Resource):
    """A topic that only its client can subscribe to, and that is deleted with this object."""

    __slots__ = ()
