"""The body as a tree."""

from __future__ import annotations

import ctypes
import json
from collections.abc import Mapping
from typing import Any

from . import _abi as abi
from ._access import ask, contents
from ._native import Disposable, Handle, c_text, call, create, expect, result, utf8
from ._packing import as_bytes, named, pack
from ._values import Bytes


def _serialized(data: str | Bytes, what: str) -> bytes:
    return utf8(data, what) if isinstance(data, str) else as_bytes(data, what)


def _format(name: str | None) -> bytes | None:
    return None if name is None else c_text(name, "the format")


def register_schema(name: str, schema: str | Bytes | Mapping[str, object]) -> None:
    """Registers a JSON Schema for the whole process, as the format `JSON:<name>`."""
    text = _serialized(json.dumps(schema) if isinstance(schema, Mapping) else schema, "the schema")
    call(abi.ferry_schema_register, c_text(name, "the schema's name"), text, len(text))


class Graph(Disposable):
    """A copy of a body as a tree, indexed by paths such as `order/items[1]/sku`.

    The first item is `[1]`, and "" is the whole tree. Values go in and come out as copies. Changes
    reach a message only by `Message.set_graph`.
    """

    __slots__ = ()

    # Python would otherwise iterate by index, which is no path.
    __iter__ = None

    def __init__(self, format: str, data: str | Bytes | None = None) -> None:
        """An empty tree, or one that is parsed from a serialized body."""
        body = None if data is None else _serialized(data, "the data")
        self._handle = create(abi.ferry_graph_create, _format(format), body, len(body or b""))

    @staticmethod
    def _owning(handle: Handle) -> Graph:
        graph = object.__new__(Graph)
        graph._handle = handle
        return graph

    def _ask(self, question: bytes) -> Any:
        return ask(self._handle, question, abi.ferry_graph_query)[0]

    def _change(self, change: bytes) -> None:
        call(abi.ferry_graph_apply, self._handle, change, len(change), b"", 0)

    @property
    def format(self) -> str:
        """Its format, such as `JSON:`."""
        return str(self._ask(b"f"))

    def get(self, path: str, default: object = None) -> Any:
        """What is at a path, or `default` if nothing is."""
        value = self._ask(named(b"g", path))
        return default if value is ... else value

    def __getitem__(self, path: str) -> Any:
        if (value := self.get(path, ...)) is ...:
            raise KeyError(path)
        return value

    def __contains__(self, path: str) -> bool:
        return self.get(path, ...) is not ...

    def __setitem__(self, path: str, value: object) -> None:
        self._change(named(b"s", path) + pack(value, path))

    def __delitem__(self, path: str) -> None:
        if path not in self:
            raise KeyError(path)
        self._change(named(b"x", path))

    def convert(self, format: str | None = None) -> Graph:
        """An independent copy, in another format if one is given."""
        return self._owning(create(abi.ferry_graph_convert, self._handle, _format(format)))

    def __copy__(self) -> Graph:
        return self.convert()

    def __deepcopy__(self, memo: object) -> Graph:
        return self.convert()

    def __bytes__(self) -> bytes:
        return contents(create(abi.ferry_graph_bytes, self._handle))

    def __repr__(self) -> str:
        return "<disposed Graph>" if self.is_disposed else f"<ferrymq.Graph {self.format!r}>"


class BodyAsTree(Disposable):
    """The part of a message that reads and writes its body as a tree."""

    __slots__ = ()

    def graph(self) -> Graph | None:
        """A copy of the body as a tree, by its `format`; None if there is no body."""
        return self._graph(None)

    def new_graph(self, format: str) -> Graph | None:
        """A copy of the body, read as another format. The message does not change."""
        return self._graph(c_text(format, "the format"))

    def _graph(self, format: bytes | None) -> Graph | None:
        handle = create(abi.ferry_message_graph, self._handle, format)
        return Graph._owning(handle) if handle.value else None

    def set_graph(self, graph: Graph | None, format: str | None = None) -> None:
        """Replaces the body and the format by a tree, converted if `format` is given."""
        if not isinstance(graph, Graph | None):
            expect(graph, Graph)
        tree = 0 if graph is None else graph._handle
        call(abi.ferry_message_set_graph, self._handle, tree, _format(format))

    def graph_bytes(self) -> bytes:
        """The serialized body, checked against its format; a map or stream as JSON."""
        return contents(create(abi.ferry_message_graph_bytes, self._handle))

    @property
    def is_well_formed(self) -> bool:
        """Whether the body can be read by its format. `check_format` says why not."""
        return bool(result(ctypes.c_bool, abi.ferry_message_is_well_formed, self._handle))

    def check_format(self) -> None:
        """Raises as `graph` would."""
        call(abi.ferry_message_check_format, self._handle)
