"""The client."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _abi as abi
from ._consumer import Consumer
from ._native import Handle, c_text, call, copy_text
from ._options import ClientOptions, ConsumerOptions, ProducerOptions
from ._process import close_at_exit, start_logging
from ._producer import Producer
from ._resource import Resource, native_options, opened
from ._transaction import Transaction
from ._values import Address, Destination, name_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

_TRANSACTED = native_options({"acknowledge": "transacted"})


class TemporaryQueue(Resource):
    """A queue that only its client can consume from, and that is deleted with this object."""

    __slots__ = ("_client", "_destination")

    def __init__(self, handle: Handle, client: Client) -> None:
        """Use `Client.temporary_queue`."""
        self._handle, self._client = handle, client
        self._destination = Destination(copy_text(abi.ferry_temporary_destination, handle))

    @property
    def destination(self) -> Destination:
        """Its name: `temp-queue://NAME`."""
        return self._destination

    def __repr__(self) -> str:
        return f"<ferrymq.TemporaryQueue {self._destination!r}>"


class Client(Resource):
    """A connection to a bus or broker. Closing it closes all that was made from it."""

    __slots__ = ("_name",)

    def __init__(self, url: str, **options: Unpack[ClientOptions]) -> None:
        """The same as `connect`."""
        start_logging()
        self._handle = opened(
            abi.ferry_client_open, c_text(url, "the URL"), native_options(options)
        )
        self._name = copy_text(abi.ferry_client_name, self._handle)
        close_at_exit(self)

    @property
    def name(self) -> str:
        """Its `client_id`, or the random name that it was given."""
        return self._name

    def check(self) -> None:
        """Raises the cause if the client has lost its connection."""
        call(abi.ferry_client_check, self._handle)

    def producer(self, destination: Address, **options: Unpack[ProducerOptions]) -> Producer:
        """A new producer, for a destination such as `orders` or a temporary queue."""
        name = c_text(name_of(destination), "the destination")
        handle = opened(abi.ferry_producer_open, self._handle, name, native_options(options))
        return Producer(handle, name.decode(), (self, destination))

    def consumer(self, destination: Address, **options: Unpack[ConsumerOptions]) -> Consumer:
        """A new consumer, for a destination such as `orders` or a temporary queue."""
        name = c_text(name_of(destination), "the destination")
        handle = opened(abi.ferry_consumer_open, self._handle, name, native_options(options))
        return Consumer(handle, name.decode(), (self, destination))

    def browse(self, destination: Address, selector: str | None = None) -> Consumer:
        """A consumer of copies of a queue's messages, which ends when it has seen them all."""
        return self.consumer(destination, selector=selector, browse=True)

    def temporary_queue(self) -> TemporaryQueue:
        """A new temporary queue, which serves as a destination and as `reply_to`."""
        return TemporaryQueue(opened(abi.ferry_temporary_queue_open, self._handle), self)

    def transaction(self) -> Transaction:
        """A new transaction, for a `with` block. Each thread can run its own."""
        return Transaction(opened(abi.ferry_session_open, self._handle, _TRANSACTED), self)

    def __repr__(self) -> str:
        # The URL may hold a password.
        return f"<ferrymq.Client {self._name!r}>"


def connect(url: str, **options: Unpack[ClientOptions]) -> Client:
    """Connects to `mem://name`, `file:///folder` or `amqp://[user:password@]host[:port]`."""
    return Client(url, **options)


def destroy_bus(url: str) -> None:
    """Removes the `mem://` bus that `url` names, with its messages, and disconnects its clients."""
    call(abi.ferry_bus_destroy, c_text(url, "the URL"))
