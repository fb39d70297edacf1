"""Runs one benchmark program and reads its result lines."""

import itertools
import shlex
import subprocess
import tempfile
from dataclasses import dataclass

from .programs import Command, proton_c

MAX_UNCONFIRMED = 1000
MAX_UNCONFIRMED_BYTES = 16 << 20
TIMEOUT_SECONDS = 300

_queue_numbers = itertools.count()


class RunError(Exception):
    """A benchmark program failed, or broke the contract."""


@dataclass(frozen=True)
class Sample:
    """The cost of one item."""

    cpu_ns: float
    wall_ns: float


Samples = dict[str, Sample]
"""One sample for each measured part, such as `send`."""


@dataclass(frozen=True)
class Load:
    count: int
    warmup: int
    size: int = 100

    def arguments(self, queue: str) -> list[str]:
        window = max(1, min(MAX_UNCONFIRMED, MAX_UNCONFIRMED_BYTES // self.size))
        return [queue, *map(str, (self.count, self.size, window, self.warmup))]


def run(command: Command, parts: list[str], items: int) -> Samples:
    """Runs a program, which must report `items` for each of `parts`."""
    shown = shlex.join(word if len(word) < 200 else "..." for word in command)
    with tempfile.TemporaryDirectory(prefix="ferrymq-bench-") as folder:
        try:
            result = subprocess.run(
                command,
                cwd=folder,
                stdout=subprocess.PIPE,
                text=True,
                timeout=TIMEOUT_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise RunError(f"no end after {TIMEOUT_SECONDS} s: {shown}") from None
    if result.returncode != 0:
        raise RunError(f"exit status {result.returncode}: {shown}")
    lines = [line.split() for line in result.stdout.splitlines()]
    if [line[:-2] for line in lines] != [[part, str(items)] for part in parts]:
        raise RunError(f"unexpected output {result.stdout!r}: {shown}")
    return {part: Sample(int(cpu) / items, int(wall) / items) for part, _, cpu, wall in lines}


def through_server(program: Command, url: str, load: Load) -> Samples:
    """Fills a new queue in one process, and empties it in another."""
    queue = f"bench{next(_queue_numbers)}"
    arguments = [url, *load.arguments(queue)]
    samples = run([*program, "send", *arguments], ["send"], load.count)
    samples |= run([*program, "receive", *arguments], ["receive"], load.count)
    try:
        run([*proton_c(), "empty", *arguments], [], 0)
    except RunError as error:
        raise RunError(f"the receiver left messages on the queue; {error}") from None
    return samples


def in_process(program: Command, on_disk: bool, load: Load) -> Samples:
    """Fills and empties a queue of a bus that lives inside the program."""
    with tempfile.TemporaryDirectory(prefix="ferrymq-bench-") as folder:
        url = f"file://{folder}/store" if on_disk else "mem://"
        command = [*program, "both", url, *load.arguments("bench")]
        return run(command, ["send", "receive"], load.count)
