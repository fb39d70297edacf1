"""A request that awaits its reply."""

from . import _abi as abi
from ._errors import TimeoutError
from ._message import Message
from ._native import Disposable, Handle, deadline_after
from ._waiting import BLOCKING, Waiter, finish


class BaseRequest(Disposable):
    __slots__ = ("_producer",)

    def __init__(self, handle: Handle, producer: object) -> None:
        """Use `Producer.start_request`."""
        self._handle, self._producer = handle, producer

    async def _reply(self, waiter: Waiter, timeout: float | None) -> Message:
        deadline, reply = deadline_after(timeout), Handle()
        take = abi.FERRY_EVENT_READY, abi.ferry_request_reply, reply
        if not await waiter.take(deadline, self._handle, *take):
            raise TimeoutError("no reply came in time; the request may still be acted on")
        return Message._owning(reply)


class Request(BaseRequest):
    """A request in flight. Disposing it gives up, and a reply that comes later is discarded."""

    __slots__ = ()

    def reply(self, timeout: float | None = None) -> Message:
        """Waits for the reply, which needs no `ack`. After `TimeoutError` it may be called again."""
        return finish(self._reply(BLOCKING, timeout))
