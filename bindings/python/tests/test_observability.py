"""Logs, counters and spans."""

import asyncio
import logging
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from opentelemetry import baggage, context, trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

import ferrymq
import ferrymq.aio
import ferrymq.otel

PARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_frames_are_traced_without_secrets(serve, caplog):
    server = serve()
    caplog.set_level(ferrymq.TRACE, "ferrymq")
    with ferrymq.connect(f"amqp://ann:hunter2@{server.address}?native.key=hunter2") as client:
        client.producer("q").send(ferrymq.Message("hunter2", properties={"a": "hunter2"}))
        consumer = client.consumer("q", selector="a <> '\nERROR forged'")
        consumer.receive(10).reject("see amqp://bob:hunter2@elsewhere")
    eventually(lambda: "<- close()" in caplog.text)
    for shown in [
        'sasl-init(mechanism="PLAIN", initial_response=***',
        'properties={"key": ***, "product": "ferrymq"',
        'target=target(address="q"',
        r"\nERROR forged",
        "state=accepted()",
        "amqp://bob:***@elsewhere",
    ]:
        assert shown in caplog.text
    assert "hunter2" not in caplog.text
    assert all(message.isprintable() for message in caplog.messages)


def test_the_level_of_a_running_client_can_be_raised(producer, caplog):
    caplog.set_level(ferrymq.TRACE, "ferrymq")
    eventually(lambda: producer.send("a") and "-> transfer(" in caplog.text)


def test_an_outage_is_logged_and_counted(serve, caplog):
    server = serve()
    caplog.set_level(logging.INFO, "ferrymq")
    with ferrymq.connect(server.url, client_id="till", reconnect_delay=0.01) as client:
        client.producer("q").send("a")
        consumer = client.consumer("q")
        held = consumer.receive(10)
        server.stop()
        eventually(lambda: "till: attempt 1 failed: cannot connect" in caplog.text)
        assert client.counters().connected == 0
        server.start()
        eventually(lambda: f"till: reconnected to {server.url}" in caplog.text)
        held.ack()
        counters = client.counters()
    assert f"till: lost {server.url}, and is reconnecting" in caplog.text
    assert 'unacknowledged messages from "q" go back to be redelivered: 1' in caplog.text
    assert (counters.connected, counters.interruptions, counters.reconnects) == (1, 1, 1)
    assert (counters.returned, counters.acknowledged) == (1, 0)


def test_counters_follow_messages(client, producer, consumer):
    producer.send("a")
    message = consumer.receive(10)
    assert consumer.counters().unacknowledged == 1
    message.ack()
    assert (producer.counters().confirmed, consumer.counters().acknowledged) == (1, 1)
    assert client.counters().sent_bytes == producer.counters().sent_bytes > 0
    producer.close()
    with pytest.raises(ferrymq.DisposedError):
        producer.counters()


def test_the_package_does_not_import_opentelemetry():
    check = "import ferrymq, sys; assert 'opentelemetry' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_the_page_runs_from_top_to_bottom():
    page = (Path(__file__).parents[3] / "docs/observability.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(examples) == 3
    subprocess.run([sys.executable, "-c", "\n".join(examples)], check=True, timeout=120)


class Traces:
    def __init__(self):
        self.exporter, self.provider = InMemorySpanExporter(), TracerProvider()
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.tracer = self.provider.get_tracer("test")

    def of(self, verb):
        return [span for span in self.exporter.get_finished_spans() if span.name.startswith(verb)]


@pytest.fixture
def traces():
    traces = Traces()
    ferrymq.otel.instrument(traces.provider)
    yield traces
    ferrymq.otel.uninstrument()


def linked(span):
    return [link.context.span_id for link in span.links]


def test_a_send_carries_its_span_and_leaves_the_message_alone(traces, client, trip, queue):
    sent = ferrymq.Message("a", correlation_id="c")
    before = sent.encode()
    with traces.tracer.start_as_current_span("work") as work:
        received = trip(sent)
    [send], [receive] = traces.of("send"), traces.of("receive")

    assert sent.encode() == before
    assert (send.name, send.kind) == (f"send {queue}", SpanKind.PRODUCER)
    assert send.parent == receive.parent == work.get_span_context()
    assert linked(receive) == [send.context.span_id]
    carried = trace.get_current_span(ferrymq.otel.extract(received))
    assert carried.get_span_context().span_id == send.context.span_id
    expected = {
        "messaging.operation.type": "send",
        "messaging.client.id": client.name,
        "messaging.destination.name": queue,
        "messaging.message.id": received.id,
        "messaging.message.conversation_id": "c",
    }
    assert expected.items() <= send.attributes.items()


def test_an_applications_own_context_is_kept_and_a_forwarded_one_is_not(traces, trip):
    received = trip(ferrymq.Message(properties={"traceparent": PARENT}))
    forwarded = trip(received)
    own, forwarding = traces.of("send")
    assert received.trace_context == {"traceparent": PARENT}
    assert (own.kind, linked(own)) == (SpanKind.CLIENT, [0xB7AD6B7169203331])
    assert forwarding.parent.span_id == 0xB7AD6B7169203331
    assert f"{forwarding.context.span_id:016x}" in forwarded.trace_context["traceparent"]


@pytest.mark.parametrize("parent", ["nonsense", 7, None])
def test_a_bad_context_does_no_harm(traces, trip, parent):
    assert trip(ferrymq.Message("a", properties={"traceparent": parent})).body == "a"
    assert len(traces.of("send")) == len(traces.of("receive")) == 1


def test_a_handler_works_within_a_span_that_records_its_failure(traces, producer, consumer):
    token = context.attach(baggage.set_baggage("tenant", "t1"))
    producer.send_nowait("a")
    context.detach(token)
    seen, stop = [], threading.Event()

    def handler(message):
        seen.append((trace.get_current_span().get_span_context(), baggage.get_baggage("tenant")))
        if not message.redelivered:
            raise KeyError
        stop.set()

    consumer.run(handler, stop=stop)
    [send], (failed, succeeded) = traces.of("send"), traces.of("process")
    assert seen == [(failed.context, "t1"), (succeeded.context, "t1")]
    assert failed.attributes["error.type"] == "KeyError"
    assert failed.status.status_code == StatusCode.ERROR != succeeded.status.status_code
    assert (succeeded.kind, succeeded.parent.span_id) == (SpanKind.CONSUMER, send.context.span_id)
    assert not traces.of("receive")


def test_a_batch_has_one_span_with_a_link_for_each_message(traces, client, producer, consumer):
    with client.transaction() as tx:
        ids = [tx.send(producer, body).id for body in "abc"]
    eventually(lambda: consumer.counters().prefetched == 3)
    for message in consumer.receive_batch(3):
        message.ack()
    assert consumer.receive(timeout=0) is None
    [batch] = traces.of("receive")
    assert batch.attributes["messaging.batch.message_count"] == 3
    assert linked(batch) == [send.context.span_id for send in traces.of("send")]
    assert [link.attributes["messaging.message.id"] for link in batch.links] == ids


def test_spans_are_not_named_for_destinations_that_come_and_go(traces, server):
    with ferrymq.connect(server, topic_separator=".") as client:
        temporary = client.temporary_queue()
        client.producer(temporary).send("a")
        consumer = client.consumer("topic://spans/*")
        client.reply(ferrymq.Message(reply_to="topic://spans/eu"))
        consumer.receive(10).ack()
    (to_temporary, to_topic), [receive] = traces.of("send"), traces.of("receive")
    assert [to_temporary.name, to_topic.name] == ["send", "send spans/eu"]
    assert to_temporary.attributes["messaging.destination.temporary"] is True
    assert receive.name == "receive spans/*"
    assert receive.attributes["messaging.destination.name"] == "spans/eu"
    host, port = receive.attributes["server.address"], receive.attributes["server.port"]
    assert f"{host}:{port}" in server


def test_a_request_has_one_span_that_records_its_failure(traces, producer):
    with pytest.raises(ferrymq.TimeoutError):
        producer.request("a", timeout=0)
    [send] = traces.of("send")
    assert send.attributes["error.type"] == "TimeoutError"


def test_asyncio_keeps_the_spans_of_its_tasks_apart(traces, url, queue):
    async def main():
        async with await ferrymq.aio.connect(url) as client:
            producer, consumer = await client.producer(queue), await client.consumer(queue)
            stop = asyncio.Event()

            async def answer(request):
                await asyncio.sleep(0.01)
                await client.reply(request, request.body)

            serving = asyncio.create_task(consumer.run(answer, concurrency=3, stop=stop))
            await asyncio.gather(*(producer.request(body, 30) for body in "abc"))
            stop.set()
            await serving
            await producer.send_nowait("d")
            async with await client.transaction() as tx:
                await tx.send(producer, await tx.receive(consumer, 30))
            (await consumer.receive_batch(1, 30))[0].ack()
            assert producer.counters().sent == 5

    asyncio.run(main())
    *requests, _, _ = traces.of(f"send {queue}")
    replies = [span for span in traces.of("send") if span.name == "send"]
    assert (len(requests), len(traces.of("receive"))) == (3, 2)
    for parents, children in [(requests, traces.of("process")), (traces.of("process"), replies)]:
        assert sorted(it.parent.span_id for it in children) == sorted(
            it.context.span_id for it in parents
        )


def test_uninstrumenting_puts_the_methods_back(trip):
    receive = ferrymq.Consumer.receive
    for _ in range(2):
        ferrymq.otel.instrument(Traces().provider)
    ferrymq.otel.uninstrument()
    assert ferrymq.Consumer.receive is receive
    assert trip("a").trace_context == {}
