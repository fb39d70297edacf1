"""The client."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from . import _abi as abi
from ._consumer import Consumer
from ._errors import DisposedError
from ._message import Message
from ._native import c_text, call, copy_text, deadline_after, expect, take
from ._options import ClientOptions, ConsumerOptions, ProducerOptions
from ._process import close_at_exit, start_logging
from ._producer import Producer, Receipt
from ._reconnection import Change, Tokens, change_of
from ._resource import Resource, native_options, opened
from ._temporary import TemporaryQueue, TemporaryTopic
from ._transaction import Transaction
from ._values import Address, name_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

_TRANSACTED = native_options({"acknowledge": "transacted"})


class Client(Resource):
    """A connection to a bus or broker. Closing it closes all that was made from it."""

    __slots__ = ("_name", "_replier", "_tokens")

    def __init__(self, url: str = "", **options: Unpack[ClientOptions]) -> None:
        """The same as `connect`."""
        start_logging()
        provider = options.get("token_provider")
        self._tokens = None if provider is None else Tokens(provider)
        self._replier: Producer | None = None
        self._handle = opened(
            abi.ferry_client_open,
            c_text(url, "the URL"),
            native_options({**options, "token_provider": True if self._tokens else None}),
            meanwhile=self._tokens.serve if self._tokens else None,
        )
        self._name = copy_text(abi.ferry_client_name, self._handle)
        close_at_exit(self)

    @property
    def name(self) -> str:
        """Its `client_id`, or the random name that it was given."""
        return self._name

    @property
    def reply_prefix(self) -> str:
        """The topic under which a message's `reply_to_suffix` names this client's reply topics."""
        return copy_text(abi.ferry_client_reply_prefix, self._handle)

    def check(self) -> None:
        """Raises the cause if the client has lost its connection and is not reconnecting."""
        call(abi.ferry_client_check, self._handle)

    def next_change(self, timeout: float | None = None) -> Change | None:
        """The next change in the state of the connection; None if `timeout` runs out.

        The latest 64 are kept. It raises once the client is over and all have been taken.
        """
        deadline, change = deadline_after(timeout), abi.ferry_change()
        next_one = abi.ferry_client_next_change
        is_taken = take(deadline, abi.FERRY_EVENT_CHANGE, next_one, self._handle, change)
        return change_of(change) if is_taken else None

    def changes(self) -> Iterator[Change]:
        """Iterates over the changes, until the client has failed or is closed."""
        with contextlib.suppress(DisposedError):
            while change := self.next_change():
                yield change
                if change.kind == "failed":
                    return

    def producer(self, destination: Address, **options: Unpack[ProducerOptions]) -> Producer:
        """A new producer, for a destination such as `orders` or a temporary queue."""
        name = c_text(name_of(destination), "the destination")
        handle = opened(abi.ferry_producer_open, self._handle, name, native_options(options))
        return Producer(handle, name.decode(), (self, destination))

    def anonymous_producer(self, **options: Unpack[ProducerOptions]) -> Producer:
        """A new producer that sends each message to its own `destination`, as a reply has."""
        handle = opened(abi.ferry_producer_open_anonymous, self._handle, native_options(options))
        return Producer(handle, None, self)

    def reply(self, request: Message, body: object = None, timeout: float | None = None) -> Receipt:
        """Sends `request.reply(body)` as `Producer.send` does. It does not settle the request."""
        if not isinstance(request, Message):
            expect(request, Message)
        reply = request.reply(body)
        if self._replier is None:
            replier = self.anonymous_producer()
            # A cycle would put off the client's collection.
            replier._parents = None
            self._replier = replier
        return self._replier.send(reply, timeout)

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

    def temporary_topic(self) -> TemporaryTopic:
        """A new temporary topic, which serves as a destination and as `reply_to`."""
        return TemporaryTopic(opened(abi.ferry_temporary_topic_open, self._handle), self)

    def unsubscribe(self, subscription: str) -> None:
        """Deletes a durable subscription that has no consumer, with its messages."""
        name = c_text(subscription, "the subscription")
        abi.ferry_dispose(opened(abi.ferry_client_start_unsubscribe, self._handle, name))

    def transaction(self) -> Transaction:
        """A new transaction, for a `with` block. Each thread can run its own."""
        return Transaction(opened(abi.ferry_session_open, self._handle, _TRANSACTED), self)

    def __repr__(self) -> str:
        # The URL may hold a password.
        return f"<ferrymq.Client {self._name!r}>"


def connect(url: str = "", **options: Unpack[ClientOptions]) -> Client:
    """Connects to `mem://name`, `file:///folder`, `amqp://[user:password@]host[:port]` and so on.

    With no URL, the option `host` or `jndi_path` names the broker.
    """
    return Client(url, **options)


def destroy_bus(url: str) -> None:
    """Removes the `mem://` bus that `url` names, with its messages, and disconnects its clients."""
    call(abi.ferry_bus_destroy, c_text(url, "the URL"))
