import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

import pytest

import ferrymq
from ferrymq import Message

PRICE_FEED = Path(__file__).parents[3] / "examples/price_feed"
CONFIG = '[[topic]]\nname = "kept/>"\ncache_messages = 2\nretain_age = "1h"\n'


@pytest.fixture(params=["mem", "serve"])
def bus(request, tmp_path, queue, serve):
    config = tmp_path / "bus.toml"
    config.write_text(CONFIG)
    if request.param == "serve":
        client = ferrymq.connect(serve("--config", config).url, acknowledge="auto")
    else:
        client = ferrymq.connect(f"mem://{queue}", bus_config=config, acknowledge="auto")
    with client:
        yield client


def publish(client, topic, *bodies):
    with client.producer(topic) as producer:
        return [producer.send(body) for body in bodies]


def bodies(consumer, count):
    return [consumer.receive(10).body for _ in range(count)]


def test_a_subscription_keeps_messages_until_it_is_deleted(bus):
    bus.consumer("topic://prices/>", subscription="audit").close()
    publish(bus, "topic://other", "other")
    publish(bus, "topic://prices/eu", "kept", "deleted")
    with bus.consumer("topic://prices/>", subscription="audit") as audit:
        assert bodies(audit, 1) == ["kept"]
    bus.unsubscribe("audit")
    with pytest.raises(ferrymq.NotFoundError, match="audit"):
        bus.unsubscribe("audit")
    with bus.consumer("topic://prices/>", subscription="audit") as audit:
        publish(bus, "topic://prices/eu", "new")
        assert bodies(audit, 1) == ["new"]


def test_a_shared_subscription_gives_each_message_once(bus):
    options = {"subscription": "work", "shared": True, "durable": False, "prefetch": 0}
    first, second = (bus.consumer("topic://jobs", **options) for _ in range(2))
    publish(bus, "topic://jobs", "a", "b")
    assert bodies(first, 1) + bodies(second, 1) == ["a", "b"]


def test_no_local_leaves_out_the_clients_own(url, client, queue):
    topic = f"topic://{queue}"
    subscriber = client.consumer(topic, no_local=True)
    publish(client, topic, "own")
    with ferrymq.connect(url) as other:
        publish(other, topic, "other")
    assert bodies(subscriber, 1) == ["other"]


def test_a_direct_buffer_drops_and_says_so(bus):
    slow = bus.consumer("topic://ticks", direct_buffer=2, direct_overflow="drop_newest")
    witness = bus.consumer("topic://ticks")
    publish(bus, "topic://ticks", *[Message(body, delivery_mode="direct") for body in "abcd"], "z")
    assert bodies(witness, 5) == [*"abcdz"]
    assert bodies(slow, 2) == ["a", "b"]
    last = slow.receive(10)
    assert (last.body, last.internal_discard or last.broker_discard) == ("z", True)


def test_the_cache_comes_before_live_messages(bus):
    publish(bus, "topic://kept/a", "old", "last")
    late = bus.consumer("topic://kept/>", cache_last=1)
    publish(bus, "topic://kept/a", "live")
    received = late.receive(10), late.receive(10)
    assert [(each.body, each.is_cached) for each in received] == [("last", True), ("live", False)]


def test_replay_takes_a_name_an_id_or_a_time(bus):
    publish(bus, "topic://kept/a", "a")
    time.sleep(0.02)
    between = time.time()
    time.sleep(0.02)
    publish(bus, "topic://kept/a", "b")
    first = bus.consumer("topic://kept/a", replay="beginning").receive(10)
    assert first.body == "a"
    for start in first.system_id, between, datetime.fromtimestamp(between):
        assert bodies(bus.consumer("topic://kept/a", replay=start), 1) == ["b"]
    with pytest.raises(ferrymq.InvalidArgumentError, match="replay"):
        bus.consumer("topic://kept/a", replay=True)


def test_a_temporary_topic_reaches_each_subscriber(bus):
    with bus.temporary_topic() as topic:
        assert topic.destination.startswith("temp-topic://")
        with bus.consumer(topic) as first, bus.consumer(topic) as second:
            publish(bus, topic, "hello")
            assert bodies(first, 1) + bodies(second, 1) == ["hello", "hello"]
    assert repr(topic) == "<ferrymq.TemporaryTopic disposed>"


def test_the_price_feed_example(serve):
    url = serve("--config", PRICE_FEED / "bus.toml").url

    def last_round(rounds):
        command = [sys.executable, PRICE_FEED / "publish.py", url, str(rounds)]
        printed = subprocess.check_output(command, text=True, timeout=60).splitlines(keepends=True)
        return [line for line in printed if line.startswith("fx/")][-2:]

    last = last_round(3)
    command = [sys.executable, PRICE_FEED / "watch.py", url, "prices/fx/*"]
    with subprocess.Popen(["timeout", "60", *command], stdout=subprocess.PIPE, text=True) as watch:
        try:
            assert {watch.stdout.readline() for _ in last} == {f"last {line}" for line in last}
            live = last_round(1)
            assert {watch.stdout.readline() for _ in live} == {f"live {line}" for line in live}
        finally:
            watch.terminate()
