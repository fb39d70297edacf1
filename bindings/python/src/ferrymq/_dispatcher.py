"""Choosing a handler by a message's operation."""

from __future__ import annotations

import ctypes
import inspect
import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from . import _abi as abi
from ._consumer import Consumer
from ._errors import ConversionError, InvalidArgumentError, MalformedError, UnknownOperationError
from ._handlers import check_callable, raise_if_interrupted
from ._message import Message
from ._native import (
    MAIN_THREAD_SLICE,
    Disposable,
    Handle,
    c_text,
    call,
    create,
    deadline_after,
    expect,
    result,
    wait,
)

if TYPE_CHECKING:
    import asyncio

    from . import aio

Operation = TypeVar("Operation", bound=Callable[..., object])

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def _takes_message(handler: Callable[..., object]) -> bool:
    """Whether it has a second parameter that is required, or is called `message`."""
    try:
        parameters = inspect.signature(handler).parameters.values()
    except ValueError:
        # Many functions that are written in C do not say.
        return False
    second = [each for each in parameters if each.kind in _POSITIONAL][1:2]
    return any(each.default is each.empty or each.name == "message" for each in second)


class Dispatcher(Disposable):
    """Gives each message to the handler of its operation, and never to another.

    The operation is the message's `type`, or if that is not set, `handleBase`, `handleText`,
    `handleBytes`, `handleMap`, `handleStream` or `handleObject`. A handler takes the body, and the
    message too if it has a second parameter. What it returns, unless that is None, is the reply: a
    body or a `Message`.
    """

    __slots__ = ("_adding", "_handlers")

    def __init__(self, handlers: Mapping[str, Callable[..., object]] | None = None) -> None:
        self._handle = create(abi.ferry_dispatcher_create)
        self._handlers: list[tuple[Callable[..., object], bool]] = []
        self._adding = threading.Lock()
        for name, handler in (handlers or {}).items():
            self.on(name)(handler)

    def on(self, operation: str) -> Callable[[Operation], Operation]:
        """A decorator that makes a function the handler of an operation that has none yet."""
        name = c_text(operation, "the operation")

        def add(handler: Operation) -> Operation:
            check_callable(handler, f"the handler of {operation!r}")
            with self._adding:
                # It must be there before a running loop can be given its number.
                self._handlers.append((handler, _takes_message(handler)))
                try:
                    call(abi.ferry_dispatcher_add, self._handle, name, abi.FERRY_ANY_BODY)
                except InvalidArgumentError:
                    self._handlers.pop()
                    raise
            return handler

        return add

    def _choose(self, message: Message) -> int:
        choose = abi.ferry_dispatcher_choose
        return int(result(ctypes.c_size_t, choose, self._handle, message._handle))

    def _call(self, number: int, message: Message) -> Any:
        handler, takes_message = self._handlers[number]
        return handler(message.body, message) if takes_message else handler(message.body)

    def dispatch(self, message: Message) -> Any:
        """Calls a message's handler, and gives what that returns. Nothing is sent or settled.

        With no handler it raises `UnknownOperationError`.
        """
        if not isinstance(message, Message):
            expect(message, Message)
        return self._call(self._choose(message), message)

    def _accept(self, message: Message) -> int | None:
        """The number of its operation; None if it is to be refused."""
        try:
            return self._choose(message)
        except (UnknownOperationError, ConversionError, MalformedError):
            return None

    def _refuse(self, request: Handle) -> Handle:
        return create(abi.ferry_dispatcher_refuse, self._handle, request)

    def _serve(self, message: Message) -> object:
        # The handler is free to dispose the message.
        request = message._handle
        if (number := self._accept(message)) is None:
            _see_through(self._refuse(request))
        elif inspect.iscoroutine(reply := self._call(number, message)):
            # The loop refuses it.
            return reply
        elif _is_wanted(reply, request):
            _see_through(_start_reply(reply, request))
        return None

    def run(
        self, consumer: Consumer, *, concurrency: int = 1, stop: threading.Event | None = None
    ) -> None:
        """Dispatches as `Consumer.run` does, and sends each reply to its request's `reply_to`.

        A message that has no handler is dead-lettered, with that reason.
        """
        if not isinstance(consumer, Consumer):
            raise InvalidArgumentError("run takes a ferrymq.Consumer; for asyncio, await run_async")
        consumer.run(self._serve, concurrency=concurrency, stop=stop)

    async def run_async(
        self, consumer: aio.Consumer, *, concurrency: int = 1, stop: asyncio.Event | None = None
    ) -> None:
        """As `run`, for a consumer of `ferrymq.aio`. Handlers may be async."""

        async def see_through(answer: Handle) -> None:
            try:
                await consumer._waiter.answer(answer)
            finally:
                abi.ferry_dispose(answer)

        async def serve(message: Message) -> None:
            request = message._handle
            if (number := self._accept(message)) is None:
                await see_through(self._refuse(request))
                return
            reply = self._call(number, message)
            reply = await reply if inspect.isawaitable(reply) else reply
            if _is_wanted(reply, request):
                await see_through(_start_reply(reply, request))

        await consumer.run(serve, concurrency=concurrency, stop=stop)


def _is_wanted(reply: object, request: Handle) -> bool:
    # What a handler returns need not even be a body if nobody asks for it.
    return reply is not None and Message._owning(request).is_set("reply_to")


def _start_reply(reply: object, request: Handle) -> Handle:
    message = reply if isinstance(reply, Message) else Message(reply)
    return create(abi.ferry_dispatcher_reply, request, message._handle)


def _see_through(answer: Handle) -> None:
    try:
        while not wait(deadline_after(MAIN_THREAD_SLICE), abi.ferry_wait, answer):
            raise_if_interrupted()
    finally:
        abi.ferry_dispose(answer)
