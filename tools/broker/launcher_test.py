"""Run with `python3 -m pytest tools/broker`. Starts Artemis."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from . import SetupError
from .process import running

LAUNCHER = [sys.executable, str(Path(__file__).parent), "artemis"]


def answers(url: str) -> bool:
    address = urlsplit(url)
    with socket.socket() as probe:
        return probe.connect_ex((address.hostname, address.port)) == 0


def test_command_gets_the_url_and_gives_the_status(tmp_path: Path) -> None:
    result = subprocess.run(
        [*LAUNCHER, "--", "sh", "-c", "echo $FERRYMQ_TEST_URL; exit 7"],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    assert result.returncode == 7
    assert result.stdout.startswith("amqp://127.0.0.1:")
    assert not answers(result.stdout.strip())
    assert not list(tmp_path.glob("ferrymq-broker-*"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_broker_ends_with_the_launcher(tmp_path: Path, number: int) -> None:
    with subprocess.Popen(
        [*LAUNCHER, "--persistent"],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        text=True,
    ) as launcher:
        assert launcher.stdout is not None
        try:
            url = launcher.stdout.readline().removeprefix("listening on ").strip()
            assert answers(url)
            (folder,) = tmp_path.glob("ferrymq-broker-*")
            assert (folder / "data" / "journal").is_dir()
        finally:
            launcher.send_signal(number)
    deadline = time.monotonic() + 60
    while folder.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not folder.exists()
    assert not answers(url)


@pytest.mark.parametrize(
    ("program", "cause"),
    [("false", "exited before it listened"), ("no-such-program", "was not found")],
)
def test_broker_that_cannot_start_is_named(program: str, cause: str) -> None:
    with pytest.raises(SetupError, match=f"Mock .*{cause}"), running("Mock", [program]):
        pass
