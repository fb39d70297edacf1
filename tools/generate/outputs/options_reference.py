"""The reference page for options."""

from typing import Any

from tables import NOTICE, Tables

INTRODUCTION = """# Options

An option has one spelling everywhere: in a URL's query (`amqp://host?prefetch=10`), in a
`name=value,name=value` string, and as a keyword or setter in each language. An unknown name is an
error that suggests the nearest one, and so is an option given to something that it is not for.

- A client's options are the defaults of its sessions, and a session's those of its producers and
  consumers. Options given in code beat those in the URL.
- A duration carries a unit: `250ms`, `30s`, `5m`, `2h`, `1d`. A size is in bytes, or ends in `KiB`,
  `MiB` or `GiB`.
- In a string, a value that holds a comma goes in double quotes, and a double quote within those is
  doubled: `selector="region IN ('eu', 'us')",prefetch=10`.
- `native.NAME=VALUE` reaches the broker as a string property of the connection or link.

| option | for | value | default | meaning |
|---|---|---|---|---|"""


def generate(tables: Tables) -> dict[str, str]:
    rows = [row(option) for option in tables.raw["options"]]
    return {"docs/options.md": "\n".join([f"<!-- {NOTICE} -->", INTRODUCTION, *rows, ""])}


def row(option: dict[str, Any]) -> str:
    value = ", ".join(f"`{choice}`" for choice in option["choices"]) or option["type"]
    default = f"`{option['default']}`" if option["default"] else ""
    cells = [f"`{option['name']}`", ", ".join(option["scopes"]), value, default, option["doc"]]
    return f"| {' | '.join(cells)} |"
