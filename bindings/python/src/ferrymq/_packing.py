"""Python's values in the packed format (docs/message-packed.md), and answers back as values."""

from __future__ import annotations

import difflib
import numbers
import struct
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta, timezone
from typing import Any
from uuid import UUID

from ._errors import InvalidArgumentError
from ._fields import NUMBERS_AND_KINDS
from ._native import utf8
from ._values import (
    AmqpValue,
    Char,
    Destination,
    JavaObject,
    Number,
    Tagged,
    Timestamp,
    ULong,
    name_of,
)

_EPOCH = datetime.fromtimestamp(0, timezone.utc)
_MILLISECOND = timedelta(milliseconds=1)

_counted = struct.Struct("<cI").pack
_integer = struct.Struct("<cq").pack
_double = struct.Struct("<cd").pack


def _run(tag: bytes, data: bytes) -> bytes:
    return _counted(tag, len(data)) + data


def named(tag: bytes, name: object) -> bytes:
    """A change or question about a name."""
    return _run(tag, utf8(name, "a property's name"))


class _PropertyHeads(dict[str, bytes]):
    """The start of the change that sets a property, by its name. Programs use the same few."""

    def __missing__(self, name: str) -> bytes:
        head = named(b"p", name)
        if len(self) >= 1024:
            self.clear()
        if len(head) < 256:
            self[name] = head
        return head


_property_heads = _PropertyHeads()


def _pack(value: Any) -> bytes:
    if value is None:
        return b"n"
    if isinstance(value, bool):
        return b"?\1" if value else b"?\0"
    if isinstance(value, Number):
        return value._tag + value._layout.pack(value)
    if isinstance(value, Char):
        return _counted(b"c", ord(value))
    if isinstance(value, str):
        return _run(value._tag if isinstance(value, Tagged) else b"s", utf8(value, "the text"))
    if isinstance(value, bytes | bytearray | memoryview):
        return _run(value._tag if isinstance(value, Tagged) else b"y", bytes(value))
    if isinstance(value, int | numbers.Integral):
        if not -(1 << 63) <= int(value) < 1 << 63:
            raise InvalidArgumentError("the integer does not fit in 64 signed bits")
        return _integer(b"z", value)
    if isinstance(value, float):
        return _double(b"d", value)
    if isinstance(value, Mapping):
        pairs = [_pack(key) + _pack(item) for key, item in value.items()]
        return _counted(b"m", len(pairs)) + b"".join(pairs)
    if isinstance(value, list | tuple):
        items = [_pack(item) for item in value]
        return _counted(b"l", len(items)) + b"".join(items)
    if isinstance(value, UUID):
        return b"u" + value.bytes
    if isinstance(value, datetime):
        return _integer(b"t", _milliseconds(value))
    raise InvalidArgumentError(f"a message cannot hold a value of type {type(value).__name__}")


def pack(value: object, what: str, convert: Callable[[Any], object] | None = None) -> bytes:
    try:
        return _pack(convert(value) if convert and value is not None else value)
    except RecursionError:
        raise InvalidArgumentError(f"{what}: the value is nested too deeply") from None
    except (ValueError, OverflowError, struct.error) as cause:
        raise InvalidArgumentError(f"{what}: {cause}") from None


def as_bytes(data: Any, what: str) -> bytes:
    """The contents of any buffer."""
    try:
        return data if type(data) is bytes else memoryview(data).tobytes()
    except TypeError:
        raise InvalidArgumentError(f"{what} cannot be of type {type(data).__name__}") from None


def pack_body(body: object) -> tuple[bytes, bytes]:
    """The change that sets the body, and its side bytes."""
    if isinstance(body, str):
        return b"bS", utf8(body, "the body")
    if body is None or isinstance(body, Mapping | list | tuple | AmqpValue | numbers.Number):
        return b"b" + pack(body, "body"), b""
    return b"bO" if isinstance(body, JavaObject) else b"bY", as_bytes(body, "the body")


def pack_properties(properties: Mapping[str, object], start: bytes = b"") -> bytes:
    """`start`, and then a change for each property. The usual types take a short cut."""
    parts = [start]
    try:
        items = properties.items()
    except AttributeError:
        kind = type(properties).__name__
        raise InvalidArgumentError(f"properties must be a mapping, not {kind}") from None
    for name, value in items:
        kind_of_value = type(value)
        try:
            if kind_of_value is str:
                text = value.encode()  # type: ignore[attr-defined]
                parts += _property_heads[name], _counted(b"s", len(text)), text
                continue
            if kind_of_value is int:
                parts += _property_heads[name], _integer(b"z", value)
                continue
            if kind_of_value is bool:
                parts += _property_heads[name], b"?\1" if value else b"?\0"
                continue
        except (UnicodeEncodeError, struct.error):
            pass
        parts += _property_heads[name], pack(value, f"property {name!r}")
    return b"".join(parts)


def pack_all_properties(properties: Mapping[str, object]) -> bytes:
    """The change that replaces them all."""
    if not isinstance(properties, Mapping):
        raise InvalidArgumentError(f"properties must be a mapping, not {type(properties).__name__}")
    pairs = [pack_properties({name: value})[1:] for name, value in properties.items()]
    return _counted(b"P", len(pairs)) + b"".join(pairs)


def _milliseconds(value: Any) -> int:
    if isinstance(value, datetime):
        return (value.astimezone(timezone.utc) - _EPOCH) // _MILLISECOND
    if isinstance(value, timedelta):
        value = value.total_seconds()
    is_number = isinstance(value, numbers.Real)
    if not is_number or type(value) is bool:
        raise InvalidArgumentError(f"must be a number of seconds, not {type(value).__name__}")
    # A fraction of a millisecond must not become zero, which means "never".
    return int(round(value * 1000) or (value > 0) - (value < 0))


def _duration(value: Any) -> int:
    if isinstance(value, datetime):
        raise InvalidArgumentError("must be a number of seconds, not datetime")
    return _milliseconds(value)


def _time(value: Any) -> int:
    if isinstance(value, timedelta):
        raise InvalidArgumentError("must be a datetime or seconds since 1970, not timedelta")
    return _milliseconds(value)


_TO_FIELD: dict[str, Callable[[Any], object]] = {
    "time": _time,
    "duration": _duration,
    "id": lambda value: ULong(value) if type(value) is int and value >= 0 else value,
    "destination": name_of,
    "destinations": lambda path: (
        list(map(name_of, path)) if isinstance(path, list | tuple) else path
    ),
}


def field(name: str) -> tuple[int, str]:
    """A field's number and kind."""
    try:
        return NUMBERS_AND_KINDS[name]
    except KeyError:
        nearest = difflib.get_close_matches(str(name), NUMBERS_AND_KINDS, 1)
        hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
        raise InvalidArgumentError(f"a message has no field {name!r}{hint}") from None


def pack_field(name: str, value: object) -> bytes:
    number, kind = field(name)
    return b"f%c%b" % (number, pack(value, name, _TO_FIELD.get(kind)))


def _from_timestamp(milliseconds: int) -> datetime | Timestamp:
    try:
        return _EPOCH + milliseconds * _MILLISECOND
    except OverflowError:
        return Timestamp(milliseconds)


_FROM_PAIR: dict[str, Callable[[Any], object]] = {
    "t": _from_timestamp,
    "u": lambda data: UUID(bytes=data),
    "o": JavaObject,
    "x": AmqpValue,
    "c": Char,
    "D": Destination,
}


def restore(answer: Any) -> Any:
    """Replaces the pairs that stand for what `marshal` cannot express."""
    if type(answer) is tuple:
        return _FROM_PAIR[answer[0]](answer[1])
    if type(answer) is list:
        return [restore(item) for item in answer]
    if type(answer) is dict:
        return {restore(key): restore(item) for key, item in answer.items()}
    return answer
