"""Run with `python3 -m pytest benches`. The programs here are mocks."""

import json
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from .cases import CASES
from .cli import main
from .measure import Load, RunError, Sample, percentiles, resident, run
from .pages import MARK, publish
from .report import Row
from .sides import Comparison, Side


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


def test_percentiles_need_every_trip() -> None:
    times = " ".join(map(str, range(100, -1, -1)))
    assert percentiles(times, 101) == {"median": Sample(0, 50), "p99": Sample(0, 99)}
    with pytest.raises(RunError):
        percentiles(times, 102)


def test_a_resident_program_answers_each_line_and_must_end_well() -> None:
    with pytest.raises(RunError, match="status 3"), resident(["sh", "-c", "cat; exit 3"]) as ask:
        assert [ask("a", 1), ask("b")] == ["a 1\n", "b\n"]


def test_publishing_replaces_the_tables_and_marks_what_is_missed(tmp_path: Path) -> None:
    rows = [
        Row("small", "c", "send", "A & B", 1.0, 1.5, "cpu_us", 1.5, "100 B", 2, None, None),
        Row("small", "go", "send", "A & B", 1.0, 9.0, "cpu_us", 9.0, "100 B", 8, None, None),
        Row("memory", "c", "idle", None, 5.0, None, "MiB", None, "added", 4, None, None),
        Row("scaling", "go", "clone", None, 70.0, None, "ns", None, "100 B", None, None, None),
    ]
    page = tmp_path / "performance.md"
    page.write_text(f"before\n{MARK}\nold\n{MARK}\nafter\n")
    publish(rows, page)
    text = page.read_text()
    assert text.startswith("before\n") and text.endswith("after\n") and "old" not in text
    assert text.count("(missed)") == 2 and "| clone | 100 B | 70.0 |" in text
    chart = ElementTree.parse(page.with_suffix(".svg"))
    assert len(chart.findall("{*}rect[@class]")) == 2
