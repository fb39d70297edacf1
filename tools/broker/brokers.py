"""How each broker is installed and started."""

import os
from contextlib import AbstractContextManager

from .install import BUILD, HERE, cached, classpath, run_tool
from .process import running


def artemis_classpath() -> str:
    """Returns the class path of the Artemis server, with the class ArtemisBroker."""
    jars = classpath("artemis-server")
    source = HERE / "ArtemisBroker.java"
    classes = cached(
        "artemis-main",
        jars + source.read_text(),
        lambda folder: run_tool(["javac", "-proc:none", "-cp", jars, "-d", folder, source]),
    )
    return f"{classes}{os.pathsep}{jars}"


def artemis(*, persistent: bool = False) -> AbstractContextManager[str]:
    """ActiveMQ Artemis, with AMQP and its own CORE protocol on the same port."""
    # Artemis warns of every refused login and dropped connection, which tests cause on purpose.
    level = os.environ.get("ARTEMIS_LOG", "error")
    java = ["java", "-Xmx3g", f"-Dorg.slf4j.simpleLogger.defaultLogLevel={level}"]
    main = ["-cp", artemis_classpath(), "ArtemisBroker", ".", str(persistent)]
    return running("Artemis", java + main)


def serve(*, memory: bool = False) -> AbstractContextManager[str]:
    """`ferrymq serve`, as staged in build/bin."""
    storage = ["--memory"] if memory else ["--data", "data"]
    program = str(BUILD / "bin" / "ferrymq")
    return running("ferrymq serve", [program, "serve", "--listen", "127.0.0.1:0", *storage])
