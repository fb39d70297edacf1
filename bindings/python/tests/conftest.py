import asyncio
import inspect
import os
import signal
import subprocess
import uuid
from pathlib import Path

import pytest

import ferrymq

PROGRAM = Path(__file__).parents[3] / "build/bin/ferrymq"


class Server:
    """A `ferrymq serve` on a free loopback port."""

    def __init__(self, *arguments, scheme="amqp"):
        self.arguments, self.url = arguments, f"{scheme}://127.0.0.1:0"
        self.start()

    def start(self):
        command = [PROGRAM, "serve", "--memory", "--listen", self.url, *self.arguments]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().split()[-1]
        self.address = self.url.split("://")[1]

    def stop(self, ending=signal.SIGKILL):
        with self.process:
            self.process.send_signal(ending)

    def restart(self, ending=signal.SIGKILL):
        self.stop(ending)
        self.start()


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs an async test on a loop of its own, and fails it if it leaves a task behind."""
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None

    async def run():
        arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}
        await asyncio.wait_for(test(**arguments), 120)
        assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(run())
    return True


@pytest.fixture
def url(ferrymq_bus):
    """The broker of FERRYMQ_TEST_URL, or else a bus of the test's own."""
    return os.environ.get("FERRYMQ_TEST_URL") or ferrymq_bus.url


@pytest.fixture
def queue():
    return f"python-{uuid.uuid4().hex}"


@pytest.fixture
def client(url):
    with ferrymq.connect(url, retry_delay=0.001) as client:
        yield client


@pytest.fixture
def producer(client, queue):
    return client.producer(queue)


@pytest.fixture
def consumer(client, queue):
    return client.consumer(queue)


@pytest.fixture
def trip(producer, consumer):
    """Sends a message, and gives it as it is received."""

    def trip(message):
        producer.send(message)
        received = consumer.receive(timeout=10)
        received.ack()
        return received

    return trip


@pytest.fixture(scope="session")
def server():
    """The URL of a broker that other processes can reach."""
    if broker := os.environ.get("FERRYMQ_TEST_URL"):
        yield broker
        return
    server = Server()
    yield server.url
    server.stop()


@pytest.fixture
def serve():
    """Starts servers of the test's own."""
    servers = []

    def serve(*arguments, **options):
        servers.append(Server(*arguments, **options))
        return servers[-1]

    yield serve
    for server in servers:
        server.stop()


@pytest.fixture
def small_bus(tmp_path):
    """The URL of a bus whose queues hold one message of 600 bytes, and not two."""
    config = tmp_path / "bus.toml"
    config.write_text('[[queue]]\nname = "*"\nmax_bytes = 600\n')
    return f"mem://{uuid.uuid4().hex}?bus_config={config}"
