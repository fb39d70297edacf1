"""Run with `python3 -m pytest benches`. The programs here are mocks."""

import json
import sys
from pathlib import Path

import pytest

from .cases import CASES, Comparison, Side
from .cli import main
from .measure import Load, RunError, Sample, run


@pytest.mark.parametrize(
    ("unit", "ferrymq", "peer", "ratio"),
    [("cpu_us", 2, 8, 4), ("per_second", 250_000, 125_000, 2)],
)
def test_a_row_compares_medians(
    monkeypatch: pytest.MonkeyPatch,
    tmp_path: Path,
    unit: str,
    ferrymq: float,
    peer: float,
    ratio: float,
) -> None:
    def side(*samples: Sample) -> Side:
        rounds = iter(samples)
        return Side(list, lambda _program, _stack: lambda: {"send": next(rounds)})

    ours = side(Sample(90_000, 90_000), Sample(2000, 4000), Sample(1000, 1000))
    theirs = side(*[Sample(8000, 8000)] * 3)
    comparison = Comparison("c", "", unit, ours, theirs, "mock")
    monkeypatch.setitem(CASES, "mock", lambda: iter([comparison]))
    out = tmp_path / "out.jsonl"
    monkeypatch.setattr(sys, "argv", ["run", "--cases=mock", "--rounds=3", f"--out={out}"])
    assert main() == 0
    row = json.loads(out.read_text())
    assert (row["ferrymq"], row["peer_value"], row["ratio"]) == (ferrymq, peer, ratio)
    assert (row["case"], row["direction"], row["unit"]) == ("mock", "send", unit)


def test_a_result_line_is_divided_by_its_items() -> None:
    assert run(["echo", "send 10 50 70"], ["send"], 10) == {"send": Sample(5, 7)}


@pytest.mark.parametrize(
    "script",
    ["echo send 9 50 70", "echo receive 10 50 70", "true", "echo send 10 50 70; false"],
)
def test_a_short_or_failed_run_gives_no_figure(script: str) -> None:
    with pytest.raises(RunError):
        run(["sh", "-c", script], ["send"], 10)


@pytest.mark.parametrize(("size", "window"), [(100, "1000"), (64 << 10, "256"), (16 << 20, "1")])
def test_the_window_is_bounded_in_count_and_bytes(size: int, window: str) -> None:
    assert Load(5, 2, size).arguments("q") == ["q", "5", str(size), window, "2"]
