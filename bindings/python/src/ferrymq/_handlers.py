"""The handler loop."""

import inspect
import threading
from collections.abc import Callable

from . import _abi as abi
from ._errors import Error, InvalidArgumentError
from ._logs import logger
from ._message import Message
from ._native import call
from ._values import natural

# How soon an idle thread notices that it should stop, in seconds.
_PATIENCE = 0.1


def check_handler(handler: object, concurrency: int) -> None:
    if not callable(handler):
        raise InvalidArgumentError(f"the handler must be callable, not {handler!r}")
    if not natural(concurrency, "concurrency"):
        raise InvalidArgumentError("concurrency must be at least 1")


def settle(message: Message, succeeded: bool) -> None:
    """Acknowledges or retries a message whose handler has ended, unless that has settled it."""
    try:
        # The core itself warns of a message that was disposed before it was settled.
        if not message.is_disposed:
            call(abi.ferry_message_handled, message._handle, succeeded)
    except Error as cause:
        logger.warning("a handled message could not be settled: %s", cause)
    message._consumer = None


def _handle(message: Message, handler: Callable[[Message], object]) -> None:
    outcome, succeeded = None, False
    try:
        outcome = handler(message)
        succeeded = not inspect.iscoroutine(outcome)
    except Exception:
        logger.exception("a handler failed")
    finally:
        settle(message, succeeded)
    if inspect.iscoroutine(outcome):
        outcome.close()
        raise InvalidArgumentError("the handler is async, and only ferrymq.aio would await it")


def run_handlers(
    receive: Callable[[float], Message | None],
    handler: Callable[[Message], object],
    concurrency: int,
    stop: threading.Event,
) -> None:
    """Runs until `stop` is set, or raises what first ended a thread once all have ended."""
    endings: list[BaseException] = []

    def work() -> None:
        try:
            while not endings and not stop.is_set():
                if message := receive(_PATIENCE):
                    _handle(message, handler)
        except BaseException as ending:
            endings.append(ending)

    threads = []
    try:
        for _ in range(concurrency - 1):
            thread = threading.Thread(target=work, name="ferrymq-handler")
            thread.start()
            threads.append(thread)
        work()
    except BaseException as ending:
        endings.append(ending)
    for thread in threads:
        thread.join()
    if endings:
        # Ctrl-C and `sys.exit` come first, since the caller may suppress an exception.
        raise min(endings, key=lambda ending: isinstance(ending, Exception))
