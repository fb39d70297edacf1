"""Disposal, collection and threads."""

import contextlib
import gc
import logging
import random
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import pytest

import ferrymq
from ferrymq import Message


def test_closing_a_client_disposes_its_children_but_not_their_messages(client, producer, consumer):
    producer.send("kept")
    message = consumer.receive(timeout=10)
    children = [producer, consumer, client.temporary_queue(), client.transaction()]
    client.close()
    client.close()
    assert all(child.is_disposed for child in [client, *children])
    assert (message.is_disposed, message.body_length) == (False, 4)
    for use in consumer.receive, producer.flush, lambda: producer.send_nowait("x"), client.check:
        with pytest.raises(ferrymq.DisposedError):
            use()


def test_an_unsettled_message_keeps_its_consumer_and_client(client, url, queue):
    client.producer(queue).send("x")
    other = ferrymq.connect(url)
    message, collected = other.consumer(queue).receive(timeout=10), weakref.ref(other)
    del other
    gc.collect()
    assert not collected().is_disposed
    message.ack()
    assert collected() is None
    assert client.consumer(queue).receive(timeout=0.3) is None


def test_a_collected_consumer_hands_its_messages_back(client, producer, queue):
    producer.send("x")
    client.consumer(queue).receive(timeout=10)
    assert client.consumer(queue).receive(timeout=10).body == "x"


def test_warnings_reach_logging(producer, consumer, queue):
    records = SimpleQueue()
    handler = logging.Handler()
    handler.emit = records.put
    logging.getLogger("ferrymq").addHandler(handler)
    try:
        producer.send("forgotten")
        consumer.receive(timeout=10).dispose()
        while queue not in (record := records.get(timeout=10)).getMessage():
            pass
    finally:
        logging.getLogger("ferrymq").removeHandler(handler)
    assert record.levelno == logging.WARNING
    assert "acknowledg" in record.getMessage()


def until_closed(action):
    # A call that the close cuts short may say what became of it instead.
    with contextlib.suppress(ferrymq.Error):
        while True:
            action()
    with pytest.raises(ferrymq.DisposedError):
        while True:
            with contextlib.suppress(ferrymq.IllegalStateError):
                action()


def race(pool, url, queue, chance):
    client = ferrymq.connect(url)
    producer, consumer, shared = client.producer(queue), client.consumer(queue), Message("x")

    def receive(timeout):
        if message := consumer.receive(timeout):
            assert message.body == "x"
            message.ack()

    def close(delay, order, how):
        time.sleep(delay)
        for each in order:
            with contextlib.suppress(ferrymq.Error):
                getattr(each, how, each.dispose)()

    actions = [
        lambda: producer.send(shared),
        lambda: producer.send_nowait(shared.clone()),
        lambda: receive(None),
        lambda: receive(0.001),
    ]
    delay, everything = chance.uniform(0, 0.005), [client, producer, consumer, shared]
    running = [pool.submit(until_closed, action) for action in actions]
    for how in "close", "dispose":
        running.append(pool.submit(close, delay, chance.sample(everything, 4), how))
    for future in running:
        future.result(timeout=60)
    assert all(each.is_disposed for each in everything)


def test_close_races_other_calls(queue):
    chance = random.Random(5)
    with ThreadPoolExecutor(6) as pool:
        for number in range(300):
            race(pool, f"mem://{queue}-{number}", queue, chance)
            ferrymq.destroy_bus(f"mem://{queue}-{number}")


def race_every_call(pool, bus, chance):
    client = bus.connect(retry_delay=0)
    producer, consumer = client.producer("q", report_outcomes=True), client.consumer("q")
    tx, inbox, selector = client.transaction(), client.temporary_queue(), ferrymq.Selector("n > 1")
    producer.send(Message("x", reply_to=inbox))
    received, own = consumer.receive(10), Message("x", properties={"n": 2})
    request, graph, spare = producer.start_request(own), ferrymq.Graph("JSON:"), Message("{}")
    dispatcher = ferrymq.Dispatcher({"handleText": str.upper})
    mediation = ferrymq.Mediation(client, "q", [lambda copy: copy.append_body("m")], to="out")
    calls = [
        lambda: client.producer("q").close(),
        lambda: client.anonymous_producer().dispose(),
        lambda: client.consumer("topic://t", subscription="s").close(),
        lambda: client.unsubscribe("s"),
        lambda: list(client.browse("q")),
        lambda: client.temporary_topic().destination,
        lambda: client.reply(received, "y"),
        lambda: (client.check(), client.reply_prefix, inbox.destination),
        client.next_change,
        lambda: (producer.send_nowait(own), producer.flush(), producer.next_outcome()),
        lambda: producer.request(own),
        request.reply,
        lambda: consumer.receive_batch(3),
        lambda: consumer.run(lambda message: message.nack(), concurrency=2),
        consumer.recover,
        lambda: (tx.receive(consumer), tx.send(producer, own), tx.commit()),
        lambda: (tx.send(producer, received), tx.rollback()),
        lambda: chance.choice([received.ack, received.nack, received.reject])(),
        lambda: (received.clone(), received.encode(), received.dump(), dict(received.properties)),
        lambda: (own.append_body("y"), own.properties.update(n=3), own.body, own.read_body()),
        lambda: selector.matches(own),
        lambda: (dispatcher.dispatch(own), dispatcher.on(str(chance.random()))(print)),
        lambda: dispatcher.run(consumer),
        mediation.run,
        lambda: (mediation.totals, ferrymq.Mediation(client, "idle").stop()),
        lambda: (client.counters(), producer.counters(), consumer.counters()),
        lambda: (graph.__setitem__("a", 1), graph["a"], graph.__delitem__("a"), bytes(graph)),
        lambda: (spare.set_graph(graph.convert()), spare.graph(), spare.graph_bytes()),
        lambda: (spare.append_attachment(b"a"), spare.set_qualified("user.n", 1), spare.reset()),
        lambda: [getattr(received, name) for name in dir(received) if name[0] != "_"],
        lambda: (bus.listen(), bus.cut_connections(), bus.url),
    ]
    everything = [client, producer, consumer, tx, inbox, selector, received, own, request]
    everything += [graph, spare, dispatcher, mediation, bus]

    def repeat(call):
        while not all(each.is_disposed for each in everything):
            try:
                call()
            except ferrymq.Error as error:
                assert not isinstance(error, ferrymq.InternalError), error
            time.sleep(0.0005)

    running = [pool.submit(repeat, call) for call in calls]
    time.sleep(chance.uniform(0, 0.01))
    running += [pool.submit(each.dispose) for each in chance.sample(everything * 2, 28)]
    for future in running:
        future.result(timeout=60)


def test_dispose_races_every_other_call():
    chance = random.Random(6)
    with ThreadPoolExecutor(40) as pool:
        for _ in range(30):
            with ferrymq.testing.Bus() as bus:
                race_every_call(pool, bus, chance)


def test_threads_never_see_each_others_messages(client, producer, consumer):
    for number in range(3000):
        producer.send_nowait(Message(str(number), id=str(number), properties={"n": number}))
    producer.flush()

    def receive(_):
        with consumer.receive(timeout=30) as message:
            message.ack()
            assert message.id == message.body == message.read_body().decode()
            return message.properties["n"]

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(receive, range(3000))) == [*range(3000)]


def test_a_message_is_read_while_another_thread_changes_it():
    message, done = Message(b""), threading.Event()

    def change():
        while not done.is_set():
            for body in bytes(5000), b"", bytes(50_000), "x" * 3000:
                message.body = body

    with ThreadPoolExecutor(1) as pool:
        changing = pool.submit(change)
        try:
            seen = {message.body for _ in range(20_000)}
        finally:
            done.set()
        changing.result()
    assert seen <= {bytes(5000), b"", bytes(50_000), "x" * 3000}
