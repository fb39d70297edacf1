"""Message selectors."""

from __future__ import annotations

import ctypes

from . import _abi as abi
from ._message import Message
from ._native import Disposable, create, expect, result, utf8


class Selector(Disposable):
    """A compiled condition in the selector language of JMS, such as `qty > 2`."""

    __slots__ = ("_text",)

    def __init__(self, text: str) -> None:
        encoded = utf8(text, "a selector")
        self._handle = create(abi.ferry_selector_create, encoded, len(encoded))
        self._text = text

    @property
    def text(self) -> str:
        """What it was compiled from."""
        return self._text

    def matches(self, message: Message) -> bool:
        """Whether it is true of the message, rather than false or unknown."""
        if not isinstance(message, Message):
            expect(message, Message)
        matches = abi.ferry_selector_matches
        return bool(result(ctypes.c_bool, matches, self._handle, message._handle))

    def __reduce__(self) -> tuple[type[Selector], tuple[str]]:
        return type(self), (self._text,)

    def __repr__(self) -> str:
        return f"Selector({self._text!r})"
