import array
import copy
import math
import pickle
from datetime import datetime, timedelta, timezone
from uuid import UUID

import pytest

import ferrymq
from ferrymq import InvalidArgumentError, Message

SOME_UUID = UUID("00112233-4455-6677-8899-aabbccddeeff")
NOON = datetime(2030, 1, 1, 12, 0, 0, 123000, timezone.utc)

VALUES = [
    *(None, True, False, 0, 1, -1, 2**31, -(2**31) - 1, 2**40, 2**63 - 1, -(2**63), 1.0, math.inf),
    *("", "1", "naïve \U0001f680 a\0b", "x" * 255, "x" * 256, b"", b"\0\xff", SOME_UUID, NOON),
    *([], [1, ["a", NOON]], {}, {"a": {"b": SOME_UUID}}),
    ferrymq.Char("\U0001f680"),
    ferrymq.Destination("topic://prices"),
    ferrymq.JavaObject(b"\xac\xed"),
    ferrymq.Timestamp(2**62),
]

# Around the sizes at which the wrapper reads in another way.
SIZES = [0, 1, *range(940, 1030, 7), *range(3980, 4100, 7), 1 << 20]


def same(found, expected):
    return found == expected and type(found) is type(expected)


@pytest.mark.parametrize("value", VALUES, ids=lambda value: repr(value)[:30])
def test_a_value_comes_back_as_it_was(trip, value):
    message = Message({"v": value}, properties={"v": value})
    for seen in message, trip(message):
        assert same(seen.body["v"], value)
        assert same(seen.properties["v"], value)
        assert same(seen.properties.copy()["v"], value)


@pytest.mark.parametrize(
    ("body", "body_type"),
    [
        (None, "none"),
        ("naïve", "text"),
        (b"\0", "bytes"),
        ({"a": 1}, "map"),
        ([1], "stream"),
        (ferrymq.JavaObject(b"\xac"), "object"),
        (ferrymq.JavaObject(bytes(5000)), "object"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_body_types(trip, body, body_type):
    for seen in Message(body), trip(Message(body)):
        assert seen.body_type == body_type
        assert same(seen.body, body)


def test_bodies_and_properties_of_any_size(trip):
    for size in SIZES:
        for run in b"b" * size, "t" * size:
            assert Message(run).body == trip(run).body == run
        received = trip(Message("body", id="one", properties={"run": "p" * (size % 9000)}))
        assert (received.id, received.body) == ("one", "body")
        assert received.properties["run"] == "p" * (size % 9000)


def test_any_buffer_is_a_body():
    for buffer in bytearray(b"ac"), memoryview(b"abc")[::2], array.array("B", b"ac"):
        assert same(Message(buffer).body, b"ac")


@pytest.mark.parametrize(
    ("value", "encoding"),
    [
        (1, "5401"),
        (-1, "54ff"),
        (2**40, "810000010000000000"),
        (1.0, "823ff0000000000000"),
        (True, "41"),
        ("1", "a10131"),
        (ferrymq.Byte(1), "5101"),
        (ferrymq.Short(1), "610001"),
        (ferrymq.Int(1), "5401"),
        (ferrymq.Long(1), "5501"),
        (ferrymq.Float(1), "723f800000"),
        (ferrymq.Double(1), "823ff0000000000000"),
    ],
)
def test_a_property_keeps_its_wire_type_when_forwarded(trip, value, encoding):
    changed = trip(Message(properties={"value": value})).clone()
    changed.properties["other"] = "x"
    assert b"\xa1\x05value" + bytes.fromhex(encoding) in trip(changed).encode()


@pytest.mark.parametrize("given", [7, 2**64 - 1, SOME_UUID, SOME_UUID.bytes, str(SOME_UUID)])
def test_a_reply_carries_the_id_in_its_own_type(trip, given):
    request = trip(Message(id=given))
    assert same(trip(Message(correlation_id=request.id)).correlation_id, given)


def test_times_and_durations():
    message = Message(ttl=timedelta(minutes=1), delivery_time=NOON, reply_ttl=0.0001)
    assert (message.ttl, message.delivery_time) == (60, NOON.timestamp())
    assert message.reply_ttl == 0.001


def test_not_set_is_distinct_from_a_default():
    message = Message(reply_priority=4, reply_ttl=1)
    assert message.is_set("reply_priority")
    message.clear_reply_fields()
    assert (message.reply_priority, message.reply_ttl) == (4, 0)
    assert not message.is_set("reply_priority")


def test_byte_operations():
    message = Message()
    assert (message.has_body, message.body_length) == (False, 0)
    message.append_body(b"ab")
    message.append_body(bytearray(b"-cde-"), 1, 3)
    assert (message.has_body, message.body_length, message.body) == (True, 5, b"abcde")
    assert [message.read_body(1, 2), message.read_body(3, 2**70)] == [b"bc", b"de"]
    assert message.read_body(2**64 + 1) == b""
    first, second = message.body_reader(), message.body_reader()
    assert (first.read(2), second.read(3), first.read()) == (b"ab", b"abc", b"cde")
    first.seek(0)
    assert first.read(1) == b"a"
    message.clear_body()
    assert message.body is None


def test_attachment(trip):
    message = Message("body", attachment=b"")
    assert (message.has_attachment, message.attachment) == (True, b"")
    message.append_attachment(b"-abc", 1)
    received = trip(message)
    assert (received.attachment_length, received.read_attachment(1, 1)) == (3, b"b")
    assert (received.attachment_reader().read(), received.body) == (b"abc", "body")
    message.clear_attachment()
    assert (message.has_attachment, message.attachment) == (False, None)


def test_the_body_in_another_form():
    assert [Message("é").body_as(form) for form in (str, bytes, dict)] == ["é", b"\xc3\xa9", None]
    assert Message(b"\xff").body_as(str) is None
    assert Message([1]).body_as(list) == [1]


def test_properties_are_a_mapping_that_writes_through():
    message = Message(properties={"a": 1, "null": None})
    view = message.properties
    view["b"] = [2]
    del view["a"]
    assert message.properties == {"null": None, "b": [2]} == dict(view)
    assert (len(view), "null" in view, "a" in view, 5 in view) == (2, True, False, False)
    with pytest.raises(KeyError):
        del view["a"]
    message.properties = {"c": 3}
    assert (list(view), list(view.values())) == (["c"], [3])
    view.clear()
    assert not view


def test_values_come_back_as_copies(trip):
    received = trip(Message([1], properties={"list": [1]}))
    received.properties["list"].append(2)
    received.body.append(2)
    assert received.properties["list"] == received.body == [1]


def test_typed_getters_convert_only_without_loss():
    properties = Message(properties={"text": "127", "big": 128, "null": None}).properties
    assert same(properties.get_as("text", ferrymq.Byte), ferrymq.Byte(127))
    assert same(properties.get_as("big", float), 128.0)
    assert properties.get_as("absent", int) is None
    for name in "big", "null":
        with pytest.raises(ferrymq.ConversionError):
            properties.get_as(name, ferrymq.Byte)


def test_qualified_names():
    message = Message(properties={"a": 1, "b": 2})
    message.set_qualified("JMSType", "created")
    message.set_qualified(None, 1)
    message.delete_qualified("user.a")
    assert (message.type, message.properties) == ("created", {"b": 2})
    assert [message.get_qualified(name) for name in ("user.b", "user.a", None)] == [2, None, None]
    message.clear_qualified()
    assert not message.properties


def test_read_only_until_cloned_or_reset(trip):
    marked = Message("body", properties={"a": 1})
    marked.set_read_only()
    for message in marked, trip(marked):
        assert message.is_read_only
        with pytest.raises(ferrymq.ReadOnlyError, match="clone"):
            message.properties["a"] = 2
        clone = message.clone()
        clone.body = "other"
        assert message.body == "body"
        view = message.properties
        message.reset()
        message.priority = 1
        assert (message.body, message.id, "a" in view) == (None, None, False)


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.copy,
        copy.deepcopy,
        lambda message: pickle.loads(pickle.dumps(message)),
        lambda message: Message.decode(bytearray(message.encode())),
    ],
)
def test_copies_are_whole_and_independent(duplicate):
    message = Message({"a": [1]}, type="t", properties={"n": ferrymq.Short(1)}, attachment=b"x")
    twin, encoded = duplicate(message), message.encode()
    message.dispose()
    assert twin.encode() == encoded


def test_repr_is_brief_and_escaped():
    message = Message("line\n" + "x" * 5000)
    assert "\n" not in repr(message)
    assert len(repr(message)) < 500 < 5000 < len(message.dump())


def test_a_disposed_message_refuses_everything(trip):
    with trip(Message("body", properties={"a": 1})) as message:
        view = message.properties
    assert message.is_disposed
    assert "disposed" in repr(message)
    message.dispose()
    for use in lambda: message.body, lambda: message.id, lambda: view["a"], message.ack:
        with pytest.raises(ferrymq.DisposedError):
            use()


def circular():
    value = []
    value += value, value
    return value


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"body": 5}, "body"),
        ({"body": object()}, "body.*object"),
        ({"body": "\ud800"}, "body.*surrogate"),
        ({"body": {1: 2}}, "body"),
        ({"body": circular()}, "nested"),
        ({"properties": {"big": 2**63}}, "big.*64"),
        ({"properties": {"set": {1}}}, "set"),
        ({"properties": {"text": "\ud800"}}, "text.*surrogate"),
        ({"properties": {"\udc80": 1}}, "name.*surrogate"),
        ({"body": [{"\ud800": 1}]}, "body.*surrogate"),
        ({"type": "\ud800"}, "type.*surrogate"),
        ({"reply_to": "\ud800"}, "reply_to.*surrogate"),
        ({"properties": {5: 1}}, "name"),
        ({"properties": {"": 1}}, "name"),
        ({"properties": [("a", 1)]}, "mapping"),
        ({"priorty": 1}, "did you mean 'priority'"),
        ({"priority": 2**64 + 1}, "priority"),
        ({"ttl": "5s"}, "ttl.*seconds"),
        ({"ttl": math.nan}, "ttl"),
        ({"ttl": math.inf}, "ttl"),
        ({"ttl": -0.0001}, "ttl"),
        ({"ttl": NOON}, "ttl"),
        ({"id": 2**64}, "id"),
        ({"forward_path": [None]}, "forward_path"),
        ({"attachment": 5}, "attachment"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_values_name_their_cause(arguments, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        Message(**arguments)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda m: setattr(m, "properties", {"b": 1, "": 2}),
        lambda m: m.append_body(b"\xff"),
        lambda m: m.append_body(b"abc", 2, 2),
        lambda m: m.append_body(3),
        lambda m: m.read_body(-1),
        lambda m: m.body_as(int),
        lambda m: ferrymq.Byte(128),
        lambda m: ferrymq.Long(1.5),
        lambda m: ferrymq.Float(1e39),
        lambda m: ferrymq.Char("ab"),
        lambda m: ferrymq.Selector("a = 1").matches(None),
        lambda m: ferrymq.compare_system_ids("a", "b"),
    ],
)
def test_a_refusal_leaves_the_message_as_it_was(misuse):
    message = Message("text", properties={"a": 1})
    before = message.encode()
    with pytest.raises(InvalidArgumentError):
        misuse(message)
    assert message.encode() == before


def test_malformed_bytes_do_not_decode():
    with pytest.raises(ferrymq.MalformedError):
        Message.decode(Message("text").encode()[:-1])


def test_a_selector_pickles_and_disposes():
    with pickle.loads(pickle.dumps(ferrymq.Selector("qty > 2"))) as selector:
        assert selector.matches(Message(properties={"qty": 3}))
    with pytest.raises(ferrymq.DisposedError):
        selector.matches(Message())
