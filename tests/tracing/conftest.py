import os
import subprocess
import uuid
from pathlib import Path

import pytest

PROGRAM = Path(__file__).parents[2] / "build/bin/ferrymq"


@pytest.fixture(scope="session")
def url():
    if broker := os.environ.get("FERRYMQ_TEST_URL"):
        yield broker
        return
    command = [PROGRAM, "serve", "--memory", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().split()[-1]
        server.terminate()


@pytest.fixture
def queues():
    return [f"traced-{uuid.uuid4().hex}" for _ in range(2)]


@pytest.fixture
def run():
    """Runs a program, and gives the lines that it printed."""

    def run(*command):
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=300, check=True)
        return done.stdout.splitlines()

    return run
