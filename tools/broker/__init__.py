"""Starts real brokers on loopback for tests and benchmarks.

Each broker is a context manager that yields its URL:

    with broker.artemis() as url:
        ...

To add one, write a function that installs it and passes its command to `process.running`, and
give it a sub-command in `cli`.
"""

from .brokers import artemis, artemis_classpath, serve
from .install import BUILD, ROOT, SetupError, cached, classpath, run_tool
from .others import activemq, rabbitmq

__all__ = [
    "BUILD",
    "ROOT",
    "SetupError",
    "activemq",
    "artemis",
    "artemis_classpath",
    "cached",
    "classpath",
    "rabbitmq",
    "run_tool",
    "serve",
]
