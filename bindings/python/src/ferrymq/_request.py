"""A request that awaits its reply."""

from . import _abi as abi
from ._errors import TimeoutError
from ._message import Message
from ._native import Disposable, Handle, deadline_after, take


class Request(Disposable):
    """A request in flight. Disposing it gives up, and a reply that comes later is discarded."""

    __slots__ = ("_producer",)

    def __init__(self, handle: Handle, producer: object) -> None:
        """Use `Producer.start_request`."""
        self._handle, self._producer = handle, producer

    def reply(self, timeout: float | None = None) -> Message:
        """Waits for the reply, which needs no `ack`. After `TimeoutError` it may be called again."""
        deadline, reply = deadline_after(timeout), Handle()
        if not take(deadline, abi.FERRY_EVENT_READY, abi.ferry_request_reply, self._handle, reply):
            raise TimeoutError("no reply came in time; the request may still be acted on")
        return Message._owning(reply)
