"""A trace goes through Qpid JMS, with its own tracer or with OpenTelemetry's agent."""

import sys
from pathlib import Path

import pytest

import ferrymq

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
TRACE, SPAN = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
AGENT = [
    f"-javaagent:{ROOT}/build/tracing/opentelemetry-javaagent.jar",
    *(f"-Dotel.{signal}.exporter=none" for signal in ("traces", "metrics", "logs")),
    # By itself it stays out of a program that is run from its source.
    "-Dotel.javaagent.enabled=true",
    "-Dotel.instrumentation.common.default-enabled=false",
    "-Dotel.instrumentation.jms.enabled=true",
    "-XX:TieredStopAtLevel=1",
]


@pytest.mark.parametrize("how", ["tracer", "agent"])
def test_it_reads_our_context_and_we_read_its_own(url, queues, run, how):
    [qpid] = run(sys.executable, ROOT / "tools/broker", "classpath", "qpid-jms")
    java = [
        "java",
        *(AGENT if how == "agent" else []),
        "-cp",
        f"{qpid}:{ROOT}/build/tracing/jars/*",
    ]
    message = ferrymq.Message("old")
    message.trace_context = {"traceparent": f"00-{TRACE}-{SPAN}-01", "tracestate": "vendor=x"}
    with ferrymq.connect(url) as client:
        client.producer(queues[0]).send(message)
        run(*java, HERE / "QpidRelay.java", url, *queues, how)
        answer = client.consumer(queues[1]).receive(30)
        answer.ack()
    _, trace, span, _ = answer.trace_context["traceparent"].split("-")
    assert (answer.body, trace, answer.trace_context["tracestate"]) == ("new", TRACE, "vendor=x")
    assert span != SPAN
    assert ("traceparent" in answer.properties) == (how == "agent")
