"""Choosing a handler by a message's operation."""

from __future__ import annotations

import ctypes
import inspect
import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from . import _abi as abi
from ._consumer import Consumer
from ._errors import ConversionError, InvalidArgumentError, MalformedError, UnknownOperationError
from ._message import Message
from ._native import Disposable, c_text, call, create, expect, result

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
            if not callable(handler):
                raise InvalidArgumentError(f"the handler of {operation!r} is not callable")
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

    def _serve(self, message: Message) -> object:
        try:
            number = self._choose(message)
        except (UnknownOperationError, ConversionError, MalformedError):
            call(abi.ferry_dispatcher_refuse, self._handle, message._handle)
            return None
        reply = self._call(number, message)
        # The loop refuses a coroutine.
        return reply if inspect.iscoroutine(reply) else _send_reply(message, reply)

    def run(
        self, consumer: Consumer, *, concurrency: int = 1, stop: threading.Event | None = None
    ) -> None:
        """Dispatches as `Consumer.run` does, and sends each reply to its request's `reply_to`.

        A message that has no handler is dead-lettered, with that reason.
        """
        consumer.run(self._serve, concurrency=concurrency, stop=stop)


def _send_reply(request: Message, reply: object) -> None:
    # What a handler returns is of no concern if nobody asks for it, and need not be a body.
    if reply is not None and request.is_set("reply_to"):
        message = reply if isinstance(reply, Message) else Message(reply)
        call(abi.ferry_dispatcher_reply, request._handle, message._handle)
