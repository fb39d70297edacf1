import subprocess
import sys

import pytest

import ferrymq
from ferrymq.testing import Bus

QUICKLY = {"reconnect_delay": 0.01, "max_reconnect_delay": 0.05}


def test_each_bus_is_its_own_and_ends_with_its_block(ferrymq_bus):
    with Bus() as other:
        other.connect().producer("q").send("x")
        address, outsider = other.listen(), ferrymq.connect(other.url)
        assert list(ferrymq_bus.connect().browse("q")) == []
    assert [change.kind for change in outsider.changes()] == ["failed"]
    with pytest.raises(ferrymq.ConnectionError):
        ferrymq.connect(address)
    with pytest.raises(ferrymq.DisposedError):
        other.listen()


def test_another_process_reaches_it(ferrymq_bus):
    code = "import ferrymq, sys; ferrymq.connect(sys.argv[1]).producer('q').send('hello')"
    subprocess.run([sys.executable, "-c", code, ferrymq_bus.listen()], check=True)
    assert ferrymq_bus.listen() == ferrymq_bus.listen()
    assert [message.body for message in ferrymq_bus.connect().browse("q")] == ["hello"]


def test_only_connections_to_its_port_can_be_cut(ferrymq_bus):
    with pytest.raises(ferrymq.IllegalStateError, match="not listening"):
        ferrymq_bus.cut_connections()
    local, remote = ferrymq_bus.connect(), ferrymq.connect(ferrymq_bus.listen(), reconnect=False)
    consumer = remote.consumer("q")
    assert [ferrymq_bus.cut_connections(), ferrymq_bus.cut_connections()] == [1, 0]
    with pytest.raises(ferrymq.ConnectionError):
        consumer.receive()
    local.producer("q").send("unharmed")


def test_links_and_their_selectors_outlast_an_outage(ferrymq_bus):
    url = ferrymq_bus.listen()
    with ferrymq.connect(url, **QUICKLY) as client:
        producer, consumer = client.producer("q"), client.consumer("q", selector="odd")
        with ferrymq_bus.outage():
            assert client.next_change(30).kind == "interrupted"
            with pytest.raises(ferrymq.ConnectionError):
                ferrymq.connect(url)
            for number in range(20):
                producer.send_nowait(
                    ferrymq.Message(str(number), properties={"odd": number % 2 > 0})
                )
            assert client.next_change(0.2) is None
        producer.flush()
        assert client.next_change(30).kind == "restored"
        assert [int(consumer.receive(30).body) for _ in range(10)] == [*range(1, 20, 2)]
        assert consumer.receive(0.1) is None
