import asyncio
import contextlib
import os
import re
import signal
import subprocess
import sys
import threading
import uuid
from pathlib import Path

import pytest

import ferrymq
import ferrymq.aio
from ferrymq import Dispatcher, Mediation, Message

BODIES = {
    "handleBase": None,
    "handleText": "text",
    "handleBytes": b"\0\1",
    "handleMap": {"qty": 3},
    "handleStream": [1, "two"],
    "handleObject": ferrymq.JavaObject(b"\xac\xed\0\5p"),
}


@pytest.fixture
def url():
    """These tests read the bus's own dead letters."""
    yield (bus := f"mem://{uuid.uuid4().hex}")
    ferrymq.destroy_bus(bus)


@contextlib.contextmanager
def running(*loops):
    stop = threading.Event()
    threads = [threading.Thread(target=loop, kwargs={"stop": stop}) for loop in loops]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def take(client, queue):
    with client.consumer(queue, prefetch=0) as consumer:
        message = consumer.receive(timeout=30)
        message.ack()
        return message


def signing(name):
    return lambda message: message.append_body(name)


@pytest.mark.parametrize("kind", [None, "created"])
@pytest.mark.parametrize("default", BODIES)
def test_every_body_type_reaches_its_operation(trip, default, kind):
    names = [*BODIES, "created"]
    dispatcher = Dispatcher({name: lambda body, name=name: (name, body) for name in names})
    name, body = dispatcher.dispatch(trip(Message(BODIES[default], type=kind)))
    assert (name, body, type(body)) == (kind or default, BODIES[default], type(BODIES[default]))


def test_an_unknown_operation_never_falls_back():
    calls = []
    dispatcher = Dispatcher({"handleText": calls.append, "created": calls.append})
    for message, name in [
        (Message("a", type="deleted"), "deleted"),
        (Message(b"a"), "handleBytes"),
    ]:
        with pytest.raises(ferrymq.UnknownOperationError, match=f"{name}.*created, handleText"):
            dispatcher.dispatch(message)
    assert not calls


def test_the_decorator_and_the_second_parameter():
    dispatcher = Dispatcher()

    @dispatcher.on("created")
    def created(body, message):
        return body, message.priority

    with pytest.raises(ferrymq.InvalidArgumentError, match="has a handler already"):
        dispatcher.on("created")(print)
    with pytest.raises(ferrymq.InvalidArgumentError, match="not callable"):
        dispatcher.on("other")("text")
    dispatcher.on("handleText")(len)
    assert dispatcher.dispatch(Message("abc", type="created", priority=7)) == ("abc", 7)
    assert dispatcher.dispatch(Message("abc")) == 3


def test_a_loop_replies_retries_and_dead_letters(client, producer, consumer):
    failures = [ValueError("not yet")]

    def flaky(body, message):
        message.dispose()
        if failures:
            raise failures.pop()
        return Message({"got": body}, type="done")

    dispatcher = Dispatcher({"handleText": str.upper, "flaky": flaky, "count": len})
    with running(lambda stop: dispatcher.run(consumer, stop=stop)):
        producer.send(Message("odd", type="deleted"))
        producer.send(Message("nobody asks for this number", type="count"))
        assert producer.request(Message("abc"), timeout=30).body == "ABC"
        reply = producer.request(Message("x", type="flaky"), timeout=30)
        assert (reply.body, reply.type, reply.is_reply) == ({"got": "x"}, "done", True)
    letter = take(client, "DLQ")
    assert (letter.body, letter.redelivery_count) == ("odd", 0)
    assert re.search('"deleted".*count, flaky, handleText', letter.dead_letter_reason)
    consumer.close()
    assert client.browse(consumer.destination).receive() is None


def test_an_async_loop_replies_and_dead_letters(url, client):
    async def shout(body):
        await asyncio.sleep(0)
        return body.upper()

    async def main():
        async with await ferrymq.aio.connect(url) as service:
            dispatcher, stop = Dispatcher({"handleText": shout}), asyncio.Event()
            consumer, producer = await service.consumer("q"), await service.producer("q")
            with pytest.raises(ferrymq.InvalidArgumentError, match="run_async"):
                dispatcher.run(consumer)
            loop = asyncio.create_task(dispatcher.run_async(consumer, stop=stop))
            await producer.send(b"odd")
            reply = await producer.request(Message("abc"), timeout=30)
            stop.set()
            await loop
            return reply.body

    assert asyncio.run(main()) == "ABC"
    assert "handleBytes" in take(client, "DLQ").dead_letter_reason


def test_a_forked_child_leaves_a_running_mediation_alone(client):
    mediation = Mediation(client, "in", to="out")
    with running(mediation.run):
        client.producer("in").send("before")
        assert take(client, "out").body == "before"
        if (child := os.fork()) == 0:
            status = 1
            try:
                signal.alarm(30)
                with pytest.raises(ferrymq.ForkedError):
                    mediation.stop()
                mediation.close()
                status = 0
            finally:
                os._exit(status)
        assert os.waitpid(child, 0)[1] == 0
        client.producer("in").send("after")
        assert take(client, "out").body == "after"


def test_a_path_of_three_hops_and_its_reply(client):
    allow = "c service temp-queue://*"
    there = Mediation(client, "b", [signing("b")], allow=allow)
    back = Mediation(client, "back", [signing("r")], allow=allow)
    service, inbox = Dispatcher({"handleText": lambda body: body + "!"}), client.consumer("service")
    request = Message(
        ">",
        forward_path=["b", "c", "service"],
        reverse_path=["c", "back", "inbox"],
        reply_priority=8,
        reply_ttl=600,
    )
    with running(there.run, back.run, lambda stop: service.run(inbox, stop=stop)):
        reply = client.producer("a").request(request, timeout=30)
    assert (reply.body, reply.priority, reply.ttl) == (">b!r", 8, 600)
    assert there.is_transacted
    assert there.totals == back.totals == (1, 0, 0)


def test_loops_are_dead_lettered(client):
    client.producer("a").send(Message("round", forward_path=["b", "c", "a"]))
    assert "a routing loop" in take(client, "DLQ").dead_letter_reason
    client.producer("self").send("again")
    with running(Mediation(client, "self", [signing("+")], to="self", max_hops=3).run):
        letter = take(client, "DLQ")
    assert (letter.body, "a routing loop" in letter.dead_letter_reason) == ("again+++", True)


def test_each_outcome_has_its_effect_across_a_bridge(client):
    outages = [ferrymq.Unavailable("the database is down")] * 12

    def choose(message):
        if message.body == "wait" and outages:
            raise outages.pop()
        return {
            "reroute": ferrymq.Reroute("other"),
            "divert": ferrymq.Divert("other"),
            "drop": ferrymq.Drop(),
            "replace": Message("new"),
            "nonsense": 7,
            "wait": None,
        }[message.body]

    for body in ["reroute", "divert", "drop", "fail", "nonsense", "replace", "wait"]:
        client.producer("in").send(Message(body, properties={"traceparent": "00-1-2-01"}))
    with ferrymq.connect(f"mem://{uuid.uuid4().hex}") as far:
        steps = [choose, signing("+")]
        bridge = Mediation(client, "in", steps, to="out", target=far, max_retry_delay=0.002)
        with running(bridge.run):
            arrived = [take(far, queue) for queue in ["other", "other", "out", "out"]]
        assert [each.body for each in arrived] == ["reroute+", "divert", "new+", "wait+"]
        assert all(each.properties == {"traceparent": "00-1-2-01"} for each in arrived)
        assert (bridge.is_transacted, bridge.totals) == (False, (4, 1, 2))
    assert take(client, "DLQ").dead_letter_reason == "KeyError: 'fail'"
    assert "cannot return a int" in take(client, "DLQ").dead_letter_reason


def test_ctrl_c_in_a_handler_loses_nothing(client):
    def interrupt(message):
        if message.body == "second":
            raise KeyboardInterrupt

    for body in ["first", "second"]:
        client.producer("in").send(body)
    with pytest.raises(KeyboardInterrupt), Mediation(client, "in", [interrupt], to="out") as moving:
        moving.run()
    assert take(client, "out").body == "first"
    left = take(client, "in")
    assert (left.body, left.redelivery_count) == ("second", 0)
    with pytest.raises(ferrymq.DisposedError):
        moving.run()


@pytest.mark.parametrize("page", ["mediation", "tree"])
def test_the_guides_example_runs(page):
    guide = (Path(__file__).parents[3] / f"docs/{page}.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", guide, re.DOTALL)
    assert examples
    subprocess.run([sys.executable, "-c", "\n".join(examples)], check=True, timeout=60)
