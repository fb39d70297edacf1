"""Writes a run's rows into a page of the docs, as tables and a chart."""

import math
from collections import defaultdict
from collections.abc import Iterable
from html import escape
from pathlib import Path

from .report import Row, figure

MARK = "<!-- make bench-docs -->"
"""What lies between two of these is replaced."""

_MEASURES = {
    "cpu_us": "µs of CPU",
    "us": "µs",
    "ns": "ns",
    "per_second": "per second",
    "MiB": "MiB",
}


def _table(heading: list[str], lines: Iterable[list[str]]) -> str:
    rows = [heading, ["---"] * len(heading), *lines]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _target(row: Row) -> str:
    return "" if row.target is None else f"{row.target:g}{' (missed)' * row.is_missed()}"


def _beside_peers(rows: list[Row]) -> str:
    heading = ["interface", "variant", "part", "ferrymq", "peer", "ratio", "target", "peer's name"]
    has_rates = rows[0].unit == "cpu_us"

    def line(row: Row) -> list[str]:
        figures = map(figure, [row.ferrymq, row.peer_value, row.ratio])
        cells = [row.interface, row.variant, row.direction, *figures, _target(row), row.peer or ""]
        return cells + [figure(row.ferrymq_per_second), figure(row.peer_per_second)] * has_rates

    return _table(heading + ["ferrymq/s", "peer/s"] * has_rates, map(line, rows))


def _alone(rows: list[Row]) -> str:
    """A column for each interface."""
    interfaces = list(dict.fromkeys(row.interface for row in rows))
    has_limits = any(row.target for row in rows)
    lines: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for row in rows:
        cells = lines[row.direction, row.variant]
        cells |= {row.interface: figure(row.ferrymq), "limit": _target(row)}
    columns = interfaces + ["limit"] * has_limits
    return _table(
        ["part", "variant", *columns],
        ([*key, *(cells.get(name, "-") for name in columns)] for key, cells in lines.items()),
    )


def tables(rows: list[Row]) -> str:
    groups: dict[tuple[str, str, bool], list[Row]] = defaultdict(list)
    for row in rows:
        groups[row.case, row.unit, row.peer is not None].append(row)
    return "\n".join(
        f"### {case}: {_MEASURES[unit]}\n\n{(_beside_peers if has_peer else _alone)(group)}"
        for (case, unit, has_peer), group in groups.items()
    )


_LABELS, _BARS, _LINE, _TOP = 400, 380, 14, 44
_LEAST, _MOST = 0.5, 64


def _x(ratio: float) -> int:
    share = math.log(min(max(ratio, _LEAST), _MOST) / _LEAST, _MOST / _LEAST)
    return _LABELS + round(_BARS * share)


def chart(rows: list[Row]) -> str:
    """A bar for each ratio that has a target, on a logarithmic scale."""
    bars = [(row, row.ratio, row.target) for row in rows if row.ratio and row.target]
    width, height = _LABELS + _BARS + 40, _TOP + _LINE * len(bars) + 8
    shapes = [
        "<style>text{font:11px sans-serif;fill:#222}.met{fill:#4c86c6}.missed{fill:#e69138}</style>",
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        '<text x="8" y="16">How many times better ferrymq is than its peer.'
        " The black mark is the target, and an orange bar misses it.</text>",
    ]
    for tick in (1, 2, 5, 10, 20, 50):
        shapes += [
            f'<path d="M{_x(tick)} {_TOP - 4}V{height}" stroke="#ddd"/>',
            f'<text x="{_x(tick)}" y="{_TOP - 8}" text-anchor="middle">{tick}</text>',
        ]
    for index, (row, ratio, target) in enumerate(bars):
        y = _TOP + _LINE * index
        label = escape(f"{row.case}, {row.variant}, {row.interface}, {row.direction}: {row.peer}")
        left, right = sorted((_x(1), _x(ratio)))
        kind = "missed" if row.is_missed() else "met"
        shapes += [
            f'<text x="{_LABELS - 4}" y="{y + 10}" text-anchor="end">{label}</text>',
            f'<rect class="{kind}" x="{left}" y="{y + 1}" width="{right - left}" height="11"/>',
            f'<path d="M{_x(target)} {y}v13" stroke="#000" stroke-width="2"/>',
            f'<text x="{max(right, _x(target)) + 4}" y="{y + 10}">{figure(ratio)}</text>',
        ]
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}">'
    return "\n".join([opening, *shapes, "</svg>\n"])


def publish(rows: list[Row], page: Path) -> None:
    parts = page.read_text(encoding="utf-8").split(MARK)
    if len(parts) != 3:
        raise ValueError(f"{page} needs two lines `{MARK}`, between which the tables go")
    image = page.with_suffix(".svg")
    parts[1] = f"\n![The ratio to each peer]({image.name})\n\n{tables(rows)}\n"
    image.write_text(chart(rows), encoding="utf-8")
    page.write_text(MARK.join(parts), encoding="utf-8")
