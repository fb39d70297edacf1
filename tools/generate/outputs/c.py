"""The `FERRY_FIELD_*` constants, as Rust for cbindgen, which cannot expand the table's macro."""

import textwrap

from tables import NOTICE, Field, Tables


def generate(tables: Tables) -> dict[str, str]:
    lines = [
        f"//! The numbers of the fields. {NOTICE}",
        "#![allow(dead_code)]",
        "",
        "/// A field of a message: one of the `FERRY_FIELD_*` constants.",
        "pub type ferry_field = u32;",
        "",
    ]
    for field in tables.fields:
        lines += [f"/// {line}" for line in textwrap.wrap(comment(field), 96)]
        lines.append(f"pub const FERRY_FIELD_{field.name.upper()}: ferry_field = {field.number};")
    return {"src/ffi/message/constants.rs": "\n".join(lines) + "\n"}


def comment(field: Field) -> str:
    access = "" if field.writable else " Read-only."
    return f"{field.type[0].upper()}{field.type[1:]}. {field.description}{access}"
