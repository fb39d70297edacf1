"""How much memory and disk the library takes."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from .measure import Endpoint, Sample, Samples, output_of
from .programs import Command

MESSAGES = 4096
"""Of 64 KiB, so four times what a client may hold."""
STALL_SECONDS = 0.5

Probe = Callable[[Command, Endpoint], Samples]


def _peak(program: Command, part: str, url: str, queue: str) -> Samples:
    return {part: Sample(size=int(output_of([*program, part, url, queue, str(MESSAGES)])))}


def _relay(source: socket.socket, sink: socket.socket, stall_after: int | None) -> None:
    passed = 0
    with suppress(OSError):
        while data := source.recv(1 << 16):
            if stall_after is not None and passed <= stall_after < passed + len(data):
                time.sleep(STALL_SECONDS)
            passed += len(data)
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


@contextmanager
def _stalling(url: str) -> Iterator[str]:
    """Relays one connection, and for a while stops reading from it once it is under way."""
    address = urlsplit(url)

    def serve() -> None:
        with (
            listener.accept()[0] as client,
            socket.create_connection((address.hostname, address.port or 0)) as server,
        ):
            threading.Thread(target=_relay, args=(server, client, None), daemon=True).start()
            _relay(client, server, 1 << 20)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"amqp://127.0.0.1:{listener.getsockname()[1]}"


def idle_client(program: Command, endpoint: Endpoint) -> Samples:
    return _peak(program, "idle", endpoint.url, endpoint.queue)


def slow_other_end(program: Command, endpoint: Endpoint) -> Samples:
    with _stalling(endpoint.url) as url:
        sending = _peak(program, "send", url, endpoint.queue)
    return sending | _peak(program, "receive", endpoint.url, endpoint.queue)


def file_size(library: Command) -> Samples:
    return {"size": Sample(size=Path(library[0]).stat().st_size)}
