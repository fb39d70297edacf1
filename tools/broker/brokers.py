"""How each broker is installed and started."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from .install import BUILD, HERE, cached, classpath, run_tool
from .process import running


def artemis_classpath() -> str:
    """Returns the class path of the Artemis server, with the class ArtemisBroker."""
    jars = classpath("artemis-server")
    sources = [HERE / "ArtemisBroker.java", HERE / "ArtemisPairMember.java"]
    classes = cached(
        "artemis-main",
        jars + "".join(source.read_text() for source in sources),
        lambda folder: run_tool(["javac", "-proc:none", "-cp", jars, "-d", folder, *sources]),
    )
    return f"{classes}{os.pathsep}{jars}"


def _run_artemis(*main: str) -> AbstractContextManager[str]:
    # Artemis warns of every refused login and dropped connection, which tests cause on purpose.
    level = os.environ.get("ARTEMIS_LOG", "error")
    java = ["java", "-Xmx3g", f"-Dorg.slf4j.simpleLogger.defaultLogLevel={level}"]
    return running("Artemis", [*java, "-cp", artemis_classpath(), *main])


def artemis(*, persistent: bool = False) -> AbstractContextManager[str]:
    """ActiveMQ Artemis, with AMQP and its own CORE protocol on the same port."""
    return _run_artemis("ArtemisBroker", ".", str(persistent))


@contextmanager
def artemis_pair() -> Iterator[str]:
    """A primary and a backup on one journal. FERRYMQ_PRIMARY_PID is set to the first's process."""
    with (
        tempfile.TemporaryDirectory(prefix="ferrymq-journal-") as journal,
        _run_artemis("ArtemisPairMember", journal, "primary") as primary,
        _run_artemis("ArtemisPairMember", journal, "backup") as backup,
    ):
        url, os.environ["FERRYMQ_PRIMARY_PID"] = primary.split()
        yield f"failover:({url},{backup.split()[0]})"


def serve(
    *arguments: str, memory: bool = False, scheme: str = "amqp"
) -> AbstractContextManager[str]:
    """`ferrymq serve`, as staged in build/bin."""
    storage = ["--memory"] if memory else ["--data", "data"]
    program = str(BUILD / "bin" / "ferrymq")
    listen = ["--listen", f"{scheme}://127.0.0.1:0"]
    return running("ferrymq serve", [program, "serve", *listen, *storage, *arguments])
