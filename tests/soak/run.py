"""Runs the soak: `run.py BUILD MINUTES`.

Each program takes a URL, and does one round of work for each line that it reads. The line is the
first of the round's BATCH message numbers, or 0 to send nothing. It answers with any of:

    sent N      the broker has confirmed message N
    got N       N has come through a queue, a transaction and a durable subscription
    failed WHY  a call has failed
    done        the round is over
"""

from __future__ import annotations

import contextlib
import itertools
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

BATCH = 20
ROUND_SECONDS = 0.2
# How long after a restart a call may fail, and how long a program may be silent.
RECOVERY_SECONDS = 15
PATIENCE_SECONDS = 120
# The part of a process's life that is not judged.
WARM_UP = 0.25
# The growth of each figure that counts as noise.
SLACK = {"MiB": 2.0, "malloc MiB": 0.5, "threads": 2.0, "descriptors": 2.0, "store MiB": 8.0}
# For its first quarter of an hour the server is filling its memory of resends and its store's cache.
SERVER_SLACK = SLACK | {"malloc MiB": 2.0}


class Watched:
    """A process, and samples of what it holds."""

    def __init__(self, name: str, *command: str | Path) -> None:
        self.name, self.began = name, time.monotonic()
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin, self.process.stdout
        self.samples: dict[str, list[float]] = {}
        self.cpu_seconds = self.seconds = 0.0

    def sample(self, store: Path | None = None) -> None:
        if self.process.poll() is not None:
            raise SystemExit(f"{self.name} has ended with status {self.process.returncode}")
        folder = Path(f"/proc/{self.process.pid}")
        # The numbers of proc_pid_stat(5), which start at 3 after the name.
        stat = dict(enumerate((folder / "stat").read_text().rpartition(")")[2].split(), 3))
        self.cpu_seconds = (int(stat[14]) + int(stat[15])) / os.sysconf("SC_CLK_TCK")
        self.seconds = time.monotonic() - self.began
        heap = Path(os.environ["SOAK_HEAP_FOLDER"], str(self.process.pid))
        heap.touch()
        # Pages of files are left out, since the system takes them back when it likes.
        _, resident, of_files, *_ = map(int, (folder / "statm").read_text().split())
        figures = {
            "MiB": (resident - of_files) * os.sysconf("SC_PAGE_SIZE") / 2**20,
            "malloc MiB": int.from_bytes(heap.read_bytes(), sys.byteorder) / 2**20,
            "threads": int(stat[20]),
            "descriptors": len(os.listdir(folder / "fd")),
        }
        if store:
            figures["store MiB"] = sum(file.stat().st_size for file in store.iterdir()) / 2**20
        for figure, value in figures.items():
            self.samples.setdefault(figure, []).append(value)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Trend(NamedTuple):
    """The median of each third of the samples after the warm-up."""

    first: float
    middle: float
    last: float

    @staticmethod
    def of(samples: list[float]) -> Trend:
        warm = samples[int(WARM_UP * len(samples)) :]
        cuts = itertools.pairwise(len(warm) * part // 3 for part in range(4))
        return Trend(*(statistics.median(warm[start:end]) for start, end in cuts))

    def keeps_growing(self, slack: float) -> bool:
        return self.first < self.middle < self.last and self.last - self.first > slack

    def __str__(self) -> str:
        return " ".join(f"{round(median, 1):g}" for median in self)


class Server:
    """`ferrymq serve` on disk, at one address through all its lives."""

    def __init__(self, command: Path, store: Path) -> None:
        self.command, self.store, self.url = command, store, "amqp://127.0.0.1:0"
        self.lives: list[Watched] = []
        self.disturbed_until = 0.0
        self._start()

    def _start(self) -> None:
        serve = "serve", "--listen", self.url.removeprefix("amqp://"), "--data", self.store
        self.lives.append(life := Watched(f"server {len(self.lives) + 1}", self.command, *serve))
        if not (greeting := life.output.readline()):
            raise SystemExit("the server did not start")
        self.url = greeting.split()[-1]

    def restart(self) -> None:
        self.disturbed_until = float("inf")
        process, is_orderly = self.lives[-1].process, len(self.lives) % 2
        process.send_signal(signal.SIGTERM if is_orderly else signal.SIGKILL)
        if process.wait(PATIENCE_SECONDS) and is_orderly:
            raise SystemExit(f"the server stopped with status {process.returncode}")
        self._start()
        self.disturbed_until = time.monotonic() + RECOVERY_SECONDS


class Program(Watched):
    """One language's program, and the account of its messages."""

    def __init__(self, name: str, server: Server, *command: str | Path) -> None:
        super().__init__(name, *command, server.url)
        self.server = server
        self.confirmed = 0
        self.waiting: set[int] = set()
        self.failures_in_restarts = self.most_waiting = 0
        self.faults: list[str] = []
        self.last_round = time.monotonic()
        self.is_ending = False
        self.driver = threading.Thread(target=self._drive, daemon=True)
        self.driver.start()

    def _round(self, first: int) -> None:
        self.last_round = began = time.monotonic()
        print(first, file=self.input)
        for line in self.output:
            match line.split(maxsplit=1):
                case ["done"]:
                    break
                case ["sent", number]:
                    self.confirmed += 1
                    self.waiting.add(int(number))
                case ["got", number]:
                    self.waiting.discard(int(number))
                case ["failed", _] if began < self.server.disturbed_until:
                    self.failures_in_restarts += 1
                case _:
                    self.faults.append(line.strip())
        self.most_waiting = max(self.most_waiting, len(self.waiting))
        time.sleep(max(0, began + ROUND_SECONDS - time.monotonic()))

    def _drive(self) -> None:
        for first in itertools.takewhile(lambda _: not self.is_ending, itertools.count(1, BATCH)):
            self._round(first)
        end = time.monotonic() + 2 * RECOVERY_SECONDS
        while self.waiting and time.monotonic() < end:
            self._round(0)
        self.input.close()

    def finish(self) -> None:
        self.driver.join(PATIENCE_SECONDS)
        if status := self.process.wait(PATIENCE_SECONDS):
            self.faults.append(f"it ended with status {status}")
        if lost := sorted(self.waiting):
            self.faults.append(f"{len(lost)} confirmed messages are lost, from number {lost[0]}")
        if not self.confirmed:
            self.faults.append("no send was confirmed")


def commands(build: Path) -> dict[str, list[str | Path]]:
    soak = build / "soak"
    # A heap that is small and all resident: a leak in it runs out, and any growth is native.
    jvm = ["-Xms16m", "-Xmx16m", "-XX:+AlwaysPreTouch", "-XX:+ExitOnOutOfMemoryError"]
    jvm += ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    return {
        "C": [soak / "soak-c"],
        "Go": [soak / "soak-go"],
        "Python": [build / "venv/bin/python", soak / "soak.py"],
        "Java": ["java", *jvm, "-cp", f"{build}/java/ferrymq.jar:{soak}", "Soak"],
    }


def watch(server: Server, programs: list[Program], seconds: float) -> None:
    """Samples, with three spells of restarts and two long lives of the server between them."""
    began, chance = time.monotonic(), random.Random(0)
    while (elapsed := time.monotonic() - began) < seconds:
        time.sleep(chance.uniform(0.25, 0.75))
        if elapsed / seconds % 0.4 < 0.1 and server.lives[-1].seconds > 5:
            server.restart()
        server.lives[-1].sample(server.store)
        for program in programs:
            program.sample()
            if time.monotonic() - program.last_round > PATIENCE_SECONDS:
                raise SystemExit(f"{program.name} is stuck")


def table(processes: list[Watched]) -> Iterator[list[str]]:
    yield ["", *SLACK, "% of a core", "confirmed", "most waiting", "failed in restarts"]
    for each in processes:
        row = [str(Trend.of(each.samples[name])) if name in each.samples else "" for name in SLACK]
        row = [each.name, *row, f"{100 * each.cpu_seconds / each.seconds:.1f}"]
        if isinstance(each, Program):
            row += map(str, [each.confirmed, each.most_waiting, each.failures_in_restarts])
        yield row


def faults_of(process: Watched) -> list[str]:
    slack = SLACK if isinstance(process, Program) else SERVER_SLACK
    faults = [
        f"keeps growing in {figure}"
        for figure, samples in process.samples.items()
        if Trend.of(samples).keeps_growing(slack[figure])
    ]
    return faults + process.faults[:5] if isinstance(process, Program) else faults


def main(build: Path, seconds: float) -> int:
    if seconds < 60:
        raise SystemExit("a soak takes at least a minute")
    os.environ["LD_LIBRARY_PATH"] = str(build / "lib")
    os.environ["LD_PRELOAD"] = str(build / "soak/heap.so")
    with tempfile.TemporaryDirectory(dir=build) as folder, contextlib.ExitStack() as started:
        os.environ["SOAK_HEAP_FOLDER"] = folder
        server = Server(build / "bin/ferrymq", Path(folder, "store"))
        started.callback(lambda: server.lives[-1].kill())
        programs = []
        for name, command in commands(build).items():
            programs.append(program := Program(name, server, *command))
            started.callback(program.kill)
        watch(server, programs, seconds)
        for program in programs:
            program.is_ending = True
        for program in programs:
            program.finish()

    judged = [*programs, *(life for life in server.lives if life.seconds > seconds / 4)]
    print(f"{len(server.lives) - 1} restarts. The median of each third after the warm-up:")
    for row in table(judged):
        print("".join(f"{cell:<17}" for cell in row).rstrip())
    stored = Trend.of([size for life in server.lives for size in life.samples["store MiB"]])
    print("The store over all lives, in MiB:", stored)
    faults = [f"{each.name}: {fault}" for each in judged for fault in faults_of(each)]
    if stored.keeps_growing(SLACK["store MiB"]):
        faults.append("the store keeps growing from one life to the next")
    print("\n".join(faults) or "Nothing is lost, and nothing keeps growing.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), 60 * float(sys.argv[2])))
