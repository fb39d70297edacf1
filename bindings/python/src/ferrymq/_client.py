"""The client."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from . import _abi as abi
from ._consumer import BaseConsumer, Consumer
from ._counters import ClientCounters
from ._errors import DisposedError
from ._message import Message
from ._native import c_text, call, copy_text, create, deadline_after, expect
from ._options import ClientOptions, ConsumerOptions, ProducerOptions
from ._process import close_at_exit, start_logging
from ._producer import BaseProducer, Producer, Receipt
from ._reconnection import Change, Tokens, change_of
from ._resource import BaseResource, Resource, native_options
from ._temporary import BaseTemporary, TemporaryQueue, TemporaryTopic
from ._transaction import BaseTransaction, Transaction
from ._values import Address, name_of
from ._waiting import Function, finish

if TYPE_CHECKING:
    from typing_extensions import Unpack

_TRANSACTED = native_options({"acknowledge": "transacted"})

Link = TypeVar("Link", bound=BaseProducer | BaseConsumer)
Child = TypeVar("Child", bound=BaseTemporary | BaseTransaction)
AnyProducer = TypeVar("AnyProducer", bound=BaseProducer)


class BaseClient(BaseResource):
    __slots__ = ("_name", "_replier", "_tokens")

    def _start(self, url: str, options: Mapping[str, Any]) -> None:
        start_logging()
        provider = options.get("token_provider")
        self._tokens = None if provider is None else Tokens(provider)
        self._replier: BaseProducer | None = None
        native = native_options({**options, "token_provider": True if self._tokens else None})
        self._handle = create(abi.ferry_client_open, c_text(url, "the URL"), native)
        self._name = copy_text(abi.ferry_client_name, self._handle)
        if self._tokens:
            self._tokens.serve(self._handle)

    async def _await_connection(self) -> None:
        await self._waiter.opened(self._handle)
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

    def counters(self) -> ClientCounters:
        """What it has counted so far, with the totals of its producers and consumers."""
        return ClientCounters(*self._counted(ClientCounters._fields))

    async def _next_change(self, timeout: float | None) -> Change | None:
        deadline, change = deadline_after(timeout), abi.ferry_change()
        take = abi.FERRY_EVENT_CHANGE, abi.ferry_client_next_change, change
        return change_of(change) if await self._waiter.take(deadline, self._handle, *take) else None

    async def _link(
        self, kind: type[Link], start: Function, destination: Address, options: Mapping[str, object]
    ) -> Link:
        name = c_text(name_of(destination), "the destination")
        handle = await self._waiter.open(start, self._handle, name, native_options(options))
        return kind(handle, name.decode(), (self, destination))

    async def _child(self, kind: type[Child], start: Function, *arguments: object) -> Child:
        return kind(await self._waiter.open(start, self._handle, *arguments), self)

    async def _transaction(self, kind: type[Child]) -> Child:
        return await self._child(kind, abi.ferry_session_open, _TRANSACTED)

    async def _anonymous_producer(
        self, kind: type[AnyProducer], options: Mapping[str, object]
    ) -> AnyProducer:
        start = abi.ferry_producer_open_anonymous, self._handle, native_options(options)
        return kind(await self._waiter.open(*start), None, self)

    async def _reply(
        self, kind: type[BaseProducer], request: Message, body: object, timeout: float | None
    ) -> Receipt:
        if not isinstance(request, Message):
            expect(request, Message)
        reply = request.reply(body)
        usable = abi.FERRY_OK, abi.FERRY_TIMEOUT
        if self._replier is None or abi.ferry_wait(self._replier._handle, 0, None) not in usable:
            replier = await self._anonymous_producer(kind, {})
            # A cycle would put off the client's collection.
            replier._parents = None
            self._replier = replier
        return await self._replier._send(reply, timeout)

    async def _unsubscribe(self, subscription: str) -> None:
        name = c_text(subscription, "the subscription")
        start = abi.ferry_client_start_unsubscribe, self._handle, name
        abi.ferry_dispose(await self._waiter.open(*start))

    def __repr__(self) -> str:
        # The URL may hold a password.
        return f"<ferrymq.Client {self._name!r}>"


class Client(BaseClient, Resource):
    """A connection to a bus or broker. Closing it closes all that was made from it."""

    __slots__ = ()

    def __init__(self, url: str = "", **options: Unpack[ClientOptions]) -> None:
        """The same as `connect`."""
        self._start(url, options)
        finish(self._await_connection())

    def next_change(self, timeout: float | None = None) -> Change | None:
        """The next change in the state of the connection; None if `timeout` runs out.

        The latest 64 are kept. It raises once the client is over and all have been taken.
        """
        return finish(self._next_change(timeout))

    def changes(self) -> Iterator[Change]:
        """Iterates over the changes, until the client has failed or is closed."""
        with contextlib.suppress(DisposedError):
            while change := self.next_change():
                yield change
                if change.kind == "failed":
                    return

    def producer(self, destination: Address, **options: Unpack[ProducerOptions]) -> Producer:
        """A new producer, for a destination such as `orders` or a temporary queue."""
        return finish(self._link(Producer, abi.ferry_producer_open, destination, options))

    def anonymous_producer(self, **options: Unpack[ProducerOptions]) -> Producer:
        """A new producer that sends each message to its own `destination`, as a reply has."""
        return finish(self._anonymous_producer(Producer, options))

    def reply(self, request: Message, body: object = None, timeout: float | None = None) -> Receipt:
        """Sends `request.reply(body)` as `Producer.send` does. It does not settle the request."""
        return finish(self._reply(Producer, request, body, timeout))

    def consumer(self, destination: Address, **options: Unpack[ConsumerOptions]) -> Consumer:
        """A new consumer, for a destination such as `orders` or a temporary queue."""
        return finish(self._link(Consumer, abi.ferry_consumer_open, destination, options))

    def browse(self, destination: Address, selector: str | None = None) -> Consumer:
        """A consumer of copies of a queue's messages, which ends when it has seen them all."""
        return self.consumer(destination, selector=selector, browse=True)

    def temporary_queue(self) -> TemporaryQueue:
        """A new temporary queue, which serves as a destination and as `reply_to`."""
        return finish(self._child(TemporaryQueue, abi.ferry_temporary_queue_open))

    def temporary_topic(self) -> TemporaryTopic:
        """A new temporary topic, which serves as a destination and as `reply_to`."""
        return finish(self._child(TemporaryTopic, abi.ferry_temporary_topic_open))

    def unsubscribe(self, subscription: str) -> None:
        """Deletes a durable subscription that has no consumer, with its messages."""
        finish(self._unsubscribe(subscription))

    def transaction(self) -> Transaction:
        """A new transaction, for a `with` block. Each thread can run its own."""
        return finish(self._transaction(Transaction))


def connect(url: str = "", **options: Unpack[ClientOptions]) -> Client:
    """Connects to `mem://name`, `file:///folder`, `amqp://[user:password@]host[:port]` and so on.

    With no URL, the option `host` or `jndi_path` names the broker.
    """
    return Client(url, **options)


def destroy_bus(url: str) -> None:
    """Removes the `mem://` bus that `url` names, with its messages, and disconnects its clients."""
    call(abi.ferry_bus_destroy, c_text(url, "the URL"))
