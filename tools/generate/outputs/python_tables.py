"""The Python wrapper's message fields and options."""

import json
from typing import Any

from outputs.python_abi import PACKAGE, docstring
from tables import NOTICE, Field, Tables

# For each kind: the type that a getter gives, and the types that a setter takes.
FIELD_TYPES = {
    "bool": ("bool", "bool"),
    "int": ("int", "int"),
    "ints": ("list[int]", "Sequence[int]"),
    "time": ("float", "float | datetime"),
    "duration": ("float", "float | timedelta"),
    "text": ("str", "str"),
    "bytes": ("bytes", "Bytes"),
    "id": ("Id", "Id"),
    "destination": ("Destination", "Address"),
    "destinations": ("list[Destination]", "Sequence[Address]"),
    "any": ("Any", "Any"),
}

UNITS = {"time": " In seconds since 1970.", "duration": " In seconds."}

OPTION_TYPES = {
    "text": "str",
    "bool": "bool",
    "count": "int",
    "size": "int | str",
    "duration": "float | timedelta | str",
}

PATH_OPTIONS = ("bus_config", "jndi_path", "tls_ca_file", "tls_certificate_file", "tls_key_file")

# The options that the wrapper takes in another form than the core: their types and descriptions.
OWN_OPTIONS = {
    "replay": (
        "str | float | datetime",
        "Starts with retained messages: from the `beginning`, after a `system_id`, or from a time,"
        " which is a `datetime` or seconds since 1970.",
    ),
    "token_provider": (
        "Callable[[], str | Awaitable[str]]",
        "Gives a bearer token before each attempt to connect, on a thread of its own. If it"
        " raises, the client fails. With `ferrymq.aio` it may be async.",
    ),
}

FIELDS_HEAD = f'''"""The fields of a message. {NOTICE}"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, Literal, TypeAlias, TypedDict

from ._values import Address, Bytes, Destination, Id

# mypy: disable-error-code="no-any-return"
'''

FIELDS_CLASS = '''

class Fields:
    """The fields as attributes. None stands for not set, and clears a field."""

    __slots__ = ()

    _preview: tuple[Any, ...]

    @abstractmethod
    def _get(self, name: str) -> Any: ...

    @abstractmethod
    def _set(self, name: str, value: object) -> None: ...'''

OPTIONS_HEAD = f'''"""The keywords that set options. {NOTICE}"""

from collections.abc import Awaitable, Callable, Mapping
from datetime import datetime, timedelta
from os import PathLike
from typing import Literal, TypeAlias, TypedDict
'''


def generate(tables: Tables) -> dict[str, str]:
    shown = [field for field in tables.fields if field.place != "jms_view"]
    return {
        f"{PACKAGE}/_fields.py": fields(shown),
        f"{PACKAGE}/_options.py": options(tables.raw["options"]),
    }


def camel(name: str) -> str:
    return name.title().replace("_", "")


def literal(name: str, choices: list[str]) -> list[str]:
    items = [f"    {json.dumps(choice)}," for choice in choices]
    return [f"{camel(name)}: TypeAlias = Literal[", *items, "]"]


def types_of(field: Field) -> tuple[str, str]:
    given, taken = (camel(field.kind),) * 2 if field.choices else FIELD_TYPES[field.kind]
    return given if field.default is not None else f"{given} | None", f"{taken} | None"


def describe(field: Field) -> str:
    # The table's rules count milliseconds.
    return field.doc + UNITS[field.kind] if field.kind in UNITS else field.description


def fields(rows: list[Field]) -> str:
    lines = [FIELDS_HEAD]
    for kind, choices in {row.kind: row.choices for row in rows if row.choices}.items():
        lines += literal(kind, choices)
    lines += ["", "NUMBERS_AND_KINDS: dict[str, tuple[int, str]] = {"]
    lines += [f'    "{row.name}": ({row.number}, "{row.kind}"),' for row in rows]
    lines += ["}", "", "", "class FieldValues(TypedDict, total=False):"]
    lines += ['    """The fields that a new message can be given."""', ""]
    lines += [f"    {row.name}: {types_of(row)[1]}" for row in rows if row.writable]
    lines.append(FIELDS_CLASS)
    for row in rows:
        given, taken = types_of(row)
        lines += ["", "    @property", f"    def {row.name}(self) -> {given}:"]
        lines.append(docstring(describe(row), 8))
        if row.name == "id":
            lines += ["        if type(known := self._preview[0]) is str:"]
            lines += ["            return known"]
        lines.append(f'        return self._get("{row.name}")')
        if row.writable:
            lines += ["", f"    @{row.name}.setter"]
            lines.append(f"    def {row.name}(self, value: {taken}) -> None:")
            lines.append(f'        self._set("{row.name}", value)')
    return "\n".join(lines) + "\n"


def options(rows: list[dict[str, Any]]) -> str:
    lines = [OPTIONS_HEAD]
    for row in rows:
        lines += literal(row["name"], row["choices"]) if row["choices"] else []
    lines += ["", "DURATIONS = {"]
    lines += [f'    "{row["name"]}",' for row in rows if row["type"] == "duration"]
    lines.append("}")
    for scope in ("client", "producer", "consumer"):
        lines += ["", "", f"class {camel(scope)}Options(TypedDict, total=False):"]
        lines += [f'    """The options of a {scope}. A duration is in seconds."""', ""]
        for row in (row for row in rows if scope in row["scopes"]):
            kind = camel(row["name"]) if row["choices"] else OPTION_TYPES[row["type"]]
            default = f" The default is {row['default']}." if row["default"] else ""
            kind += " | PathLike[str]" if row["name"] in PATH_OPTIONS else ""
            kind, doc = OWN_OPTIONS.get(row["name"], (kind, row["doc"] + default))
            lines += [f"    {row['name']}: {kind} | None", docstring(doc, 4)]
        lines += ["    native: Mapping[str, str] | None"]
        lines += ['    """Properties that reach the broker as they are."""']
    return "\n".join(lines) + "\n"
