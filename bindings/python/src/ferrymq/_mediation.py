"""Handlers between two destinations."""

from __future__ import annotations

import dataclasses
import inspect
import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from . import _abi as abi
from ._client import Client
from ._errors import DisposedError, InvalidArgumentError
from ._handlers import check_callable
from ._logs import logger
from ._message import Message
from ._native import (
    MAIN_THREAD_SLICE,
    Handle,
    c_text,
    call,
    create,
    expect,
    fail,
    failure_text,
    is_main_thread,
)
from ._options import ConsumerOptions
from ._resource import Resource, native_options
from ._values import Address, name_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclasses.dataclass(frozen=True)
class Reroute:
    """For a mediation's handler to return: after the other handlers, the message goes there."""

    destination: Address


@dataclasses.dataclass(frozen=True)
class Divert:
    """For a mediation's handler to return: the message goes there, past the other handlers."""

    destination: Address


@dataclasses.dataclass(frozen=True)
class Drop:
    """For a mediation's handler to return: the message is acknowledged, and nothing is sent."""


class Unavailable(Exception):
    """For a mediation's handler to raise when something that it needs is away.

    The mediation waits, and then gives all handlers a fresh copy. No delivery is used up.
    """


class Totals(NamedTuple):
    """How many messages a mediation has settled, in each way."""

    forwarded: int
    dropped: int
    dead_lettered: int


Step = Callable[[Message], "Message | Reroute | Divert | Drop | None"]


def _destination(address: Address | None) -> bytes | None:
    return None if address is None else c_text(name_of(address), "the destination")


class Mediation(Resource):
    """Moves messages from one destination to others, by way of handlers.

    Each handler is given a writable copy of the message. It returns None, another `Message` to go
    on with, `Reroute(...)`, `Divert(...)` or `Drop()`. If it raises anything but `Unavailable`, the
    message is dead-lettered as it came, with that reason.
    """

    __slots__ = ("_clients", "_handlers", "_running")

    def __init__(
        self,
        client: Client,
        source: Address,
        handlers: Iterable[Step] = (),
        *,
        to: Address | None = None,
        target: Client | None = None,
        **options: Unpack[ConsumerOptions],
    ) -> None:
        """A message goes where its handlers say, or else along its `forward_path`, or else to `to`.

        `target` sends them, if that is another client. With one client, the mediation works in
        transactions where the broker has them.
        """
        self._handlers, self._running = tuple(handlers), threading.Lock()
        self._clients = client, target or client
        for each in self._clients:
            if not isinstance(each, Client):
                expect(each, Client)
        for handler in self._handlers:
            check_callable(handler, "a handler")
            if inspect.iscoroutinefunction(handler):
                raise InvalidArgumentError(f"a handler must be a plain function, not {handler!r}")
        self._handle = create(
            abi.ferry_mediation_create,
            *(client._handle, _destination(source), self._clients[1]._handle, _destination(to)),
            native_options(options),
        )

    def _state(self) -> abi.ferry_mediation_state:
        call(abi.ferry_mediation_get_state, self._handle, state := abi.ferry_mediation_state())
        return state

    @property
    def is_transacted(self) -> bool:
        """Whether each message is received and sent in one transaction."""
        return bool(self._state().is_transacted)

    @property
    def totals(self) -> Totals:
        """What it has done so far."""
        state = self._state()
        return Totals(state.forwarded, state.dropped, state.dead_lettered)

    def _apply(self, message: Message) -> tuple[Message, int, bytes | None]:
        to = None
        for handler in self._handlers:
            match handler(message):
                case None:
                    pass
                case Message() as other:
                    message = other.clone() if other.is_read_only else other
                case Reroute(destination):
                    to = _destination(destination)
                case Divert(destination):
                    return message, abi.FERRY_STEP_DIVERT, _destination(destination)
                case Drop():
                    return message, abi.FERRY_STEP_DROP, None
                case other:
                    raise InvalidArgumentError(f"a handler cannot return a {type(other).__name__}")
        return message, abi.FERRY_STEP_CONTINUE, to

    def _mediate(self, message: Message) -> None:
        try:
            message, outcome, text = self._apply(message)
        except Unavailable as cause:
            outcome, text = abi.FERRY_STEP_UNAVAILABLE, failure_text(cause)
        except Exception as cause:
            logger.exception("a mediation's handler failed")
            outcome, text = abi.FERRY_STEP_INVALID, failure_text(cause)
        call(abi.ferry_mediation_conclude, self._handle, message._handle, outcome, text)

    def _loop(self, stop: threading.Event | None) -> None:
        err = abi.ferry_error()
        patience = round(1000 * MAIN_THREAD_SLICE) if stop or is_main_thread() else -1
        while True:
            if stop and stop.is_set():
                self.stop()
            status = abi.ferry_mediation_next(self._handle, patience, handle := Handle(), err)
            if status == abi.FERRY_OK:
                self._mediate(Message._owning(handle))
            elif status == abi.FERRY_EMPTY:
                return
            elif status != abi.FERRY_TIMEOUT:
                fail(err)

    def run(self, *, stop: threading.Event | None = None) -> None:
        """Runs the handlers on this thread until `stop` is set, or it is stopped or closed.

        It waits out a lost connection or a full destination. After Ctrl-C, close it to finish the
        messages that the handlers are done with.
        """
        self._state()
        if not self._running.acquire(blocking=False):
            raise InvalidArgumentError("the mediation is running; make another for each thread")
        try:
            self._loop(stop)
        except DisposedError:
            pass
        finally:
            self._running.release()

    def stop(self) -> None:
        """Has `run` finish the messages in hand, and end for good. It does not wait."""
        call(abi.ferry_mediation_stop, self._handle)
