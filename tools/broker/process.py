"""The life of a broker process."""

import queue
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from .install import HERE, SetupError

READY = "listening on "
START_SECONDS = 120


@contextmanager
def running(name: str, command: Sequence[str]) -> Iterator[str]:
    """Runs `command` in a temporary folder, and yields the URL of its `listening on` line."""
    if shutil.which(command[0]) is None:
        raise SetupError(f"{name} needs {command[0]}, which was not found")
    folder = tempfile.mkdtemp(prefix="ferrymq-broker-")
    keeper = subprocess.Popen(
        [sys.executable, "-I", HERE / "keeper.py", folder, *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        # Ctrl-C must not stop the broker under a command that is still closing its connections.
        start_new_session=True,
    )
    assert keeper.stdin is not None
    urls: queue.SimpleQueue[str | None] = queue.SimpleQueue()
    threading.Thread(target=_read_output, args=(keeper.stdout, urls), daemon=True).start()
    try:
        try:
            url = urls.get(timeout=START_SECONDS)
        except queue.Empty:
            raise SetupError(f"{name} did not listen within {START_SECONDS} s") from None
        if url is None:
            raise SetupError(f"{name} exited before it listened")
        yield url
    finally:
        keeper.stdin.close()
        keeper.wait()


def _read_output(lines: Iterable[str], urls: queue.SimpleQueue[str | None]) -> None:
    for line in lines:
        if line.startswith(READY):
            urls.put(line.removeprefix(READY).strip())
        else:
            sys.stderr.write(line)
    urls.put(None)
