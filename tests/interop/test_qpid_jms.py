"""Qpid JMS subscribes durably, and receives what ferrymq published while it was away."""

import subprocess
import sys
from pathlib import Path

import ferrymq

HERE = Path(__file__).resolve().parent
LAUNCHER = HERE.parents[1] / "tools" / "broker"


def output(*command):
    return subprocess.run(
        command, stdout=subprocess.PIPE, text=True, timeout=300, check=True
    ).stdout


def test_durable_shared_and_temporary_subscriptions(url, queue):
    jars = output(sys.executable, LAUNCHER, "classpath", "qpid-jms").strip()

    def qpid(step):
        return output("java", "-cp", jars, HERE / "QpidTopics.java", step, url, queue)

    qpid("subscribe")
    with ferrymq.connect(url) as client, client.producer(f"topic://{queue}") as producer:
        for text, wanted in [("a", True), ("b", False), ("c", True)]:
            producer.send(ferrymq.Message(text, properties={"wanted": wanted}))
    assert qpid("resume").splitlines() == ["a c", "local a b c", "gone", "reply"]
