"""The Java wrapper's fields: their enum, their typed accessors and the enums of their choices.

The text is laid out as google-java-format would, which `make lint-java` checks.
"""

import html
import re
import textwrap
from dataclasses import dataclass

from tables import NOTICE, Field, Tables

FOLDER = "bindings/java/src/main/java/ferrymq/jms"
WIDTH = 100

# JMS has a DeliveryMode of its own.
ENUMS = {
    "reliability": "Reliability",
    "delivery_mode": "FerryDeliveryMode",
    "body_type": "BodyType",
}


@dataclass(frozen=True)
class Mapping:
    """How one kind of field looks in Java. In `read` and `write`, `{}` is the value."""

    type: str
    read: str
    write: str = "{}"
    primitive: str | None = None


MAPPINGS = {
    "bool": Mapping("Boolean", "(Boolean) {}", primitive="boolean"),
    "int": Mapping("Long", "(Long) {}", primitive="long"),
    "time": Mapping("Instant", "FieldValues.time({})", "FieldValues.millis({})"),
    "duration": Mapping("Duration", "FieldValues.duration({})", "FieldValues.millis({})"),
    "text": Mapping("String", "(String) {}"),
    "bytes": Mapping("byte[]", "(byte[]) {}"),
    "id": Mapping("Object", "{}"),
    "any": Mapping("Object", "{}"),
    "destination": Mapping("Destination", "(Destination) {}"),
    "destinations": Mapping("List<Destination>", "FieldValues.list({}, Destination.class)"),
    "ints": Mapping("List<Long>", "FieldValues.list({}, Long.class)"),
} | {
    kind: Mapping(name, f"FieldValues.choice({{}}, {name}.class)", "FieldValues.name({})")
    for kind, name in ENUMS.items()
}

ACCESSORS_START = """import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;

/** The fields of a {@link FerryMessage}. A refused value leaves the message as it was. */
public interface MessageFields {
  /** Returns any field, or its default, or null. Times are milliseconds, and choices names. */
  Object getField(Field field) throws JMSException;

  /** Sets any field that is not read-only; null clears it. */
  void setField(Field field, Object value) throws JMSException;
"""

FIELD_END = """
  /** Its number in the core. */
  final int number;

  Field(int number) {
    this.number = number;
  }
}
"""


def generate(tables: Tables) -> dict[str, str]:
    shown = [field for field in tables.fields if field.place != "jms_view"]
    constants = ",\n".join(
        f"{javadoc(field.doc)}  {field.name.upper()}({field.number})" for field in tables.fields
    )
    sources = {
        "MessageFields": ACCESSORS_START + "".join(map(accessors, shown)) + "}\n",
        "Field": f"/** A field of a message. */\npublic enum Field {{\n{constants};\n{FIELD_END}",
    }
    for kind, name in ENUMS.items():
        sources[name] = choices(name, next(field for field in shown if field.name == kind))
    start = f"// {NOTICE}\npackage ferrymq.jms;\n\n"
    return {f"{FOLDER}/{name}.java": start + text for name, text in sources.items()}


def choices(name: str, field: Field) -> str:
    constants = ",\n".join(f"  {choice.upper()}" for choice in field.choices)
    return f"{javadoc(field.doc, indent='')}public enum {name} {{\n{constants}\n}}\n"


def accessors(field: Field) -> str:
    mapping = MAPPINGS[field.kind]
    name = field.name.title().replace("_", "")
    if field.kind == "bool":
        name = name.removeprefix("Is")
    constant = f"Field.{field.name.upper()}"
    always = field.default is not None
    result = mapping.primitive if always and mapping.primitive else mapping.type
    verb = "is" if result == "boolean" else "get"
    unset = "It is empty" if result.startswith("List") else "It is null"
    types = f" It is {field.type}." if field.kind == "id" else ""
    text = method(
        field.doc + types + ("" if always else f" {unset} when not set."),
        f"{result} {verb}{name}()",
        "return " + mapping.read.format(f"getField({constant})"),
    )
    if field.writable:
        text += method(
            field.description + types + ("" if mapping.primitive else " Null clears it."),
            f"void set{name}({mapping.primitive or mapping.type} value)",
            f"setField({constant}, {mapping.write.format('value')})",
        )
    return text


def method(doc: str, signature: str, statement: str) -> str:
    return f"\n{javadoc(doc)}  default {signature} throws JMSException {{\n    {statement};\n  }}\n"


def javadoc(text: str, indent: str = "  ") -> str:
    text = re.sub("`([^`]*)`", r"{@code \1}", html.escape(text, quote=False))
    one_line = f"{indent}/** {text} */"
    if len(one_line) <= WIDTH:
        return one_line + "\n"
    margin = f"{indent} * "
    lines = textwrap.wrap(text, WIDTH - len(margin), break_on_hyphens=False)
    return f"{indent}/**\n" + "".join(f"{margin}{line}\n" for line in lines) + f"{indent} */\n"
