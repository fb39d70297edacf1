"""The message."""

from __future__ import annotations

import ctypes
import io
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from . import _abi as abi
from ._access import ask, change, contents, read
from ._errors import InvalidArgumentError
from ._fields import Fields, FieldValues
from ._graph import BodyAsTree
from ._library import declare
from ._native import Handle, c_text, call, create, result, utf8
from ._packing import (
    as_bytes,
    field,
    named,
    pack,
    pack_all_properties,
    pack_body,
    pack_field,
    pack_properties,
)
from ._properties import Properties
from ._values import Bytes, natural

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Form = TypeVar("Form", str, bytes, dict[str, Any], list[Any])

_quick_create = declare("ferry_python_message", Handle, may_wait=False)
_quick_ack = declare("ferry_message_ack", ctypes.c_int, may_wait=False)

_DISPOSED = create(abi.ferry_message_create)
abi.ferry_dispose(_DISPOSED)

_NO_PREVIEW: tuple[Any, ...] = (None, {}, None)
_FORMS: dict[type, bytes] = {str: b"T", bytes: b"Y", dict: b"M", list: b"L"}


def _part(data: str | Bytes, offset: int, length: int | None) -> bytes:
    whole = utf8(data, "the text") if isinstance(data, str) else as_bytes(data, "the data")
    start = natural(offset, "offset")
    end = len(whole) if length is None else start + natural(length, "length")
    if not start <= end <= len(whole):
        raise InvalidArgumentError(f"offset and length reach past the data's {len(whole)} bytes")
    return whole[start:end]


class Message(Fields, BodyAsTree):
    """A body, properties and fields.

    A `str` body is text, `bytes` or any other buffer is bytes, a `dict` is a map, and a `list` is
    a stream. A received message is read-only; its `clone` is not.
    """

    # The preview is the id, properties and body that came with a receive. It only saves calls:
    # whatever it lacks is asked for. The consumer is kept open until the message is settled.
    __slots__ = ("_consumer", "_preview")

    def __init__(
        self,
        body: object = None,
        *,
        properties: Mapping[str, object] | None = None,
        attachment: Bytes | None = None,
        **fields: Unpack[FieldValues],
    ) -> None:
        changes, side = (b"bY", body) if type(body) is bytes else pack_body(body)
        if properties is not None:
            changes = pack_properties(properties, changes)
        if fields:
            changes += b"".join([pack_field(name, value) for name, value in fields.items()])
        size, side_size = len(changes), len(side)
        self._handle = (
            size + side_size < 0x7FFF_FFFF and _quick_create(changes, size, side, side_size)
        ) or create(abi.ferry_message_from_packed, changes, size, side, side_size)
        self._preview = _NO_PREVIEW
        self._consumer: object = None
        if attachment is not None:
            self.attachment = attachment

    @classmethod
    def _owning(cls, handle: Handle) -> Self:
        message = object.__new__(cls)
        message._handle, message._preview, message._consumer = handle, _NO_PREVIEW, None
        return message

    def _get(self, name: str) -> Any:
        number, kind = field(name)
        value = ask(self._handle, b"f%c" % number)[0]
        return value / 1000 if kind in ("time", "duration") and value is not None else value

    def _set(self, name: str, value: object) -> None:
        change(self._handle, pack_field(name, value))

    def is_set(self, name: str) -> bool:
        """Whether a field is set, as opposed to reading as its default."""
        return bool(ask(self._handle, b"h%c" % field(name)[0])[0])

    def clear_reply_fields(self) -> None:
        """Clears the discriminator, priority, reliability and time to live of a reply."""
        change(self._handle, b"R")

    @property
    def body(self) -> Any:
        """A copy of the body: a `str`, `bytes`, a `dict`, a `list`, a `JavaObject` or None."""
        body = self._preview[2]
        if type(body) is bytes or type(body) is str:
            return body
        if (body := ask(self._handle, b"B")[0]) is not ...:
            return body
        # No other thread can change a clone between these calls.
        snapshot = create(abi.ferry_message_clone, self._handle)
        kind, length, _ = ask(snapshot, b"tl")
        if kind == abi.FERRY_BODY_BYTES:
            return read(abi.ferry_message_read_body, snapshot, 0, length)
        return ask(snapshot, b"b")[0]

    @body.setter
    def body(self, body: object) -> None:
        change(self._handle, *pack_body(body))

    def body_as(self, form: type[Form]) -> Form | None:
        """The body as `str`, `bytes`, `dict` or `list`; None if it cannot be had in that form."""
        if form not in _FORMS:
            raise InvalidArgumentError(f"a body is had as str, bytes, dict or list, not {form!r}")
        body = ask(self._handle, _FORMS[form])[0]
        return None if body is ... else body

    @property
    def has_body(self) -> bool:
        """Whether the body holds any bytes, or is a map or stream."""
        return bool(ask(self._handle, b"l")[0])

    @property
    def body_length(self) -> int:
        """The length in bytes of text, bytes or an object."""
        return int(result(ctypes.c_size_t, abi.ferry_message_body_length, self._handle))

    def append_body(self, data: str | Bytes, offset: int = 0, length: int | None = None) -> None:
        """Adds data, or `length` of its bytes from `offset`. With no body, starts one of bytes."""
        change(self._handle, b"wY", _part(data, offset, length))

    def clear_body(self) -> None:
        """Leaves the message with no body."""
        self.body = None

    def _read(self, copy: Callable[..., int], size: int, offset: int, length: int | None) -> bytes:
        offset = natural(offset, "offset")
        wanted = size if length is None else natural(length, "length")
        return read(copy, self._handle, offset, max(min(wanted, size - offset), 0))

    def read_body(self, offset: int = 0, length: int | None = None) -> bytes:
        """The bytes of text, bytes or an object from `offset` on, up to `length` of them."""
        return self._read(abi.ferry_message_read_body, self.body_length, offset, length)

    def body_reader(self) -> io.BytesIO:
        """A file of the body's bytes as they are now, with a position of its own."""
        return io.BytesIO(self.read_body())

    @property
    def attachment(self) -> bytes | None:
        """A second, optional run of bytes."""
        attachment = ask(self._handle, b"a")[0]
        return None if attachment is ... else bytes(attachment)

    @attachment.setter
    def attachment(self, data: Bytes | None) -> None:
        if data is None:
            change(self._handle, b"an")
        else:
            change(self._handle, b"aY", as_bytes(data, "the attachment"))

    @property
    def has_attachment(self) -> bool:
        """Whether there is an attachment, even an empty one."""
        return bool(result(ctypes.c_bool, abi.ferry_message_has_attachment, self._handle))

    @property
    def attachment_length(self) -> int:
        """The length of the attachment, and 0 if there is none."""
        return int(result(ctypes.c_size_t, abi.ferry_message_attachment_length, self._handle))

    def append_attachment(self, data: Bytes, offset: int = 0, length: int | None = None) -> None:
        """Adds data, or `length` of its bytes from `offset`, to the attachment."""
        change(self._handle, b"AY", _part(data, offset, length))

    def clear_attachment(self) -> None:
        """Leaves the message with no attachment."""
        self.attachment = None

    def read_attachment(self, offset: int = 0, length: int | None = None) -> bytes:
        """The attachment from `offset` on, up to `length` bytes."""
        return self._read(abi.ferry_message_read_attachment, self.attachment_length, offset, length)

    def attachment_reader(self) -> io.BytesIO:
        """A file of the attachment as it is now, with a position of its own."""
        return io.BytesIO(self.read_attachment())

    @property
    def properties(self) -> Properties:
        """The properties, as a mapping that writes through. Assigning replaces them all."""
        view = Properties()
        view._message = self
        return view

    @properties.setter
    def properties(self, properties: Mapping[str, object]) -> None:
        change(self._handle, pack_all_properties(properties))

    @property
    def trace_context(self) -> dict[str, str]:
        """A copy of the trace context, such as `traceparent`. Assigning replaces it."""
        return dict(ask(self._handle, b"r")[0])

    @trace_context.setter
    def trace_context(self, entries: Mapping[str, str]) -> None:
        change(self._handle, b"r" + pack(dict(entries), "the trace context"))

    def get_qualified(self, name: str | None) -> Any:
        """The property `user.NAME`, or a field by its `JMS*` or `SI_*` name; None if not set."""
        value = None if name is None else ask(self._handle, named(b"q", name))[0]
        return None if value is ... else value

    def set_qualified(self, name: str | None, value: object) -> None:
        """Sets a qualified name, in its own units. None deletes it, and no name does nothing."""
        if name is not None:
            change(self._handle, named(b"q", name) + pack(value, name))

    def delete_qualified(self, name: str | None) -> None:
        """Deletes a qualified name that is not read-only."""
        self.set_qualified(name, None)

    def clear_qualified(self) -> None:
        """Deletes every property, and the qualified names that act as properties."""
        change(self._handle, b"Q")

    def ack(self) -> None:
        """Acknowledges a received message. It never waits, and a second call is harmless."""
        if _quick_ack(self._handle, None):
            call(abi.ferry_message_ack, self._handle)
        self._consumer = None

    def nack(self) -> None:
        """Hands a received message back, to be tried again after the retry delay."""
        call(abi.ferry_message_nack, self._handle)
        self._consumer = None

    def reject(self, reason: str | None = None) -> None:
        """Sends a received message to the dead-letter queue."""
        text = None if reason is None else c_text(reason, "the reason")
        call(abi.ferry_message_reject, self._handle, text)
        self._consumer = None

    def reply(
        self,
        body: object = None,
        *,
        properties: Mapping[str, object] | None = None,
        **fields: Unpack[FieldValues],
    ) -> Message:
        """A reply to this request, for an anonymous producer to send.

        It is addressed to `reply_to`, correlated, and has what the `reply_*` fields ask for.
        """
        reply = Message._owning(create(abi.ferry_message_reply, self._handle))
        reply.body = body
        if properties is not None:
            reply.properties = properties
        for name, value in fields.items():
            reply._set(name, value)
        return reply

    @property
    def is_read_only(self) -> bool:
        """Whether writes are refused, as they are for a received message."""
        return bool(result(ctypes.c_bool, abi.ferry_message_is_read_only, self._handle))

    def set_read_only(self) -> None:
        """Refuses writes from now on. The message can still be sent, cloned and reset."""
        call(abi.ferry_message_set_read_only, self._handle)

    def clone(self) -> Self:
        """An independent, writable copy. Only the original can be acknowledged."""
        return self._owning(create(abi.ferry_message_clone, self._handle))

    def reset(self) -> None:
        """Makes it empty and writable. Settle a received message first."""
        self._preview = _NO_PREVIEW
        call(abi.ferry_message_reset, self._handle)
        self._consumer = None

    def dump(self, full: bool = True) -> str:
        """Describes it for people: in full, or on one line as `repr` does."""
        return str(ask(self._handle, b"D" if full else b"d")[0])

    def encode(self) -> bytes:
        """The message in the AMQP 1.0 encoding, with every field but the local ones."""
        return contents(create(abi.ferry_message_encode, self._handle))

    @classmethod
    def decode(cls, data: Bytes) -> Self:
        """A writable message from bytes in the AMQP 1.0 encoding."""
        data = as_bytes(data, "an encoded message")
        return cls._owning(create(abi.ferry_message_decode, data, len(data)))

    def dispose(self) -> None:
        """Frees it. If it is unsettled, it is delivered again once its consumer has closed."""
        # Letting go of the handle disposes it, unless a handler loop has yet to settle it.
        self._preview, self._handle = _NO_PREVIEW, _DISPOSED
        self._consumer = None

    def __copy__(self) -> Self:
        return self.clone()

    def __deepcopy__(self, memo: object) -> Self:
        return self.clone()

    def __reduce__(self) -> tuple[Callable[[bytes], Self], tuple[bytes]]:
        return self.decode, (self.encode(),)

    def __repr__(self) -> str:
        return "<disposed Message>" if self.is_disposed else self.dump(full=False)


def compare_system_ids(first: str, second: str) -> int:
    """-1, 0 or 1, as the first `system_id` is earlier, the same or later on their bus."""
    ids = c_text(first, "a system id"), c_text(second, "a system id")
    return int(result(ctypes.c_int32, abi.ferry_system_id_compare, *ids))
