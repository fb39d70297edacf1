import contextlib
import copy
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

import ferrymq
from ferrymq import InvalidArgumentError, Message

QUIET = 0.2


def fill(producer, count):
    for number in range(count):
        producer.send_nowait(Message(str(number), properties={"n": number}))
    producer.flush()


def left_in(client, queue):
    with client.browse(queue) as browser:
        return [message.body for message in browser]


def test_the_receipt_tells_what_was_stamped(producer, consumer):
    message = Message("hello", ttl=3600)
    receipt = producer.send(message)
    received = consumer.receive(timeout=10)
    received.ack()
    assert (receipt.id, receipt.timestamp) == (received.id, received.timestamp)
    assert (receipt.expiration, receipt.delivery_time) == (received.expiration, None)
    assert message.id is None
    assert producer.send(Message(id=7))[:2] == (7, 2)


def test_pipelined_sends_keep_their_order_past_the_window(client, queue, consumer):
    producer = client.producer(queue, send_window=3)
    assert [producer.send_nowait(str(number)) for number in range(200)] == [*range(1, 201)]
    producer.flush()
    bodies = []
    while len(bodies) < 200:
        batch = consumer.receive_batch(7, timeout=10)
        assert 1 <= len(batch) <= 7
        for message in batch:
            bodies.append(int(message.body))
            message.ack()
    assert bodies == [*range(200)]
    assert consumer.receive_batch(7, timeout=0) == consumer.receive_batch(0) == []
    assert consumer.receive(timeout=0.01) is None


def test_selectors_and_browsing(client, producer, queue):
    fill(producer, 4)
    assert [message.body for message in client.browse(queue, "n > 1")] == ["2", "3"]
    with client.consumer(queue, selector="n = 2", acknowledge="auto") as consumer:
        assert consumer.receive(timeout=10).body == "2"
    assert left_in(client, queue) == ["0", "1", "3"]


@pytest.mark.parametrize(
    ("mode", "left"),
    [("explicit", ["0", "2"]), ("client", ["2"]), ("auto", ["2"]), ("duplicates_ok", ["2"])],
)
def test_acknowledgement_modes(client, producer, queue, mode, left):
    fill(producer, 3)
    with client.consumer(queue, acknowledge=mode) as consumer:
        received = [consumer.receive(timeout=10), consumer.receive(timeout=10)]
        received[1].ack()
        received[1].ack()
    assert left_in(client, queue) == left


def test_nack_and_recover_bring_a_message_back(producer, consumer):
    producer.send("again")
    consumer.receive(timeout=10).nack()
    second = consumer.receive(timeout=10)
    consumer.recover()
    third = consumer.receive(timeout=10)
    third.ack()
    assert (second.redelivery_count, third.redelivery_count, third.body) == (1, 2, "again")


def test_reject_dead_letters(client, producer, consumer, queue):
    producer.send(Message("bad", properties={"test": queue}))
    consumer.receive(timeout=10).reject("no such product")
    dead = client.consumer("DLQ", selector=f"test = '{queue}'").receive(timeout=10)
    dead.ack()
    assert dead.body == "bad"


def test_an_ack_after_the_close_says_what_will_happen(producer, consumer):
    producer.send("late")
    message = consumer.receive(timeout=10)
    consumer.close()
    with pytest.raises(ferrymq.Error, match="redelivered"):
        message.ack()
    assert message.body == "late"


def test_replies_come_to_a_temporary_queue(client, trip):
    with client.temporary_queue() as replies, client.consumer(replies) as consumer:
        request = trip(Message("ping", reply_to=replies))
        assert request.reply_to == replies.destination
        client.producer(request.reply_to).send("pong")
        reply = consumer.receive(timeout=10)
        reply.ack()
    assert reply.body == "pong"


def test_a_failed_pipelined_send_is_reported_by_flush_or_close(small_bus):
    with ferrymq.connect(small_bus, when_full="fail") as client:
        producer = client.producer("full")
        producer.send(bytes(600))
        with pytest.raises(ferrymq.FullError):
            producer.send(bytes(600))
        producer.send_nowait(bytes(600))
        with pytest.raises(ferrymq.FullError):
            producer.flush()
        with pytest.raises(ferrymq.FullError), producer:
            producer.send_nowait(bytes(600))


def test_outcomes_carry_the_correlation_key(small_bus):
    with ferrymq.connect(small_bus) as client:
        producer = client.producer("full", when_full="fail", report_outcomes=True)
        producer.send_nowait(Message(bytes(600), correlation_key={"row": 1}))
        assert producer.next_outcome(timeout=10) == (1, {"row": 1}, None)
        producer.send_nowait(bytes(600))
        sequence, key, error = producer.next_outcome(timeout=10)
        assert (sequence, key, type(error)) == (2, None, ferrymq.FullError)
        assert producer.next_outcome(timeout=0.01) is None


def test_a_send_that_times_out_is_not_sent_later(small_bus):
    with ferrymq.connect(small_bus) as client:
        client.producer("full").send("first" * 120)
        producer = client.producer("full")
        with pytest.raises(TimeoutError, match="nothing was sent"):
            producer.send("second", timeout=0.05)
        consumer = client.consumer("full", acknowledge="auto")
        assert [message.body for message in consumer.messages(QUIET)] == ["first" * 120]


def test_a_transaction_commits_on_leaving(client, producer, queue):
    fill(producer, 2)
    with client.consumer(queue) as consumer, client.transaction() as tx:
        assert tx.receive(consumer, timeout=10).body == "0"
        tx.send(client.producer(f"{queue}-out"), "done")
        assert left_in(client, f"{queue}-out") == []
    assert tx.is_disposed
    assert (left_in(client, queue), left_in(client, f"{queue}-out")) == (["1"], ["done"])


@pytest.mark.parametrize("failure", [KeyError, KeyboardInterrupt])
def test_a_transaction_rolls_back_on_an_exception(client, producer, consumer, queue, failure):
    fill(producer, 2)
    with pytest.raises(failure), client.transaction() as tx:
        tx.receive(consumer, timeout=10)
        tx.send(client.producer(f"{queue}-out"), "done")
        raise failure
    again = [consumer.receive(timeout=10), consumer.receive(timeout=10)]
    assert [(message.body, message.redelivered) for message in again] == [("0", True), ("1", False)]
    assert left_in(client, f"{queue}-out") == []


def test_a_transaction_can_be_ended_by_hand(client, producer, queue):
    tx = client.transaction()
    for body, end in [("kept", tx.commit), ("undone", tx.rollback), ("dropped", tx.dispose)]:
        tx.send(producer, body)
        end()
    assert left_in(client, queue) == ["kept"]


def test_threads_run_their_own_transactions(client, producer, queue):
    fill(producer, 40)
    consumer, results = client.consumer(queue), client.producer(f"{queue}-out")

    def move(_):
        with client.transaction() as tx:
            tx.send(results, tx.receive(consumer, timeout=30))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(move, range(40)))
    consumer.close()
    assert sorted(map(int, left_in(client, f"{queue}-out"))) == [*range(40)]
    assert left_in(client, queue) == []


@pytest.mark.parametrize("mode", ["explicit", "auto"])
def test_a_failed_handler_is_logged_and_retried(client, producer, queue, caplog, mode):
    fill(producer, 3)
    seen, stop = [], threading.Event()

    def handler(message):
        seen.append(message.body)
        if len(seen) == 1:
            raise KeyError("once")
        if len(seen) == 4:
            stop.set()

    with client.consumer(queue, acknowledge=mode) as consumer:
        consumer.run(handler, stop=stop)
    assert sorted(seen) == ["0", "0", "1", "2"]
    assert "KeyError: 'once'" in caplog.text
    assert left_in(client, queue) == []


def test_handlers_run_at_the_chosen_concurrency(client, producer, consumer, queue):
    fill(producer, 4)
    stop = threading.Event()
    together = threading.Barrier(4, action=stop.set, timeout=10)
    consumer.run(lambda _: together.wait(), concurrency=4, stop=stop)
    consumer.close()
    assert left_in(client, queue) == []


@pytest.mark.parametrize("settle", [ferrymq.Message.ack, id])
def test_a_handler_may_dispose_its_message(client, producer, consumer, queue, caplog, settle):
    producer.send("mine")
    stop = threading.Event()
    consumer.run(lambda message: (settle(message), message.dispose(), stop.set()), stop=stop)
    consumer.close()
    assert "could not be settled" not in caplog.text
    assert left_in(client, queue) == []


def test_an_exit_in_a_handler_ends_the_loop_and_keeps_the_message(client, producer, consumer):
    producer.send("kept")

    def handler(_):
        raise SystemExit

    with pytest.raises(SystemExit):
        consumer.run(handler, concurrency=2)
    assert consumer.receive(timeout=10).body == "kept"


def test_an_async_handler_is_refused_and_acknowledges_nothing(producer, consumer):
    producer.send("kept")

    async def handler(_):
        pass

    with pytest.raises(InvalidArgumentError, match="async"):
        consumer.run(handler)
    assert consumer.receive(timeout=10).body == "kept"


def test_a_generator_is_refused_as_a_handler(client, producer, consumer):
    producer.send("kept")

    def plain(_):
        yield

    async def awaited(_):
        yield

    stopped = threading.Event()
    stopped.set()
    for handler in plain, awaited:
        with pytest.raises(InvalidArgumentError, match="generator"):
            consumer.run(handler, stop=stopped)
        with pytest.raises(InvalidArgumentError, match="generator"):
            ferrymq.Dispatcher({"handleText": handler})
        with pytest.raises(InvalidArgumentError, match="generator"):
            ferrymq.Mediation(client, consumer.destination, [handler])
    assert consumer.receive(timeout=10).body == "kept"


@pytest.mark.parametrize("loop", [list, lambda consumer: consumer.run(print, concurrency=2)])
def test_closing_ends_a_loop(consumer, loop):
    closer = threading.Timer(0.05, consumer.close)
    closer.start()
    assert not loop(consumer)
    closer.join()


def test_a_file_bus_keeps_messages(tmp_path):
    with ferrymq.connect(tmp_path.as_uri()) as client:
        client.producer("kept").send_nowait("still here")
    with ferrymq.connect(tmp_path.as_uri()) as client:
        assert left_in(client, "kept") == ["still here"]


@pytest.mark.parametrize("ttl", [90, 90.0, timedelta(seconds=90), "90s"])
def test_durations_are_seconds(client, queue, ttl):
    receipt = client.producer(queue, ttl=ttl, priority=None, native={"a": "b"}).send("x")
    assert receipt.expiration - receipt.timestamp == pytest.approx(90, abs=1e-3)


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda c: ferrymq.connect("http://localhost"), "unknown scheme"),
        (lambda c: ferrymq.connect(None), "URL"),
        (lambda c: ferrymq.connect("mem://", prefech=1), "prefetch"),
        (lambda c: ferrymq.connect("mem://", password=b"x"), "password"),
        (lambda c: c.producer(""), "destination"),
        (lambda c: c.producer("a\0b"), "NUL"),
        (lambda c: c.producer("q", selector="a = 1"), "selector"),
        (lambda c: c.producer("q", send_timeout=-1), "send_timeout"),
        (lambda c: c.producer("q").send(None), "Message"),
        (lambda c: c.producer("q").send_nowait(5), "body"),
        (lambda c: c.consumer("q", selector="a >"), "expected"),
        (lambda c: c.consumer("q", selector="a = 1\0 AND b = 2"), "NUL"),
        (lambda c: c.consumer("q").receive("1s"), "timeout"),
        (lambda c: c.consumer("q").receive(float("nan")), "timeout"),
        (lambda c: c.consumer("q").receive_batch(-1), "limit"),
        (lambda c: c.consumer("q").run(print, concurrency=0), "concurrency"),
        (lambda c: c.transaction().send(c.consumer("q"), "x"), "Producer"),
        (lambda c: c.transaction().send(ferrymq.connect("mem://").producer("q"), "x"), "another"),
        (lambda c: c.close(timeout=-1), "timeout"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause(client, misuse, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        misuse(client)


def test_a_refused_connection_shows_no_password():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectionError, match="refused") as raised:
            ferrymq.connect(f"amqp://user:s3cret@127.0.0.1:{unused.getsockname()[1]}")
    assert isinstance(raised.value, ferrymq.Error)
    assert "s3cret" not in repr(raised.value)


def test_repr_shows_no_password():
    with ferrymq.connect("mem://?user=me&password=s3cret", client_id="named") as client:
        assert repr(client) == "<ferrymq.Client 'named'>"


def test_a_destroyed_bus_fails_its_clients(queue):
    client = ferrymq.connect(f"mem://{queue}")
    consumer = client.consumer(queue)
    client.check()
    ferrymq.destroy_bus(f"mem://{queue}")
    for use in lambda: consumer.receive(10), client.check, lambda: consumer.run(print):
        with pytest.raises(ferrymq.ConnectionError):
            use()


def test_a_client_cannot_be_copied(client):
    with pytest.raises(TypeError, match="cannot be pickled or copied"):
        copy.deepcopy(client)
    client.check()


@pytest.mark.parametrize("is_transacted", [False, True])
def test_a_poison_message_is_dead_lettered_and_the_rest_handled(
    ferrymq_bus, tmp_path, is_transacted
):
    config = tmp_path / "bus.toml"
    config.write_text('[[queue]]\nname = "q"\nmax_deliveries = 3\n')
    client, seen, stop = (
        ferrymq_bus.connect(bus_config=config, retry_delay=0),
        [],
        threading.Event(),
    )
    producer, consumer = client.producer("q"), client.consumer("q")
    for body in "bad", "a", "b":
        producer.send(body)

    def handle(message):
        seen.append((message.body, message.redelivered))
        if len(seen) == 5:
            stop.set()
        if message.body == "bad":
            raise KeyError

    while is_transacted and not stop.is_set():
        with contextlib.suppress(KeyError), client.transaction() as tx:
            handle(tx.receive(consumer, 10))
    consumer.run(handle, stop=stop)
    assert sorted(seen) == [("a", False), ("b", False), ("bad", False), *[("bad", True)] * 2]
    assert client.consumer("DLQ", acknowledge="auto").receive(10).body == "bad"
    assert consumer.receive(0.05) is None


def test_a_slow_consumer_hoards_only_its_prefetch(client, producer, queue):
    for number in range(100):
        producer.send_nowait(str(number))
    producer.flush()
    slow = client.consumer(queue, prefetch=10, acknowledge="auto")
    slow.receive(10)
    fast = client.consumer(queue, acknowledge="auto")
    assert all(fast.receive(10) for _ in range(100 - 11))
