"""Bounds what a message costs all of a process's threads. `make test-costs` runs it."""

import os
import re
import subprocess

import pytest

PIPELINED = ["send_fields", "send_record", "receive_fields", "receive_record"]


def costs(url, log):
    """Allocations and system calls per message, for each phase of probe.c."""
    command = ["strace", "-f", "-qq", "-o", log, os.environ["FERRYMQ_COSTS_PROBE"], url]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=120)
    found, calls = {}, 0
    for line in log.read_text().splitlines():
        if 'write(1, "begin' in line:
            calls = 0
        elif end := re.search(r'write\(1, "(\w+) (\d+) (\d+)', line):
            found[end[1]] = int(end[3]) / int(end[2]), calls / int(end[2])
        elif " resumed>" not in line:
            calls += 1
    return found


@pytest.mark.parametrize(
    ("url", "pipelined", "round_trip"),
    [
        (os.environ["FERRYMQ_TEST_URL"], (0.05, 0.25), (0.2, 8)),
        # The bus is counted too, and it keeps a copy of each message.
        ("mem://", (1.5, 0.25), (1.5, 1)),
    ],
    ids=["socket", "in_process"],
)
def test_a_message_costs_few_allocations_and_system_calls(tmp_path, url, pipelined, round_trip):
    found = costs(url, tmp_path / "calls")
    limits = dict.fromkeys(PIPELINED, pipelined) | {"round_trip": round_trip}
    for phase, (most_allocations, most_calls) in limits.items():
        allocations, calls = found[phase]
        assert allocations <= most_allocations and calls <= most_calls, (phase, found)
