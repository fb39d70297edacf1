"""The Python wrapper's ctypes declarations and errors, from the C header."""

import re
import textwrap

from tables import NOTICE, ROOT, Tables

PACKAGE = "bindings/python/src/ferrymq"

SCALARS = {
    "void": "None",
    "bool": "c.c_bool",
    "char": "c.c_char",
    "int": "c.c_int",
    "double": "c.c_double",
    "size_t": "c.c_size_t",
    "int32_t": "c.c_int32",
    "int64_t": "c.c_int64",
    "uint8_t": "c.c_uint8",
    "uint32_t": "c.c_uint32",
    "uint64_t": "c.c_uint64",
}

BUILTIN_BASES = {
    "TIMEOUT": "builtins.TimeoutError",
    "CONNECTION": "builtins.ConnectionError",
    "INVALID_ARGUMENT": "builtins.ValueError",
    "CONVERSION": "builtins.ValueError",
    "MALFORMED": "builtins.ValueError",
}

# Statuses that the wrapper acts on, so that no application sees them.
NOT_ERRORS = ("OK", "TOO_SMALL", "EMPTY")

# Calls that never wait keep the interpreter lock, since giving it up costs more than they do.
NEVER_WAITS = re.compile(
    r"ferry_(message|buffer|options|selector|python|is|dispose_later|close_start|watch|unwatch)"
    r"|ferry_dispatcher_choose"
)


def generate(_: Tables) -> dict[str, str]:
    header = (ROOT / "include/ferrymq.h").read_text(encoding="utf-8")
    return {f"{PACKAGE}/_abi.py": declarations(header), f"{PACKAGE}/_errors.py": errors(header)}


def docstring(text: str, indent: int) -> str:
    margin = " " * indent
    lines = textwrap.wrap(f'"""{text}"""', 96, initial_indent=margin, subsequent_indent=margin)
    return "\n".join(lines)


def declarations(header: str) -> str:
    code = re.sub(r"/\*.*?\*/", "", header, flags=re.DOTALL)
    types = SCALARS | dict.fromkeys(re.findall(r"typedef enum (\w+)", code), "c.c_int")
    for known, alias in re.findall(r"typedef (\w+) (\w+);", code):
        types[alias] = types[known]
    types |= dict.fromkeys(re.findall(r"\(\*(\w+)\)\(", code), "c.c_void_p")

    def member(declaration: str) -> tuple[str, str]:
        """The name and the ctypes type of a parameter, member or function."""
        base, name, *size = re.findall(r"\b(?!const\b|struct\b|enum\b)\w+", declaration)
        kind, stars = types[base], declaration.count("*")
        if stars and base in ("void", "char"):
            kind, stars = "c.c_void_p" if base == "void" else "c.c_char_p", stars - 1
        kind = f"c.POINTER({kind})" if stars else kind
        return name, " * ".join([kind, *size])

    lines = [f'"""The C ABI. {NOTICE}"""', "", "import ctypes as c", ""]
    lines += ["from ._library import declare", ""]
    constants = re.findall(r"(FERRY_\w+)(?: =)? (\d+)\b", code)
    lines += [f"{name} = {number}" for name, number in constants if "_FIELD_" not in name]
    for name, members in re.findall(r"typedef struct (\w+) \{(.*?);\s*\}", code, re.DOTALL):
        types[name] = name
        lines += ["", "", f"class {name}(c.Structure):", "    _fields_ = ("]
        lines += ['        ("{}", {}),'.format(*member(each)) for each in members.split(";")]
        lines.append("    )")
    lines += ["", ""]
    for head, parameters in re.findall(
        r"^(\w[\w ]* ferry_\w+)\((.*?)\);", code, re.DOTALL | re.MULTILINE
    ):
        name, result = member(head)
        arguments = [member(each)[1] for each in parameters.split(",") if each != "void"]
        waits = f"may_wait={not NEVER_WAITS.match(name)}"
        lines.append(f"{name} = declare(")
        lines += [f"    {item}," for item in (f'"{name}"', result, *arguments, waits)]
        lines.append(")")
    return "\n".join(lines) + "\n"


def errors(header: str) -> str:
    statuses = header[header.index("enum ferry_status {") : header.index("} ferry_status;")]
    lines = [f'"""One exception for each status. {NOTICE}"""', "", "import builtins", "", ""]
    lines += ["class Error(Exception):", '    """What every error of ferrymq derives from."""']
    names = {}
    for doc, status, number in re.findall(
        r"/\*\*(.*?)\*/\s*FERRY_(\w+) = (\d+)", statuses, re.DOTALL
    ):
        if status not in NOT_ERRORS:
            name = names[number] = f"{status.title().replace('_', '')}Error"
            bases = ", ".join(filter(None, ["Error", BUILTIN_BASES.get(status)]))
            words = " ".join(word for word in doc.split() if word != "*")
            lines += ["", "", f"class {name}({bases}):", docstring(words, 4)]
    lines += ["", "", "BY_STATUS: dict[int, type[Error]] = {"]
    lines += [f"    {number}: {name}," for number, name in names.items()]
    lines += ["}", "", "__all__ = ["]
    lines += [f'    "{name}",' for name in sorted(["Error", *names.values()])]
    return "\n".join([*lines, "]", ""])
