"""Usage: declare_queues.py URL classic|quorum NAME...

RabbitMQ does not create a queue for a link, and the peers cannot declare one.
"""

import sys
from urllib.parse import urlsplit

import pika  # type: ignore[import-not-found]


def main(url: str, kind: str, *names: str) -> None:
    login = pika.PlainCredentials("ferry", "ferry-secret")
    address = urlsplit(url)
    parameters = pika.ConnectionParameters(address.hostname, address.port, credentials=login)
    with pika.BlockingConnection(parameters) as connection:
        channel = connection.channel()
        for name in names:
            channel.queue_declare(name, durable=True, arguments={"x-queue-type": kind})


if __name__ == "__main__":
    main(*sys.argv[1:])
