"""A bus of a test's own. With pytest, ask for the fixture `ferrymq_bus`."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator
from typing import TYPE_CHECKING

from . import _abi as abi
from ._client import Client
from ._native import Disposable, call, copy_text, create, result
from ._options import ClientOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Bus"]


class Bus(Disposable):
    """An empty bus in memory. Disposing it removes its messages, and disconnects its clients."""

    __slots__ = ("_clients",)

    def __init__(self) -> None:
        self._handle = create(abi.ferry_bus_create)
        self._clients = contextlib.ExitStack()

    @property
    def url(self) -> str:
        """Its `mem://` URL, for clients in this process."""
        return copy_text(abi.ferry_bus_url, self._handle)

    def connect(self, **options: Unpack[ClientOptions]) -> Client:
        """A client of `url`, which is disposed before the bus is."""
        client = Client(self.url, **options)
        self._clients.callback(client.dispose)
        return client

    def listen(self) -> str:
        """Listens on a free loopback port, unless it does already, and gives the `amqp://` URL."""
        return copy_text(abi.ferry_bus_listen, self._handle)

    def cut_connections(self) -> int:
        """Hangs up on every client of its port, as a broken network would; returns how many."""
        return int(result(ctypes.c_size_t, abi.ferry_bus_cut_connections, self._handle))

    @contextlib.contextmanager
    def outage(self) -> Iterator[None]:
        """Cuts the connections to its port, and refuses new ones until the `with` block ends."""
        call(abi.ferry_bus_set_refusing, self._handle, True)
        try:
            self.cut_connections()
            yield
        finally:
            call(abi.ferry_bus_set_refusing, self._handle, False)

    def dispose(self) -> None:
        """Disposes the clients that `connect` made, and then the bus."""
        self._clients.close()
        super().dispose()
