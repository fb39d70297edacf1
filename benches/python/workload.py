"""What every Python benchmark program shares: see ../README.md."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

REGION = "eu-west"

Pass = Callable[[str, int], None]
"""Opens a link to a queue, sends or receives so many messages, and closes the link."""


def properties_of(sequence: int) -> dict[str, Any]:
    return {"region": REGION, "sequence": sequence, "urgent": sequence % 2 == 0}


@contextmanager
def measure(part: str, items: int) -> Iterator[None]:
    """Prints the result line for the block."""
    cpu, wall = time.process_time_ns(), time.perf_counter_ns()
    yield
    print(part, items, time.process_time_ns() - cpu, time.perf_counter_ns() - wall)


class Workload:
    """The parsed command line."""

    def __init__(self) -> None:
        if len(sys.argv) != 8 or sys.argv[1] not in ("send", "receive", "echo"):
            sys.exit("usage: PROGRAM send|receive|echo URL QUEUE COUNT SIZE WINDOW WARMUP")
        self.direction, self.url, self.queue = sys.argv[1:4]
        self.count, size, self.window, self.warmup = map(int, sys.argv[4:])
        self.body = (bytes(range(251)) * (size // 251 + 1))[:size]

    def run(self, send: Pass, receive: Pass) -> None:
        """Warms up, then measures and reports the pass that the command line asked for."""
        one_pass = send if self.direction == "send" else receive
        one_pass(f"{self.queue}-warmup", self.warmup)
        with measure(self.direction, self.count):
            one_pass(self.queue, self.count)

    def trips(self) -> Iterator[int]:
        """Yields the number of each message to echo, and at the end prints how long each took."""
        times = []
        for sequence in range(self.warmup + self.count):
            start = time.perf_counter_ns()
            yield sequence
            times.append(time.perf_counter_ns() - start)
        print(*times[self.warmup :])

    def verify(self, sequence: int, message: Any) -> None:
        """Checks an echoed message. The pipelined passes do this in line, to save the call."""
        got = message.id is not None, dict(message.properties), message.body
        if got != (True, properties_of(sequence), self.body):
            sys.exit(f"message {sequence} has changed")
