"""Usage: rabbitmq_node.py PREFIX

Runs the RabbitMQ installed under PREFIX in the current folder until SIGTERM. It has a port mapper
of its own, and every port is a free one on loopback.
"""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

LOOPBACK = "127.0.0.1"


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def main(prefix: str) -> None:
    amqp, mapper, distribution = free_ports(3)
    here = Path.cwd()
    (here / "plugins").write_text("[].\n")
    (here / "rabbitmq.conf").write_text(
        f"listeners.tcp.1 = {LOOPBACK}:{amqp}\n"
        f"distribution.listener.interface = {LOOPBACK}\n"
        "default_user = ferry\n"
        "default_pass = ferry-secret\n"
        "anonymous_login_user = ferry\n"
        "anonymous_login_pass = ferry-secret\n"
        # What 4.3 refuses by default, so that nothing comes to rely on it.
        "deprecated_features.permit.amqp_address_v1 = false\n"
        "deprecated_features.permit.transient_nonexcl_queues = false\n"
        "log.console = true\n"
        f"log.console.level = {os.environ.get('RABBITMQ_LOG', 'critical')}\n"
    )
    environment = os.environ | {
        "PATH": f"{prefix}/bin{os.pathsep}{os.environ['PATH']}",
        "HOME": str(here),
        "ERL_EPMD_ADDRESS": LOOPBACK,
        "ERL_EPMD_PORT": str(mapper),
        "RABBITMQ_NODENAME": "ferrymq@localhost",
        "RABBITMQ_DIST_PORT": str(distribution),
        "RABBITMQ_CONFIG_FILE": str(here / "rabbitmq.conf"),
        "RABBITMQ_MNESIA_BASE": str(here / "data"),
        "RABBITMQ_LOG_BASE": str(here / "log"),
        "RABBITMQ_PID_FILE": str(here / "pid"),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(here / "plugins"),
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": (
            "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
        ),
    }
    signal.signal(signal.SIGTERM, lambda _number, _frame: sys.exit())
    with ExitStack() as stack:

        def start(*command: str) -> subprocess.Popen[bytes]:
            output = sys.stderr if "RABBITMQ_LOG" in os.environ else subprocess.DEVNULL
            child = stack.enter_context(subprocess.Popen(command, env=environment, stdout=output))
            stack.callback(child.terminate)
            return child

        start(f"{prefix}/bin/epmd", "-address", LOOPBACK, "-port", str(mapper))
        server = start(f"{prefix}/lib/rabbitmq/sbin/rabbitmq-server")
        while not answers(amqp):
            if server.poll() is not None:
                return
            time.sleep(0.1)
        print(f"listening on amqp://{LOOPBACK}:{amqp}", flush=True)
        server.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
