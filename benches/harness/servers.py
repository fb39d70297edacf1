"""The other ends. Each is started when it is first needed, and serves the rest of the run."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import broker

from .measure import Endpoint, Load, through_server
from .programs import SOURCES, proton_c, python_package

RUNNING = ExitStack()
"""Stops every server."""

Server = Callable[[], Endpoint]


@cache
def serve_in_memory() -> Endpoint:
    return Endpoint(RUNNING.enter_context(broker.serve(memory=True)))


@cache
def serve_on_disk() -> Endpoint:
    return Endpoint(RUNNING.enter_context(broker.serve(memory=False)))


@cache
def serve_tls() -> Endpoint:
    folder = Path(RUNNING.enter_context(TemporaryDirectory(prefix="ferrymq-bench-")))
    request = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out pem"
        " -subj /CN=bench -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    )
    broker.run_tool(request.split(), folder)
    files = f"--tls-certificate={folder}/pem", f"--tls-key={folder}/key"
    url = RUNNING.enter_context(broker.serve(*files, memory=True, scheme="amqps"))
    return Endpoint(f"{url}?tls_ca_file={folder}/pem")


@cache
def serve_websocket() -> Endpoint:
    return Endpoint(RUNNING.enter_context(broker.serve(memory=True, scheme="ws")))


def _warm_artemis(*, persistent: bool) -> Endpoint:
    endpoint = Endpoint(RUNNING.enter_context(broker.artemis(persistent=persistent)))
    # For its JIT.
    through_server(proton_c(), endpoint, Load(100_000, 100_000), is_peer=True)
    return endpoint


@cache
def artemis_in_memory() -> Endpoint:
    return _warm_artemis(persistent=False)


@cache
def artemis_on_disk() -> Endpoint:
    return _warm_artemis(persistent=True)


@cache
def _rabbitmq() -> str:
    return RUNNING.enter_context(broker.rabbitmq())


def _rabbitmq_queue(kind: str) -> Endpoint:
    url, script = _rabbitmq(), SOURCES / "python" / "declare_queues.py"
    command = [sys.executable, str(script), url, kind, kind, f"{kind}-warmup"]
    broker.run_tool(command, PYTHONPATH=str(python_package("pika==1.3.2")))
    return Endpoint(url, kind, "/queues/")


@cache
def rabbitmq_classic() -> Endpoint:
    """Its fastest kind of queue, which confirms without a sync."""
    return _rabbitmq_queue("classic")


@cache
def rabbitmq_quorum() -> Endpoint:
    """The kind of queue that syncs before it confirms."""
    return _rabbitmq_queue("quorum")
