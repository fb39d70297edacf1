"""The C++ message's accessors."""

import textwrap

from tables import NOTICE, Field, Tables

DURATION = "template <class Rep, class Period>", "std::chrono::duration<Rep, Period>"
TIME = "template <class Unit>", "std::chrono::time_point<std::chrono::system_clock, Unit>"

# For each kind: the type that a getter gives, and a setter's template head and parameter.
TYPES = {
    "bool": ("bool", "", "bool"),
    "int": ("std::int64_t", "", "std::int64_t"),
    "ints": ("Stream", "", "const Stream &"),
    "time": ("Time", *TIME),
    "duration": ("Duration", *DURATION),
    "text": ("std::string", "", "std::string_view"),
    "bytes": ("Bytes", "", "const Bytes &"),
    "id": ("Value", "", "const Argument &"),
    "destination": ("std::string", "", "std::string_view"),
    "destinations": ("Stream", "", "const Stream &"),
    "any": ("Value", "", "const Argument &"),
}

HEAD = f"""\
// The fields of a message, for ferrymq.hpp. {NOTICE}
// SPDX-License-Identifier: Apache-2.0

#ifndef FERRYMQ_FIELDS_HPP
#define FERRYMQ_FIELDS_HPP

#include "values.hpp"

namespace ferrymq {{
"""

CLASS = """\
/// A getter gives nothing for a field that is not set and has no default.
template <class Message> class Fields {
    const Message &self() const { return static_cast<const Message &>(*this); }
    Message &self() { return static_cast<Message &>(*this); }

    template <class T> std::optional<T> choice(ferry_field field) const {
        auto name = self().template field<std::string>(field);
        for (int number = 0; name && !to_string(T(number)).empty(); number++) {
            if (to_string(T(number)) == *name) {
                return T(number);
            }
        }
        return std::nullopt;
    }

  public:"""


def generate(tables: Tables) -> dict[str, str]:
    shown = [field for field in tables.fields if field.place != "jms_view"]
    lines = [HEAD]
    for kind, choices in {field.kind: field.choices for field in shown if field.choices}.items():
        lines += enumeration(type_name(kind), choices)
    lines.append(CLASS)
    for field in shown:
        lines += accessors(field)
    lines[-1:] = ["};", "", "} // namespace ferrymq", "", "#endif", ""]
    return {"include/ferrymq/fields.hpp": "\n".join(lines)}


def type_name(kind: str) -> str:
    return "".join(map(str.capitalize, kind.split("_")))


def enumeration(name: str, choices: list[str]) -> list[str]:
    return [
        f"enum class {name} {{",
        *(f"    {choice}," for choice in choices),
        "};",
        "",
        f"constexpr std::string_view to_string({name} value) {{",
        "    switch (value) {",
        *(f'    case {name}::{choice}:\n        return "{choice}";' for choice in choices),
        "    }",
        "    return {};",
        "}",
        "",
    ]


def accessors(field: Field) -> list[str]:
    constant = f"FERRY_FIELD_{field.name.upper()}"
    if field.choices:
        given, head, taken = type_name(field.kind), "", type_name(field.kind)
        read, value = f"choice<{given}>({constant})", "to_string(value)"
    else:
        given, head, taken = TYPES[field.kind]
        read, value = f"self().template field<{given}>({constant})", "value"
    if field.default is None:
        given = f"std::optional<{given}>"
    else:
        read += ".value()"
    lines = [f"/// {line}" for line in textwrap.wrap(field.description, 92)]
    lines += [f"{given} {field.name}() const {{", f"    return {read};", "}"]
    if field.writable:
        parameter = f"{taken} value".replace("& ", "&")
        lines += [head] if head else []
        lines.append(f"Message &set_{field.name}({parameter}) {{")
        lines += [f"    return self().set_field({constant}, {value});", "}"]
    return [*(f"    {line}" for line in lines), ""]
