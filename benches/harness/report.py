"""Turns samples into table rows and JSON lines."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from statistics import median

from .measure import Sample

UNITS: dict[str, Callable[[Sample], float]] = {
    "cpu_us": lambda sample: sample.cpu_ns / 1000,
    "per_second": lambda sample: 1e9 / sample.wall_ns,
    "us": lambda sample: sample.wall_ns / 1000,
    "ns": lambda sample: sample.wall_ns,
    "MiB": lambda sample: sample.size / (1 << 20),
}

_LAYOUT = "{:9}{:11}{:15}{:23}{:>11}{:>11} {:11}{:>7}{:>8}{:>11}{:>11}  {}"
HEADING = _LAYOUT.format(
    *["case", "interface", "direction", "variant", "ferrymq", "peer", "unit"],
    *["ratio", "target", "ferrymq/s", "peer/s", "peer"],
)


def middle(samples: list[Sample], unit: str) -> float | None:
    return median(map(UNITS[unit], samples)) if samples else None


def rate(samples: list[Sample], unit: str) -> float | None:
    """Items per second, for the units beside which that means something."""
    return middle(samples, "per_second") if unit in ("cpu_us", "per_second") else None


def ratio(ferrymq: float | None, peer: float | None, unit: str) -> float | None:
    """Above 1, ferrymq is better."""
    if not ferrymq or not peer:
        return None
    return ferrymq / peer if unit == "per_second" else peer / ferrymq


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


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

    def is_missed(self) -> bool:
        if self.target is None:
            return False
        if self.peer is None:
            return self.ferrymq is not None and self.ferrymq > self.target
        return self.ratio is not None and self.ratio < self.target

    def text(self) -> str:
        return _LAYOUT.format(
            *[self.case, self.interface, self.direction, self.variant],
            *[figure(self.ferrymq), figure(self.peer_value), self.unit],
            *map(figure, [self.ratio, self.target]),
            *map(figure, [self.ferrymq_per_second, self.peer_per_second]),
            (self.peer or "") + ("  (missed)" if self.is_missed() else ""),
        ).rstrip()
