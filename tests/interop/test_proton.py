"""python-qpid-proton exchanges every body type and property type with ferrymq, both ways."""

import os
from datetime import datetime, timezone
from uuid import UUID

import proton
import pytest
from proton.reactor import LinkOption
from proton.utils import BlockingConnection

import ferrymq

TEXT = "naïve café \U0001f680 a\0b"
SOME_UUID = UUID("00112233-4455-6677-8899-aabbccddeeff")
JAVA_STRING = b"\xac\xed\x00\x05t\x00\x02hi"
JAVA_CONTENT = "application/x-java-serialized-object"

# Each as ferrymq takes it, and as Proton does.
VALUES = {
    "null": (None, None),
    "boolean": (True, True),
    "byte": (ferrymq.Byte(-128), proton.byte(-128)),
    "short": (ferrymq.Short(-32768), proton.short(-32768)),
    "int": (ferrymq.Int(-1), proton.int32(-1)),
    "long": (ferrymq.Long(1), 1),
    "small_integer": (1, proton.int32(1)),
    "large_integer": (2**40, 2**40),
    "ubyte": (ferrymq.UByte(255), proton.ubyte(255)),
    "ushort": (ferrymq.UShort(65535), proton.ushort(65535)),
    "uint": (ferrymq.UInt(2**32 - 1), proton.uint(2**32 - 1)),
    "ulong": (ferrymq.ULong(2**64 - 1), proton.ulong(2**64 - 1)),
    "float": (ferrymq.Float(1.5), proton.float32(1.5)),
    "double": (1.0, 1.0),
    "char": (ferrymq.Char("é"), proton.char("é")),
    "string": (TEXT, TEXT),
    "digits": ("1", "1"),
    "binary": (b"\0\xff", b"\0\xff"),
    "uuid": (SOME_UUID, SOME_UUID),
    "timestamp": (datetime.fromtimestamp(1.5e9, timezone.utc), proton.timestamp(1500000000000)),
}
OURS = {name: ours for name, (ours, _) in VALUES.items()}
THEIRS = {name: theirs for name, (_, theirs) in VALUES.items()}

# Each as ferrymq takes it, and the arguments of Proton's message. `inferred` is a data or
# sequence section, as opposed to a value.
BODIES = {
    "none": (None, {"body": None}),
    "text": (TEXT, {"body": TEXT, "inferred": False}),
    "bytes": (TEXT.encode(), {"body": TEXT.encode(), "inferred": True}),
    "map": ({**OURS, "inner": {"a": [2**40]}}, {"body": {**THEIRS, "inner": {"a": [2**40]}}}),
    "stream": ([*OURS.values(), ["a"]], {"body": [*THEIRS.values(), ["a"]], "inferred": True}),
    "object": (
        ferrymq.JavaObject(JAVA_STRING),
        {"body": JAVA_STRING, "inferred": True, "content_type": JAVA_CONTENT},
    ),
}

IDS = [7, 2**64 - 1, SOME_UUID, SOME_UUID.bytes, str(SOME_UUID)]


def typed(value):
    """A form that compares equal only if the AMQP types are the same too."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    value = bytes(value) if isinstance(value, memoryview) else value
    return type(value).__name__, value


class AsQueue(LinkOption):
    def apply(self, link):
        node = link.target if link.is_sender else link.source
        node.capabilities.put_symbol(proton.symbol("queue"))


class Ends:
    """Both clients, on one queue."""

    def __init__(self, client, connection, queue):
        self.client, self.connection, self.queue = client, connection, queue

    def to_proton(self, message):
        with self.client.producer(self.queue) as producer:
            producer.send(message)
        receiver = self.connection.create_receiver(self.queue, options=AsQueue())
        received = receiver.receive(timeout=10)
        receiver.accept()
        receiver.close()
        return received

    def from_proton(self, message):
        sender = self.connection.create_sender(self.queue, options=AsQueue())
        sender.send(message)
        sender.close()
        with self.client.consumer(self.queue) as consumer:
            received = consumer.receive(timeout=10)
            received.ack()
        return received


@pytest.fixture
def ends(url, queue):
    connection = BlockingConnection(url, timeout=10)
    with ferrymq.connect(url) as client:
        yield Ends(client, connection, queue)
    connection.close()


@pytest.mark.parametrize("body_type", BODIES)
def test_proton_reads_our_body(ends, body_type):
    ours, theirs = BODIES[body_type]
    received = ends.to_proton(ferrymq.Message(ours))
    assert typed(received.body) == typed(theirs["body"])
    for name in theirs.keys() - {"body"}:
        assert getattr(received, name) == theirs[name]


@pytest.mark.parametrize("body_type", BODIES)
def test_we_read_and_forward_protons_body(ends, body_type):
    ours, theirs = BODIES[body_type]
    received = ends.from_proton(proton.Message(**theirs))
    assert (received.body_type, received.body) == (body_type, ours)
    assert type(received.body) is type(ours)
    assert typed(ends.to_proton(received).body) == typed(theirs["body"])


def own_properties(message):
    """Without the token by which Artemis, and no other broker, knows a resend."""
    token = message.properties.pop("_AMQ_DUPL_ID", "")
    assert token.startswith("ferrymq:") == (os.environ.get("FERRYMQ_TEST_BROKER") == "artemis")
    return typed(message.properties)


def test_proton_reads_our_properties(ends):
    assert own_properties(ends.to_proton(ferrymq.Message(properties=OURS))) == typed(THEIRS)


def test_we_read_and_forward_protons_properties(ends):
    received = ends.from_proton(proton.Message(properties=THEIRS))
    assert received.properties == OURS
    for name, value in received.properties.items():
        assert isinstance(OURS[name], type(value)), name
    changed = received.clone()
    changed.properties["added"] = "here"
    assert own_properties(ends.to_proton(changed)) == typed({**THEIRS, "added": "here"})


def test_types_that_ferrymq_lacks_are_carried(ends):
    theirs = {"decimal": proton.decimal64(7), "described": proton.Described(proton.symbol("s"), 1)}
    received = ends.from_proton(proton.Message(body=theirs))
    assert {type(value) for value in received.body.values()} == {ferrymq.AmqpValue}
    assert typed(ends.to_proton(ferrymq.Message(received.body)).body) == typed(theirs)


@pytest.mark.parametrize("request_id", IDS, ids=repr)
def test_a_reply_carries_the_id_in_its_own_type(ends, request_id):
    request = ends.from_proton(proton.Message(id=request_id))
    reply = ends.to_proton(ferrymq.Message(correlation_id=request.id))
    assert typed(reply.correlation_id) == typed(proton.Message(id=request_id).id)


def test_header_fields_both_ways(ends):
    same = {"priority": 7, "ttl": 3600, "group_id": "g", "group_sequence": 3, "content_type": "a/b"}
    theirs = ends.to_proton(ferrymq.Message(b"", type="created", reply_to="replies", **same))
    assert {name: getattr(theirs, name) for name in same} == same
    assert (theirs.subject, theirs.reply_to, theirs.durable) == ("created", "replies", True)

    ours = ends.from_proton(proton.Message(subject="created", creation_time=1.5e9, **same))
    # With no absolute expiry, a broker may take the time that it has held the message off its ttl.
    assert 0 <= same.pop("ttl") - ours.ttl < 60
    assert {name: getattr(ours, name) for name in same} == same
    assert (ours.type, ours.timestamp, ours.persistent) == ("created", 1.5e9, False)
