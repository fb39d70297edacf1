"""Runs the order pipeline on the broker at FERRYMQ_TEST_URL. `make demo` builds it and calls this."""

import os
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"
CLASSES = os.pathsep.join([str(BUILD / "java/ferrymq.jar"), str(BUILD / "examples")])
HOPS: dict[str, list[str | Path]] = {
    "C publishes": [BUILD / "examples/publish"],
    "Python enriches": [sys.executable, HERE / "enrich.py"],
    "Go prices": [BUILD / "examples/price"],
    "Java totals": ["java", "--enable-native-access=ALL-UNNAMED", "-cp", CLASSES, "Total"],
}
SHOWN, PUSHED = 3, 100_000
LIMIT_SECONDS = 300


def expected_cents(count: int) -> int:
    return sum(
        (1 + n % 5) * (250, 400, 320)[n % 3] * (9 if n % 100 < 10 else 10) // 10
        for n in range(1, count + 1)
    )


def run_hops(url: str, count: int) -> dict[str, list[str]]:
    """Runs all hops at once, and gives the lines that each printed. One that fails ends them all."""
    arguments = [url, f"demo-{uuid.uuid4().hex[:8]}", str(count)]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        running = {}
        for hop, command in HOPS.items():
            output = stack.enter_context(Path(folder, hop).open("w"))
            running[hop] = stack.enter_context(
                subprocess.Popen([*command, *arguments], stdout=output)
            )
            stack.callback(running[hop].kill)
        deadline = time.monotonic() + LIMIT_SECONDS
        while running:
            time.sleep(0.005)
            for hop, process in list(running.items()):
                if process.poll() == 0:
                    del running[hop]
                elif process.returncode is not None:
                    sys.exit(f"demo: '{hop}' failed with status {process.returncode}")
            if time.monotonic() > deadline:
                sys.exit(f"demo: not done in {LIMIT_SECONDS} s: {', '.join(running)}")
        return {hop: Path(folder, hop).read_text().splitlines() for hop in HOPS}


def check_total(count: int, printed: dict[str, list[str]]) -> str:
    expected = f"total: {count} orders, {expected_cents(count)} cents"
    if (last := printed["Java totals"][-1:]) != [expected]:
        sys.exit(f"demo: expected '{expected}', but got {last}")
    return expected


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _frame: sys.exit(128 + received))
    url = os.environ["FERRYMQ_TEST_URL"]
    if url.lower().startswith(("mem:", "file:")):
        sys.exit("demo: that bus lives in one process, and the demo has four; use amqp://")

    printed = run_hops(url, SHOWN)
    for hop, lines in printed.items():
        print(hop, *lines, sep="\n  ")
    check_total(SHOWN, printed)

    print(f"\nPushing {PUSHED:,} orders through all four", flush=True)
    start = time.monotonic()
    printed = run_hops(url, PUSHED)
    seconds = time.monotonic() - start
    print(f"  {check_total(PUSHED, printed)}, as expected")
    print(f"  {PUSHED / seconds:,.0f} orders a second ({seconds:.1f} s, start-up included)")


if __name__ == "__main__":
    main()
