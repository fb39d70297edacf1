"""Signals, forks, exit and memory, each in a process of its own."""

import signal
import socket
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import ferrymq

PRELUDE = """
import os, signal, sys, threading, time, ferrymq
signal.signal(signal.SIGINT, signal.default_int_handler)
url, queue = sys.argv[1:]
"""


@contextmanager
def running(*arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", *arguments], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def program(url, queue, *parts):
    # Python itself warns of any fork in a process with threads.
    quiet = "-Wignore:This process:DeprecationWarning"
    return running(quiet, "-c", PRELUDE + "\n".join(map(textwrap.dedent, parts)), url, queue)


def finish(process):
    printed, complaints = process.communicate(timeout=120)
    assert (process.returncode, complaints) == (0, "")
    return printed.split()


def bodies(url, queue):
    with ferrymq.connect(url) as client:
        return [message.body for message in client.browse(queue)]


def interrupt(process):
    assert process.stdout.readline() == "waiting\n"
    time.sleep(0.2)
    process.send_signal(signal.SIGINT)


@pytest.mark.parametrize(
    "call",
    [
        "consumer.receive()",
        "consumer.receive_batch(5)",
        "list(consumer)",
        "consumer.run(print, concurrency=3)",
        "client.transaction().receive(consumer)",
        "blocked.send('never')",
        "[blocked.send_nowait('later') for _ in range(2)]",
        "blocked.send_nowait('later'), blocked.flush()",
        "blocked.send_nowait('later'), blocked.close()",
        "blocked.next_outcome()",
    ],
)
def test_ctrl_c_interrupts_a_blocking_call_and_loses_nothing(small_bus, call):
    code = f"""
        with ferrymq.connect(url, send_timeout=3600, close_timeout=3600) as client:
            client.producer("full").send("x" * 600)
            blocked = client.producer("full", send_window=1, report_outcomes=True)
            consumer = client.consumer(queue, acknowledge="auto")
            try:
                print("waiting")
                {call}
            except KeyboardInterrupt:
                client.producer(queue).send("usable")
                print(consumer.receive(10).body)
                for message in client.consumer("full", acknowledge="auto").messages(0.3):
                    print(message.body[:5])
    """
    with program(small_bus, "empty", code) as process:
        interrupt(process)
        assert finish(process) == ["usable", "xxxxx"] + ["later"] * ("later" in call)


def test_ctrl_c_interrupts_a_connect():
    code = """
        try:
            print("waiting")
            ferrymq.connect(url, connect_timeout=3600)
        except KeyboardInterrupt:
            print("interrupted")
    """
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"amqp://127.0.0.1:{silent.getsockname()[1]}"
        with program(url, "", code) as process:
            interrupt(process)
            assert finish(process) == ["interrupted"]


def test_no_signal_is_swallowed_by_a_finalizer():
    code = """
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for _ in range(300):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.001)
                while True:
                    ferrymq.Message(b"x")
            except KeyboardInterrupt:
                pass
    """
    with program("", "", code) as process:
        finish(process)


def test_a_forked_child_leaves_the_parents_connection_alone(server, queue):
    code = """
        client = ferrymq.connect(url)
        producer, message = client.producer(queue), ferrymq.Message("child")
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
            producer.send("parent")
        else:
            for use in producer.send, producer.send_nowait, lambda _: client.consumer(queue):
                try:
                    use(message)
                except ferrymq.ForkedError as error:
                    print("fork" in str(error))
            producer.close()
            ferrymq.connect(url).producer(queue).send_nowait(message)
    """
    with program(server, queue, code) as process:
        assert finish(process) == ["True"] * 3
    assert bodies(server, queue) == ["child", "parent"]


OPEN = """
    client = ferrymq.connect(url)
    producer, idle = client.producer(queue), client.consumer(queue + "-idle")
    for number in range(500):
        producer.send_nowait(str(number))
"""


@pytest.mark.parametrize(
    "ending",
    [
        "",
        "del client, producer, idle",
        "client.transaction().send(producer, 'uncommitted')",
        "threading.Thread(target=idle.receive, daemon=True).start()",
        "threading.Thread(target=lambda: idle.run(print, concurrency=2), daemon=True).start()",
        "import atexit; atexit.register(client.close)",
    ],
)
def test_exit_flushes_what_is_open(server, queue, ending):
    with program(server, queue, OPEN, ending) as process:
        assert finish(process) == []
    assert bodies(server, queue) == [*map(str, range(500))]


def test_an_uncaught_exception_flushes_too(server, queue):
    with program(server, queue, OPEN, "raise KeyError('mine')") as process:
        complaints = process.communicate(timeout=120)[1]
    assert process.returncode == 1
    assert complaints.startswith("Traceback") and complaints.endswith("KeyError: 'mine'\n")
    assert len(bodies(server, queue)) == 500


def test_what_exit_cannot_flush_is_reported(small_bus):
    code = """
        client = ferrymq.connect(url, close_timeout=0.05)
        client.producer(queue).send(bytes(600))
        producer = client.producer(queue)
        producer.send_nowait("lost")
    """
    with program(small_bus, "full", code) as process:
        assert "time limit for closing" in process.communicate(timeout=120)[1]


def test_memory_stays_flat_when_nothing_is_disposed():
    code = """
        import gc, resource
        from ferrymq._abi import ferry_live_handles

        client = ferrymq.connect(url)
        producer, consumer, body = client.producer(queue), client.consumer(queue), bytes(10240)

        def exchange(count):
            for _ in range(count):
                producer.send_nowait(body)
                consumer.receive(10).ack()
                assert consumer.receive(0) is None
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024

        handles = ferry_live_handles()
        gc.disable()
        warm = exchange(1000)
        print(exchange(100_000) - warm, ferry_live_handles() - handles)
    """
    with program("mem://", "flat", code) as process:
        mebibytes, handles = map(int, finish(process))
    assert mebibytes < 100
    assert handles <= 0


BUSY = "end = time.monotonic() + 3\nwhile time.monotonic() < end: pass"


@pytest.mark.parametrize(
    "work",
    [
        f"message = consumer.receive(10)\n{BUSY}\nmessage.ack()",
        "stop = threading.Event()\nconsumer.run(lambda _: (time.sleep(3), stop.set()), stop=stop)",
    ],
    ids=["computing", "sleeping handler"],
)
def test_heartbeats_flow_while_the_application_is_busy(work):
    pytest.importorskip("proton")
    with running(Path(__file__).with_name("impatient_peer.py")) as peer:
        connect = "client = ferrymq.connect(url); consumer = client.consumer(queue)"
        with program(peer.stdout.readline().strip(), "q", connect, work, "client.close()") as busy:
            finish(busy)
        assert finish(peer) == ["accepted"]
