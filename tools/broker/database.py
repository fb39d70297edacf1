"""How PostgreSQL is started, for the tests of flows."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .install import HERE, SetupError
from .process import running


@contextmanager
def postgres() -> Iterator[str]:
    """Debian's PostgreSQL. FERRYMQ_POSTGRES_PID is set to the process of `postgres_node.py`."""
    server = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), default=None)
    if server is None:
        raise SetupError("PostgreSQL was not found; install the package postgresql")
    node = [sys.executable, "-I", str(HERE / "postgres_node.py"), str(server.parent)]
    with running("PostgreSQL", node) as ready:
        url, os.environ["FERRYMQ_POSTGRES_PID"] = ready.split()
        yield url
