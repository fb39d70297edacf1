import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import ferrymq
from ferrymq import Message


@pytest.fixture(params=["default", "serve"])
def url(request, url, server):
    return server if request.param == "serve" else url


def test_many_requests_are_in_flight_at_once(client, producer, consumer):
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda body: producer.request(body, timeout=30).body, "abcdefgh")
        for request in reversed([consumer.receive(10) for _ in range(8)]):
            client.reply(request, request.body.upper())
            request.ack()
        assert "".join(replies) == "ABCDEFGH"


def test_a_reply_carries_what_was_asked_for_and_given(client, producer, consumer):
    pending = producer.start_request(Message("?", correlation_id="order-7", reply_priority=8))
    with pytest.raises(TimeoutError, match="no reply"):
        pending.reply(0)
    request = consumer.receive(10)
    client.anonymous_producer().send(request.reply({"a": 1}, properties={"b": 2}, type="quote"))
    request.ack()
    reply = pending.reply(10)
    assert (reply.body, reply.properties["b"], reply.type) == ({"a": 1}, 2, "quote")
    assert (reply.is_reply, reply.correlation_id, reply.priority) == (True, "order-7", 8)
    reply.ack()


def test_a_request_that_ran_out_of_time_is_forgotten(client, producer, consumer):
    message = Message("?", correlation_id="same")
    for _ in range(2):
        with pytest.raises(ferrymq.TimeoutError):
            producer.request(message, timeout=0.01)


def test_disposal_ends_the_wait_for_a_reply(producer):
    pending = producer.start_request("?")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(pending.reply, 30)
        pending.dispose()
        assert isinstance(waiting.exception(), ferrymq.DisposedError)


def test_a_suffix_names_a_topic_under_the_prefix(client, producer, consumer):
    pending = producer.start_request(Message("?", reply_to_suffix="quotes"))
    request = consumer.receive(10)
    assert request.reply_to == f"topic://{client.reply_prefix}/quotes"
    client.reply(request, "!")
    request.ack()
    assert pending.reply(10).body == "!"


def test_only_a_request_has_a_reply(client):
    with pytest.raises(ferrymq.InvalidArgumentError, match="no reply_to"):
        client.reply(Message("?"), "!")
    with pytest.raises(ferrymq.InvalidArgumentError, match="expected a Message"):
        client.reply("?", "!")


def test_a_client_that_has_replied_is_still_collected(url, queue, consumer):
    service = ferrymq.connect(url)
    service.reply(Message(reply_to=queue), "!")
    watched = weakref.ref(service)
    del service
    assert watched() is None
    assert consumer.receive(10).body == "!"
