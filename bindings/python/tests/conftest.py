import os
import uuid

import pytest

import ferrymq


@pytest.fixture
def url():
    """The broker of FERRYMQ_TEST_URL, or else a bus of the test's own."""
    if broker := os.environ.get("FERRYMQ_TEST_URL"):
        yield broker
        return
    bus = f"mem://{uuid.uuid4().hex}"
    yield bus
    ferrymq.destroy_bus(bus)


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
