"""Lines through `ferrymq send` and `ferrymq receive`, timed as whole processes."""

import json
import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from broker import BUILD

from .measure import TIMEOUT_SECONDS, RunError, Sample, Samples
from .programs import Command
from .servers import serve_in_memory
from .sides import Comparison, Round, Side

COUNT = 500_000
SIZE = 100
LINES_PER_SECOND = 200_000


def _command() -> Command:
    return [str(BUILD / "bin" / "ferrymq")]


def _children_cpu_ns() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e9


def _timed(arguments: Command, source: Path, target: Path) -> Sample:
    with source.open("rb") as stdin, target.open("wb") as stdout:
        cpu, wall = _children_cpu_ns(), time.perf_counter_ns()
        try:
            subprocess.run(
                arguments, stdin=stdin, stdout=stdout, timeout=TIMEOUT_SECONDS, check=True
            )
        except subprocess.SubprocessError as error:
            raise RunError(str(error)) from None
        return Sample((_children_cpu_ns() - cpu) / COUNT, (time.perf_counter_ns() - wall) / COUNT)


def _start(program: Command, stack: ExitStack, as_json: bool) -> Round:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ferrymq-bench-")))
    sent, received = folder / "sent", folder / "received"
    bodies = [f"{number:0{SIZE}}" for number in range(COUNT)]
    with sent.open("w") as file:
        for number, body in enumerate(bodies):
            message = {"type": "line", "properties": {"n": number}, "body": body}
            print(json.dumps(message) if as_json else body, file=file)
    operands = [serve_in_memory().url, "lines", *(["--json"] if as_json else [])]

    def one_round() -> Samples:
        receive = [*program, "receive", *operands, "--count", str(COUNT)]
        samples = {
            "send": _timed([*program, "send", *operands], sent, received),
            "receive": _timed(receive, sent, received),
        }
        lines = received.read_text().splitlines()
        if ([json.loads(line)["body"] for line in lines] if as_json else lines) != bodies:
            raise RunError("ferrymq receive did not write what was sent")
        return samples

    return one_round


def lines() -> Iterator[Comparison]:
    for variant, as_json in {"text": False, "JSON": True}.items():
        side = Side(_command, partial(_start, as_json=as_json))
        yield Comparison("rust", variant, "ns", side, target=1e9 / LINES_PER_SECOND)
