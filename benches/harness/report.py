"""Turns samples into table rows and JSON lines."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from statistics import median

from .measure import Sample

UNITS: dict[str, Callable[[Sample], float]] = {
    "cpu_us": lambda sample: sample.cpu_ns / 1000,
    "per_second": lambda sample: 1e9 / sample.wall_ns,
    "ns": lambda sample: sample.wall_ns,
}

_LAYOUT = "{:9}{:10}{:11}{:8}{:>11}{:>11} {:11}{:>7}{:>8}{:>11}{:>11}  {}"
HEADING = _LAYOUT.format(
    *["case", "interface", "direction", "variant", "ferrymq", "peer", "unit"],
    *["ratio", "target", "ferrymq/s", "peer/s", "peer"],
)


def middle(samples: list[Sample], unit: str) -> float | None:
    return median(map(UNITS[unit], samples)) if samples else None


def ratio(ferrymq: float | None, peer: float | None, unit: str) -> float | None:
    """Above 1, ferrymq is better."""
    if not ferrymq or not peer:
        return None
    return ferrymq / peer if unit == "per_second" else peer / ferrymq


def _figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 else f"{value:.2f}"


@dataclass(frozen=True)
class Row:
    case: str
    interface: str
    direction: str
    peer: str | None
    ferrymq: float | None
    peer_value: float | None
    unit: str
    ratio: float | None
    variant: str
    target: float | None
    ferrymq_per_second: float | None
    peer_per_second: float | None

    def json(self) -> str:
        return json.dumps(asdict(self))

    def text(self) -> str:
        missed = self.ratio is not None and self.ratio < (self.target or 0)
        return _LAYOUT.format(
            *[self.case, self.interface, self.direction, self.variant],
            *[_figure(self.ferrymq), _figure(self.peer_value), self.unit],
            *map(_figure, [self.ratio, self.target]),
            *map(_figure, [self.ferrymq_per_second, self.peer_per_second]),
            (self.peer or "") + ("  (below target)" if missed else ""),
        ).rstrip()
