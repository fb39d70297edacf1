"""The reference page of a message's fields."""

import json

from tables import NOTICE, Field, Tables

INTRODUCTION = """\
# Message fields

Every language has these fields under these names, spelt in its own way; C has a `FERRY_FIELD_*`
constant for each. [Messages](message.md) explains the body, the properties and the rules that hold
for all fields. Python gives durations in seconds, and Go has its own types for times and durations.
"""

WIRE = """\
A name that starts with `x-opt-` is a message annotation, which takes no room when it is not set.
The others are fields of the AMQP header and properties sections.
"""

QUALIFIED = """\
`get_qualified`, `set_qualified`, `delete_qualified` and selectors see these names beside
`user.NAME`, which is a property. `JMSXAppID`, `SI_Report*` and other `JMS_IBM_*` names are carried as
properties of the same name, and do nothing.
"""

USES = {
    "property": "can be set; a clear removes it",
    "header": "can be set",
    "read_only": "read-only",
}


def generate(tables: Tables) -> dict[str, str]:
    jms = [field for field in tables.fields if field.place == "jms_view"]
    own = [field for field in tables.fields if field not in jms]
    columns = ["field", "holds", "meaning"]
    names = [
        [f"`{row['name']}`", f"`{row['field']}`", USES[row["use"]]]
        for row in tables.raw["qualified_names"]
    ]
    parts = [
        f"<!-- {NOTICE} -->\n",
        INTRODUCTION,
        "## Fields that can be set\n",
        table(columns, [described(field) for field in own if field.writable]),
        "## Read-only fields\n",
        table(columns, [described(field) for field in own if not field.writable]),
        "## As JMS shows them\n",
        table(columns, [described(field) for field in jms]),
        "## Qualified names\n",
        QUALIFIED,
        table(["name", "field", "use"], names),
        "## On the wire\n",
        WIRE,
        table(["field", "travels as"], [[f"`{field.name}`", wire(field)] for field in own]),
    ]
    return {"docs/message-fields.md": "\n".join(parts)}


def table(columns: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |\n" for row in [columns, *rows]]
    return "".join([lines[0], "|---" * len(columns) + "|\n", *lines[1:]])


def described(field: Field) -> list[str]:
    holds = f"{field.type}: {field.rule}" if field.rule else field.type
    if field.default is not None:
        default = field.default if isinstance(field.default, str) else json.dumps(field.default)
        holds += f"; `{default}` when not set"
    return [f"`{field.name}`", holds.replace("*", r"\*"), field.doc]


def wire(field: Field) -> str:
    names = [f"`{name}`" for part in field.wire for name in part.split(", ")]
    match field.place:
        case "local":
            return "nothing: it stays in the process"
        case "view":
            return f"a view of {names[0]}"
        case "given":
            return f"the delivery annotation {names[0]}"
        case "mirrored":
            return f"{names[0]}, and for JMS clients the property {names[1]}"
        case _:
            return " and ".join(names)
