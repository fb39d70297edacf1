"""Runs one benchmark program and reads its result lines."""

import shlex
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import quantiles

from .programs import Command, proton_c

MAX_UNCONFIRMED = 1000
MAX_UNCONFIRMED_BYTES = 16 << 20
TIMEOUT_SECONDS = 300


class RunError(Exception):
    """A benchmark program failed, or broke the contract."""


@dataclass(frozen=True)
class Sample:
    """The cost of one item."""

    cpu_ns: float = 0
    wall_ns: float = 0
    size: int = 0


Samples = dict[str, Sample]
"""One sample for each measured part, such as `send`."""

Ask = Callable[..., str]
"""Gives a running program a line of words, and returns its answer."""


@dataclass(frozen=True)
class Endpoint:
    """A server, and a queue there that is empty between rounds."""

    url: str
    queue: str = "bench"
    prefix: str = ""
    """What clients other than ferrymq must put before a queue's name."""

    def address(self, is_peer: bool) -> str:
        return self.prefix * is_peer + self.queue


@dataclass(frozen=True)
class Load:
    count: int
    warmup: int
    size: int = 100
    most_unconfirmed: int = MAX_UNCONFIRMED

    @property
    def window(self) -> int:
        return max(1, min(self.most_unconfirmed, MAX_UNCONFIRMED_BYTES // self.size))

    def arguments(self, queue: str) -> list[str]:
        return [queue, *map(str, (self.count, self.size, self.window, self.warmup))]


def _shown(command: Command) -> str:
    return shlex.join(word if len(word) < 200 else "..." for word in command)


@contextmanager
def resident(command: Command) -> Iterator[Ask]:
    """Keeps a program running. Asked nothing, it answers with all of its output."""

    def ask(*words: object) -> str:
        assert process.stdin is not None and process.stdout is not None
        timer = threading.Timer(TIMEOUT_SECONDS, process.kill)
        timer.start()
        try:
            if not words:
                return process.communicate()[0]
            print(*words, file=process.stdin, flush=True)
            return process.stdout.readline()
        finally:
            timer.cancel()

    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryDirectory(prefix="ferrymq-bench-") as folder,
        subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, encoding="utf-8") as process,
    ):
        try:
            yield ask
            if process.returncode is None:
                ask()
        except RunError as error:
            raise RunError(f"{error}: {_shown(command)}") from None
        finally:
            process.kill()
    if process.returncode != 0:
        raise RunError(f"exit status {process.returncode}: {_shown(command)}")


def output_of(command: Command) -> str:
    with resident(command) as ask:
        return ask()


def parse(output: str, parts: list[str], items: int) -> Samples:
    """Reads result lines, which must report `items` for each of `parts`."""
    lines = [line.split() for line in output.splitlines()]
    if [line[:-2] for line in lines] != [[part, str(items)] for part in parts]:
        raise RunError(f"expected {items} items of {parts}, but got {output!r}")
    return {part: Sample(int(cpu) / items, int(wall) / items) for part, _, cpu, wall in lines}


def percentiles(output: str, count: int) -> Samples:
    """Reads the time of each of `count` trips."""
    times = [int(word) for word in output.split()]
    if len(times) != count:
        raise RunError(f"expected the times of {count} trips, but got {len(times)}")
    cuts = quantiles(times, n=100, method="inclusive")
    return {"median": Sample(wall_ns=cuts[49]), "p99": Sample(wall_ns=cuts[98])}


def run(command: Command, parts: list[str], items: int) -> Samples:
    return parse(output_of(command), parts, items)


def require_empty(endpoint: Endpoint, load: Load) -> None:
    try:
        output_of([*proton_c(), "empty", endpoint.url, *load.arguments(endpoint.address(True))])
    except RunError as error:
        raise RunError(f"the receiver left messages on the queue; {error}") from None


def through_server(program: Command, endpoint: Endpoint, load: Load, is_peer: bool) -> Samples:
    """Fills the queue in one process, and empties it in another."""
    arguments = [endpoint.url, *load.arguments(endpoint.address(is_peer))]
    samples = run([*program, "send", *arguments], ["send"], load.count)
    samples |= run([*program, "receive", *arguments], ["receive"], load.count)
    require_empty(endpoint, load)
    return samples


def echo(program: Command, endpoint: Endpoint, load: Load, is_peer: bool) -> Samples:
    arguments = [endpoint.url, *load.arguments(endpoint.address(is_peer))]
    return percentiles(output_of([*program, "echo", *arguments]), load.count)
