"""How RabbitMQ and ActiveMQ Classic are installed and started."""

import os
import sys
from contextlib import AbstractContextManager
from pathlib import Path

from .install import HERE, cached, classpath, run_tool
from .process import running

RABBITMQ = "rabbitmq-server=4.2.5"


def rabbitmq() -> AbstractContextManager[str]:
    """RabbitMQ from conda-forge, with no plugins."""

    def install(folder: Path) -> None:
        channel = ["--override-channels", "-c", "conda-forge"]
        run_tool(["micromamba", "create", "-q", "-y", "-p", folder / "env", *channel, RABBITMQ])

    prefix = cached("rabbitmq", RABBITMQ, install) / "env"
    return running("RabbitMQ", [sys.executable, "-I", str(HERE / "rabbitmq_node.py"), str(prefix)])


def activemq() -> AbstractContextManager[str]:
    """ActiveMQ Classic, in memory."""
    jars = classpath("activemq-server")
    source = HERE / "ClassicBroker.java"
    classes = cached(
        "activemq-main",
        jars + source.read_text(),
        lambda folder: run_tool(["javac", "-proc:none", "-cp", jars, "-d", folder, source]),
    )
    level = os.environ.get("ACTIVEMQ_LOG", "error")
    java = ["java", "-Xmx2g", f"-Dorg.slf4j.simpleLogger.defaultLogLevel={level}"]
    main = ["-cp", f"{classes}{os.pathsep}{jars}", "ClassicBroker"]
    return running("ActiveMQ Classic", java + main)
