"""The launcher's command line."""

import argparse
import os
import signal
import subprocess
import sys
from contextlib import AbstractContextManager

from .brokers import artemis, artemis_pair, serve
from .database import postgres
from .install import SetupError, classpath
from .others import activemq, rabbitmq
from .process import READY

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python3 tools/broker",
        description="Starts a broker on a free loopback port. With `-- COMMAND...` it runs the "
        "command with FERRYMQ_TEST_URL set, and exits with its status; otherwise it prints the "
        "URL and waits.",
    )
    actions = parser.add_subparsers(dest="action", required=True)

    action = actions.add_parser(
        "artemis",
        help="ActiveMQ Artemis",
        description="Logins are anonymous, or ferry with the password ferry-secret. After ten "
        "deliveries a message goes to the queue DLQ. ARTEMIS_LOG=warn or info shows more of its log.",
    )
    action.add_argument("--persistent", action="store_true", help="keep a synced journal")
    action.set_defaults(broker=lambda options: artemis(persistent=options.persistent))

    action = actions.add_parser("artemis-pair", help="two of Artemis, as primary and backup")
    action.set_defaults(broker=lambda _options: artemis_pair())

    for broker, title in ((rabbitmq, "RabbitMQ 4"), (activemq, "ActiveMQ Classic")):
        action = actions.add_parser(
            broker.__name__,
            help=title,
            description="Logins are anonymous, or ferry with the password ferry-secret. "
            f"{broker.__name__.upper()}_LOG=info shows its log.",
        )
        action.set_defaults(broker=lambda _options, broker=broker: broker())

    action = actions.add_parser("postgres", help="PostgreSQL, for the lookups of flows")
    action.set_defaults(broker=lambda _options: postgres())

    action = actions.add_parser("serve", help="build/bin/ferrymq serve")
    action.add_argument("--memory", action="store_true", help="keep nothing on disk")
    action.set_defaults(broker=lambda options: serve(memory=options.memory))

    action = actions.add_parser("classpath", help="print the class path of a JMS client or broker")
    action.add_argument(
        "client", choices=["qpid-jms", "artemis-client", "artemis-server", "activemq-server"]
    )
    return parser


def _run(command: list[str], url: str) -> int:
    try:
        child = subprocess.Popen(command, env=os.environ | {"FERRYMQ_TEST_URL": url})
    except OSError as error:
        raise SetupError(f"cannot run {command[0]}: {error.strerror}") from None
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _frame: child.send_signal(received))
    status = child.wait()
    return status if status >= 0 else 128 - status


def _launch(broker: AbstractContextManager[str], command: list[str]) -> int:
    with broker as url:
        if command:
            return _run(command, url)
        print(READY + url, flush=True)
        while True:
            signal.pause()


def main(arguments: list[str]) -> int:
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options = _parser().parse_args(arguments[:split])
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _frame: sys.exit(128 + received))
    try:
        if options.action == "classpath":
            print(classpath(options.client))
            return 0
        os.environ["FERRYMQ_TEST_BROKER"] = options.action
        return _launch(options.broker(options), arguments[split + 1 :])
    except SetupError as error:
        print(f"broker: {error}", file=sys.stderr)
        return 1
