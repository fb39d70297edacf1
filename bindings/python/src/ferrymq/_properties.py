"""A message's properties, as a mapping."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, MutableMapping, ValuesView
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import UUID

from . import _abi as abi
from . import _values as values
from ._access import ask, change
from ._errors import InvalidArgumentError
from ._packing import named, pack_all_properties, pack_properties

if TYPE_CHECKING:
    from ._message import Message

T = TypeVar("T")

_IMMUTABLE = frozenset({str, int, bool, float, bytes, type(None)})

_NATIVE_TYPES: dict[type, int] = {
    bool: abi.FERRY_TYPE_BOOL,
    int: abi.FERRY_TYPE_LONG,
    float: abi.FERRY_TYPE_DOUBLE,
    str: abi.FERRY_TYPE_STRING,
    bytes: abi.FERRY_TYPE_BYTES,
    UUID: abi.FERRY_TYPE_UUID,
    datetime: abi.FERRY_TYPE_TIMESTAMP,
    values.Byte: abi.FERRY_TYPE_BYTE,
    values.Short: abi.FERRY_TYPE_SHORT,
    values.Int: abi.FERRY_TYPE_INT,
    values.Long: abi.FERRY_TYPE_LONG,
    values.UByte: abi.FERRY_TYPE_UBYTE,
    values.UShort: abi.FERRY_TYPE_USHORT,
    values.UInt: abi.FERRY_TYPE_UINT,
    values.ULong: abi.FERRY_TYPE_ULONG,
    values.Float: abi.FERRY_TYPE_FLOAT,
    values.Double: abi.FERRY_TYPE_DOUBLE,
    values.Char: abi.FERRY_TYPE_CHAR,
    values.Destination: abi.FERRY_TYPE_DESTINATION,
}


class Properties(MutableMapping[str, Any]):
    """A live view of a message's properties. Values come back as copies, in no promised order."""

    __slots__ = ("_message",)

    _message: Message

    def __getitem__(self, name: str) -> Any:
        value = self._message._preview[1].get(name, ...)
        if type(value) in _IMMUTABLE:
            return value
        value = ask(self._message._handle, named(b"p", name))[0] if isinstance(name, str) else ...
        if value is ...:
            raise KeyError(name)
        return value

    def get_as(self, name: str, kind: type[T]) -> T | None:
        """A property as `int`, `str`, `Short` or the like; None if it is absent.

        A conversion that would lose something raises `ConversionError`.
        """
        if kind not in _NATIVE_TYPES:
            raise InvalidArgumentError(f"a property cannot be converted to {kind!r}")
        value = ask(self._message._handle, b"c%c%b" % (_NATIVE_TYPES[kind], named(b"p", name)))[0]
        if value is ...:
            return None
        typed: T = kind(value) if issubclass(kind, values.Number) else value  # type: ignore[call-arg]
        return typed

    def __setitem__(self, name: str, value: object) -> None:
        change(self._message._handle, pack_properties({name: value}))

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        change(self._message._handle, named(b"x", name))

    def __iter__(self) -> Iterator[str]:
        names: list[str] = ask(self._message._handle, b"n")[0]
        return iter(names)

    def __len__(self) -> int:
        return len(ask(self._message._handle, b"n")[0])

    def copy(self) -> dict[str, Any]:
        """All the properties, as a `dict`."""
        properties: dict[str, Any] = ask(self._message._handle, b"P")[0]
        return properties

    def items(self) -> ItemsView[str, Any]:
        """The names and values as they are now."""
        return self.copy().items()

    def values(self) -> ValuesView[Any]:
        """The values as they are now."""
        return self.copy().values()

    def clear(self) -> None:
        """Removes all the properties."""
        change(self._message._handle, pack_all_properties({}))

    def __repr__(self) -> str:
        return "<disposed Properties>" if self._message.is_disposed else repr(self.copy())
