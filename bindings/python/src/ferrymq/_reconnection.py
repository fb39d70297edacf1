"""What an application sees of reconnection: changes of state, and requests for a token."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

from . import _abi as abi
from ._errors import Error, InvalidArgumentError
from ._native import Handle, c_text, call, error_of, failure_text

ChangeKind: TypeAlias = Literal["interrupted", "restored", "failed"]

_KINDS: dict[int, ChangeKind] = {
    abi.FERRY_CHANGE_INTERRUPTED: "interrupted",
    abi.FERRY_CHANGE_RESTORED: "restored",
    abi.FERRY_CHANGE_FAILED: "failed",
}


class Change(NamedTuple):
    """A change in the state of a client's connection."""

    kind: ChangeKind
    """`interrupted` while it is being made again, then `restored`, or `failed` for good."""
    error: Error | None
    """Why it was interrupted or failed."""
    address: str | None
    """Where it was restored."""


def change_of(change: abi.ferry_change) -> Change:
    if change.detail.status:
        return Change(_KINDS[change.kind], error_of(change.detail), None)
    return Change(_KINDS[change.kind], None, change.detail.message.decode())


class Tokens:
    """A client's token provider, and the thread that runs it."""

    def __init__(self, provider: Callable[[], object]) -> None:
        if not callable(provider):
            kind = type(provider).__name__
            raise InvalidArgumentError(f"token_provider must be callable, not {kind}")
        self._provider = provider

    def serve(self, client: Handle) -> None:
        # The thread owns neither the handle nor the provider, which may refer to the client.
        arguments = client.value, weakref.WeakMethod(self._answer)
        threading.Thread(target=_serve, args=arguments, name="ferrymq-tokens", daemon=True).start()

    def _answer(self, client: int) -> None:
        token = failure = None
        try:
            token = c_text(self._provider(), "the token")
        except BaseException as cause:
            failure = failure_text(cause)
        call(abi.ferry_client_provide_token, client, token, failure)


def _serve(client: int, weak_answer: Callable[[], Callable[[int], None] | None]) -> None:
    # The client's end, which others report, is the error that ends the loop.
    with contextlib.suppress(Error):
        while call(abi.ferry_client_await_token_request, client, -1) and (answer := weak_answer()):
            answer(client)
            del answer
