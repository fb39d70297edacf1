"""Types for the values that Python has none of its own for."""

from __future__ import annotations

import operator
import struct
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, SupportsFloat, SupportsIndex, TypeAlias
from uuid import UUID

from ._errors import InvalidArgumentError

if TYPE_CHECKING:
    from typing_extensions import Self


class Tagged:
    """A value that knows its tag in the packed format."""

    __slots__ = ()

    _tag: ClassVar[bytes]


class Number(Tagged):
    __slots__ = ()

    _layout: ClassVar[struct.Struct]

    def __init_subclass__(cls, tag: str = "", layout: str = "") -> None:
        if tag:
            cls._tag, cls._layout = tag.encode(), struct.Struct(f"<{layout or tag}")

    @classmethod
    def _narrowed(cls, value: Any) -> Any:
        try:
            return cls._layout.unpack(cls._layout.pack(value))[0]
        except (struct.error, OverflowError) as cause:
            raise InvalidArgumentError(
                f"the value does not fit a {cls.__name__}: {cause}"
            ) from None


class _Integer(Number, int):
    __slots__ = ()

    def __new__(cls, value: SupportsIndex) -> Self:
        return super().__new__(cls, cls._narrowed(value))


class _Real(Number, float):
    __slots__ = ()

    def __new__(cls, value: SupportsFloat) -> Self:
        return super().__new__(cls, cls._narrowed(value))


class Byte(_Integer, tag="b"):
    """An integer that travels as 8 signed bits."""


class Short(_Integer, tag="h"):
    """An integer that travels as 16 signed bits."""


class Int(_Integer, tag="i"):
    """An integer that travels as 32 signed bits."""


class Long(_Integer, tag="q"):
    """An integer that travels as 64 signed bits."""


class UByte(_Integer, tag="B"):
    """An integer that travels as 8 unsigned bits."""


class UShort(_Integer, tag="H"):
    """An integer that travels as 16 unsigned bits."""


class UInt(_Integer, tag="I"):
    """An integer that travels as 32 unsigned bits."""


class ULong(_Integer, tag="Q"):
    """An integer that travels as 64 unsigned bits."""


class Timestamp(_Integer, tag="t", layout="q"):
    """Milliseconds since 1970, for a time that a `datetime` cannot hold."""


class Float(_Real, tag="f"):
    """A number that is rounded to, and travels as, a 32-bit float."""


class Double(_Real, tag="d"):
    """A number that travels as a 64-bit float."""


class Char(str):
    """A string of one character that travels as a char."""

    def __new__(cls, value: str) -> Self:
        if not isinstance(value, str) or len(value) != 1:
            raise InvalidArgumentError("a Char is a str of one character")
        return super().__new__(cls, value)


class Destination(Tagged, str):
    """A destination, such as `topic://prices`, as a value."""

    _tag = b"D"


class JavaObject(Tagged, bytes):
    """A serialized Java object, which ferrymq never looks into."""

    _tag = b"o"


class AmqpValue(Tagged, bytes):
    """The encoding of an AMQP value of any other type, such as a decimal."""

    _tag = b"x"


class HasDestination(Protocol):
    @property
    def destination(self) -> str: ...


Address: TypeAlias = str | HasDestination
Bytes: TypeAlias = bytes | bytearray | memoryview
Id: TypeAlias = str | bytes | UUID | int


def name_of(address: object) -> object:
    """The text of a destination that is given as a temporary queue."""
    return getattr(address, "destination", address)


def natural(value: SupportsIndex, what: str) -> int:
    """An offset, length or count. One past all limits is cut to what a `size_t` holds."""
    if not hasattr(value, "__index__") or operator.index(value) < 0:
        raise InvalidArgumentError(f"{what} must be an integer of at least 0, not {value!r}")
    return min(operator.index(value), 1 << 62)
