"""One trace goes from Python through Go to Java, each with its real OpenTelemetry SDK."""

from pathlib import Path

from opentelemetry import propagate
from opentelemetry.context import attach, detach
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import ferrymq
import ferrymq.otel

HERE = Path(__file__).parent
BUILD = HERE.parents[1] / "build"
TRACE, CALLER = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
HEADERS = {
    "traceparent": f"00-{TRACE}-{CALLER}-01",
    "tracestate": "vendor=x",
    "baggage": "tenant=t1",
}


def send_within_a_web_request(url, queue):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    ferrymq.otel.instrument(provider)
    token = attach(propagate.extract(HEADERS))
    with ferrymq.connect(url) as client:
        client.producer(queue).send("order")
    detach(token)
    ferrymq.otel.uninstrument()
    [span] = exporter.get_finished_spans()
    own = span.context
    ids = f"{own.trace_id:032x} {own.span_id:016x} {span.parent.span_id:016x}"
    return f"{ids} {own.trace_state.to_header()} {span.name}"


def test_each_span_is_the_child_of_the_one_before(url, queues, run):
    first, second = queues
    python = send_within_a_web_request(url, first)
    go = run(BUILD / "tracing/relay", url, first, second)
    jars = f"{BUILD}/java/ferrymq.jar:{BUILD}/tracing/jars/*"
    tenant, *java = run("java", "-cp", jars, HERE / "Sink.java", url, second)

    parent, names = CALLER, []
    for line in [python, *reversed(go), *java]:
        trace, span, its_parent, state, name = line.split(" ", 4)
        assert (trace, its_parent, state) == (TRACE, parent, "vendor=x"), name
        parent = span
        names.append(name)
    assert names == [f"send {first}", f"process {first}", f"send {second}", f"process {second}"]
    assert tenant == "t1"
