"""The handler loop."""

import contextlib
import inspect
import math
import threading
from collections.abc import Callable

from . import _abi as abi
from ._dozing import Doze
from ._errors import Error, InvalidArgumentError
from ._logs import logger
from ._message import Message
from ._native import MAIN_THREAD_SLICE, Handle, call
from ._values import natural

# How many seconds the thread that waits for `stop` may outlast a loop that has ended otherwise.
_LINGER = 5.0

_this_thread = threading.local()


def check_callable(handler: object, what: str) -> None:
    if not callable(handler):
        raise InvalidArgumentError(f"{what} is not callable: {handler!r}")
    if inspect.isgeneratorfunction(handler) or inspect.isasyncgenfunction(handler):
        raise InvalidArgumentError(f"{what} is a generator, so a call would not run its code")


def check_handler(handler: object, concurrency: int) -> None:
    check_callable(handler, "the handler")
    if not natural(concurrency, "concurrency"):
        raise InvalidArgumentError("concurrency must be at least 1")


def settle(message: Message, handle: Handle, succeeded: bool) -> None:
    """Acknowledges or retries a message whose handler has ended, unless that has settled it.

    `handle` is the one that it came with, which outlasts a handler that disposes the message.
    """
    try:
        call(abi.ferry_message_handled, handle, succeeded)
    except Error as cause:
        logger.warning("a handled message could not be settled: %s", cause)
    message._consumer = None


def _handle(message: Message, handler: Callable[[Message], object]) -> None:
    handle, outcome, succeeded = message._handle, None, False
    try:
        outcome = handler(message)
        succeeded = not inspect.iscoroutine(outcome)
    except Exception:
        logger.exception("a handler failed")
    finally:
        settle(message, handle, succeeded)
    if inspect.iscoroutine(outcome):
        outcome.close()
        raise InvalidArgumentError("the handler is async, and only ferrymq.aio would await it")


def raise_if_interrupted() -> None:
    """In a handler: passes on the Ctrl-C or `sys.exit` that has reached another of its threads."""
    for ending in _this_thread.endings:
        if not isinstance(ending, Exception):
            raise ending


def run_handlers(
    consumer: Handle,
    receive: Callable[[float], Message | None],
    handler: Callable[[Message], object],
    concurrency: int,
    stop: threading.Event | None,
) -> None:
    """Runs until `stop` is set, or raises what first ended a thread once all have ended."""
    endings: list[BaseException] = []
    doze, dozing, is_over = Doze(), threading.Lock(), False

    def end(ending: BaseException) -> None:
        endings.append(ending)
        doze.end()

    def work() -> None:
        outer, _this_thread.endings = getattr(_this_thread, "endings", []), endings
        try:
            while not endings and not (stop and stop.is_set()):
                if message := receive(MAIN_THREAD_SLICE):
                    _handle(message, handler)
                else:
                    with dozing:
                        doze.until(math.inf, consumer, abi.FERRY_EVENT_MESSAGE)
        except BaseException as ending:
            end(ending)
        _this_thread.endings = outer

    def await_stop(stop: threading.Event) -> None:
        while not is_over and not stop.wait(_LINGER):
            pass
        doze.end()

    threads = []
    try:
        if stop:
            threading.Thread(
                target=await_stop, args=[stop], name="ferrymq-stop", daemon=True
            ).start()
        for _ in range(concurrency - 1):
            thread = threading.Thread(target=work, name="ferrymq-handler")
            thread.start()
            threads.append(thread)
        work()
        for thread in threads:
            thread.join()
    except BaseException as ending:
        end(ending)
    with contextlib.closing(doze):
        is_over = True
        for thread in threads:
            thread.join()
    if endings:
        # Ctrl-C and `sys.exit` come first, since the caller may suppress an exception.
        raise min(endings, key=lambda ending: isinstance(ending, Exception))
