"""Destinations that last as long as their objects."""

from . import _abi as abi
from ._native import Handle, copy_text
from ._resource import BaseResource, Resource
from ._values import Destination


class BaseTemporary(BaseResource):
    __slots__ = ("_client",)

    def __init__(self, handle: Handle, client: object) -> None:
        """Use `Client.temporary_queue` or `Client.temporary_topic`."""
        self._handle, self._client = handle, client

    @property
    def destination(self) -> Destination:
        """Its name, such as `temp-queue://NAME`. A reconnect gives it a new one."""
        return Destination(copy_text(abi.ferry_temporary_destination, self._handle))

    def __repr__(self) -> str:
        name = "disposed" if self.is_disposed else repr(self.destination)
        return f"<ferrymq.{type(self).__name__} {name}>"


class TemporaryQueue(BaseTemporary, Resource):
    """A queue that only its client can consume from, and that is deleted with this object."""

    __slots__ = ()


class TemporaryTopic(BaseTemporary, Resource):
    """A topic that only its client can subscribe to, and that is deleted with this object."""

    __slots__ = ()
