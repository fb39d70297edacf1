"""The client."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
from collections.abc import AsyncIterator, Callable, Mapping
from typing import TYPE_CHECKING, Any

from .. import _abi as abi
from .._client import BaseClient
from .._errors import DisposedError
from .._message import Message
from .._options import ClientOptions, ConsumerOptions, ProducerOptions
from .._producer import Receipt
from .._reconnection import Change
from .._values import Address
from ._consumer import Browsing, Consumer
from ._producer import Producer
from ._resource import Opening, Resource, TemporaryQueue, TemporaryTopic
from ._transaction import Transaction

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Client(BaseClient, Resource):
    """A connection to a bus or broker, from `connect`. Closing it closes all that it made."""

    __slots__ = ()

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        """Use `connect`."""
        self._start(url, options)

    async def next_change(self, timeout: float | None = None) -> Change | None:
        """The next change in the state of the connection; None if `timeout` runs out.

        The latest 64 are kept. It raises once the client is over and all have been taken.
        """
        return await self._next_change(timeout)

    async def changes(self) -> AsyncIterator[Change]:
        """Iterates over the changes, until the client has failed or is closed."""
        with contextlib.suppress(DisposedError):
            while change := await self.next_change():
                yield change
                if change.kind == "failed":
                    return

    def producer(
        self, destination: Address, **options: Unpack[ProducerOptions]
    ) -> Opening[Producer]:
        """A new producer, for a destination such as `orders` or a temporary queue."""
        return Opening(self._link(Producer, abi.ferry_producer_open, destination, options))

    def anonymous_producer(self, **options: Unpack[ProducerOptions]) -> Opening[Producer]:
        """A new producer that sends each message to its own `destination`, as a reply has."""
        return Opening(self._anonymous_producer(Producer, options))

    async def reply(
        self, request: Message, body: object = None, timeout: float | None = None
    ) -> Receipt:
        """Sends `request.reply(body)` as `Producer.send` does. It does not settle the request."""
        return await self._reply(Producer, request, body, timeout)

    def consumer(
        self, destination: Address, **options: Unpack[ConsumerOptions]
    ) -> Opening[Consumer]:
        """A new consumer, for a destination such as `orders` or a temporary queue."""
        return Opening(self._link(Consumer, abi.ferry_consumer_open, destination, options))

    def browse(self, destination: Address, selector: str | None = None) -> Browsing:
        """A consumer of copies of a queue's messages, which ends when it has seen them all."""
        return Browsing(self.consumer(destination, selector=selector, browse=True))

    def temporary_queue(self) -> Opening[TemporaryQueue]:
        """A new temporary queue, which serves as a destination and as `reply_to`."""
        return Opening(self._child(TemporaryQueue, abi.ferry_temporary_queue_open))

    def temporary_topic(self) -> Opening[TemporaryTopic]:
        """A new temporary topic, which serves as a destination and as `reply_to`."""
        return Opening(self._child(TemporaryTopic, abi.ferry_temporary_topic_open))

    async def unsubscribe(self, subscription: str) -> None:
        """Deletes a durable subscription that has no consumer, with its messages."""
        await self._unsubscribe(subscription)

    def transaction(self) -> Opening[Transaction]:
        """A new transaction, for an `async with` block. Each task can run its own."""
        return Opening(self._transaction(Transaction))


def _awaited_on(loop: asyncio.AbstractEventLoop, provider: Callable[[], Any]) -> Callable[[], Any]:
    """A token provider for the client's thread, from one that may be async."""

    async def awaited(token: Any) -> Any:
        return await token

    def provide() -> Any:
        if inspect.isawaitable(token := provider()):
            return asyncio.run_coroutine_threadsafe(awaited(token), loop).result()
        return token

    return provide


async def _connect(url: str, options: dict[str, Any]) -> Client:
    if callable(provider := options.get("token_provider")):
        options["token_provider"] = _awaited_on(asyncio.get_running_loop(), provider)
    # This reads files: a JNDI file, or all of a `file://` bus.
    client = await asyncio.to_thread(Client, url, options)
    await client._await_connection()
    return client


def connect(url: str = "", **options: Unpack[ClientOptions]) -> Opening[Client]:
    """Connects to `mem://name`, `file:///folder`, `amqp://[user:password@]host[:port]` and so on.

    With no URL, the option `host` or `jndi_path` names the broker.
    """
    return Opening(_connect(url, dict(options)))
