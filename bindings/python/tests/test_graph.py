import copy

import pytest

import ferrymq
from ferrymq import Graph, Message

ENVELOPE = (
    '<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/">'
    "<s:Body><qty>1</qty></s:Body></s:Envelope>"
)

ferrymq.register_schema("python-order", {"properties": {"qty": {"type": "integer"}}})


@pytest.mark.parametrize(
    ("format", "body", "path", "before", "after", "changed"),
    [
        ("JMS:text", "a", "", "a", "b", "b"),
        ("JMS:bytes", b"a", "", b"a", b"\0", b"\0"),
        ("JMS:map", {"a": {"b": 1}}, "a/b", 1, 2.5, {"a": {"b": 2.5}}),
        ("JMS:stream", [1, "two"], "[2]", "two", None, [1, None]),
        ("JMS:object", ferrymq.JavaObject(b"a"), "", b"a", b"b", ferrymq.JavaObject(b"b")),
        ("JSON:", '{"a": ["é"]}', "a[1]", "é", {"b": True}, '{"a":[{"b":true}]}'),
        ("JSON:python-order", b'{"qty": 1}', "qty", 1, 2, b'{"qty":2}'),
        ("XML:", '<a id="1">x</a>', "a/@id", "1", "<", '<a id="&lt;">x</a>'),
        ("SOAP:", ENVELOPE, "Envelope/Body/qty", "1", 2, ENVELOPE.replace(">1<", ">2<")),
    ],
)
def test_every_format_is_read_and_written(trip, format, body, path, before, after, changed):
    received = trip(Message(body, format=format))
    graph = received.graph()
    assert (received.is_well_formed, graph.format, graph[path]) == (True, format, before)
    graph[path] = after
    with pytest.raises(ferrymq.ReadOnlyError):
        received.set_graph(graph)
    message = received.clone()
    message.set_graph(graph)
    assert (trip(message).body, message.format) == (changed, format)
    assert message.graph_bytes() == bytes(graph)


def test_no_body_has_no_tree():
    message = Message("{}", format="JSON:")
    message.set_graph(None)
    assert (message.body, message.format, message.graph()) == (None, "JMS:", None)


def test_conversions_and_paths():
    message = Message('{"order": {"items": [{"sku": "A"}], "note": null}}')
    graph = message.new_graph("JSON:")
    assert ("order/note" in graph, "order/none" in graph, graph.get("x", 5)) == (True, False, 5)
    untouched = copy.copy(graph)
    del graph["order/note"]
    with pytest.raises(KeyError):
        graph["order/note"]
    with pytest.raises(ferrymq.InvalidArgumentError):
        graph["order/items[x]"]
    assert untouched["order/note"] is None
    assert bytes(graph.convert("XML:")) == b"<order><items><sku>A</sku></items></order>"
    message.set_graph(graph, "JMS:map")
    assert message.body == {"order": {"items": [{"sku": "A"}]}}
    with Graph("JSON:") as built:
        built["a/b"] = "x" * 5000
        assert Graph("JSON:", bytes(built))[""] == {"a": {"b": "x" * 5000}}
    with pytest.raises(ferrymq.DisposedError):
        built["a"]


@pytest.mark.parametrize(
    ("format", "body", "error"),
    [
        ("Bean:", "{}", ferrymq.UnsupportedFormatError),
        ("JSON:never-registered", "{}", ferrymq.SchemaNotFoundError),
        ("JSON:python-order", '{"qty": "x"}', ferrymq.FormatMismatchError),
        ("SOAP:", "<a/>", ferrymq.FormatMismatchError),
        ("JSON:", "{", ferrymq.UnparsableError),
        ("XML:", "<a>", ferrymq.UnparsableError),
    ],
)
def test_each_error_is_distinct_and_stops_a_send(producer, format, body, error):
    message = Message(body, format=format)
    assert not message.is_well_formed
    for call in [
        message.graph,
        message.check_format,
        message.graph_bytes,
        lambda: Message(body).new_graph(format),
        lambda: Graph(format, body),
        lambda: producer.send(message),
    ]:
        with pytest.raises(error):
            call()
