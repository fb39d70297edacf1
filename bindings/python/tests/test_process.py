"""Signals, forks, exit and memory, each in a process of its own."""

import signal
import socket
import subprocess
import sys
import textwrap
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

import ferrymq

PRELUDE = """
import asyncio, os, signal, sys, threading, time, ferrymq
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
        "client.producer('nobody').request('anyone?')",
        "client.next_change()",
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


@pytest.mark.parametrize(
    "call",
    [
        "dispatcher.run(consumer)",
        "dispatcher.run(consumer, concurrency=2)",
        "asyncio.run(serve())",
    ],
)
def test_ctrl_c_interrupts_a_reply_and_its_request_comes_again(call):
    code = f"""
        import logging, ferrymq.aio, ferrymq.testing
        logging.disable()
        bus = ferrymq.testing.Bus()
        outage = bus.outage()
        cut = lambda: (outage.__enter__(), print("waiting"))
        arrived = threading.Barrier(1 + {"concurrency" in call}, cut)

        def handle(body):
            arrived.wait()
            return body

        async def serve():
            client = await ferrymq.aio.connect(bus.listen(), **limits)
            await dispatcher.run_async(await client.consumer("q"))

        limits = dict(send_timeout=3600, request_timeout=3600, close_timeout=0, reconnect_delay=3600)
        dispatcher, local = ferrymq.Dispatcher({{"handleText": handle}}), bus.connect()
        for _ in range(2):
            local.producer("q").send(ferrymq.Message("a", reply_to="inbox"))
        if {"consumer" in call}:
            consumer = ferrymq.connect(bus.listen(), **limits).consumer("q")
        try:
            {call}
        except KeyboardInterrupt:
            again = local.consumer("q")
            print(again.receive(60).body, again.receive(60).body)
        outage.__exit__(None, None, None)
    """
    with program("", "", code) as process:
        interrupt(process)
        assert finish(process) == ["a", "a"]


@pytest.mark.parametrize("call", ["consumer.receive()", "consumer.run(print, concurrency=8)"])
def test_an_idle_program_seldom_wakes(call):
    code = f"""
        def wakes():
            threads = [open(f"/proc/self/task/{{each}}/status").read() for each in watched]
            return sum(int(each.split("voluntary_ctxt_switches:")[1].split()[0]) for each in threads)

        def measure():
            global watched
            # Slices of 50 ms would never leave it quiet for this long.
            for _ in range(200):
                others = [each for each in threading.enumerate() if "handler" in each.name]
                watched = [os.getpid(), *(each.native_id for each in others if each.native_id)]
                before = wakes()
                time.sleep(0.3)
                if wakes() == before:
                    print("quiet")
                    break
            os._exit(0)

        consumer = ferrymq.connect(url).consumer(queue)
        threading.Thread(target=measure).start()
        {call}
    """
    with program("mem://", "idle", code) as process:
        assert finish(process) == ["quiet"]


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


def test_ctrl_c_ends_an_asyncio_program_and_flushes_it(server, queue):
    code = """
        async def main():
            async with ferrymq.aio.connect(url) as client:
                (await client.producer(queue)).send_nowait("flushed")
                idle = await client.consumer(queue + "-idle")
                print("waiting")
                await idle.run(print, concurrency=3)

        try:
            asyncio.run(main())
        except KeyboardInterrupt:
            print("interrupted")
    """
    with program(server, queue, code) as process:
        interrupt(process)
        assert finish(process) == ["interrupted"]
    assert bodies(server, queue) == ["flushed"]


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


def test_a_forked_child_runs_its_own_event_loop(server, queue):
    code = """
        async def send(client, body):
            await (await client.producer(queue)).send(body)

        inherited = asyncio.run(ferrymq.aio.connect(url))
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
            asyncio.run(send(inherited, "parent"))
        else:
            try:
                asyncio.run(send(inherited, "never"))
            except ferrymq.ForkedError:
                asyncio.run(inherited.close())
                asyncio.run(send(asyncio.run(ferrymq.aio.connect(url)), "child"))
    """
    with program(server, queue, code) as process:
        finish(process)
    assert bodies(server, queue) == ["child", "parent"]


def test_a_fork_during_a_close_does_not_wait_for_it(small_bus):
    code = """
        client = asyncio.run(ferrymq.aio.connect(url, close_timeout=3600))
        producer = asyncio.run(client.producer(queue))
        producer.send_nowait(bytes(600)), producer.send_nowait("blocked")
        producer.dispose()
        if child := os.fork():
            print(os.waitpid(child, 0)[1])
        else:
            asyncio.run(producer.close())
        os._exit(0)
    """
    with program(small_bus, "full", code) as process:
        assert finish(process) == ["0"]


@pytest.mark.parametrize("ending", ["pass", "client.dispose()", "producer.dispose()"])
def test_exit_flushes_what_asyncio_left_open(server, queue, ending):
    code = f"""
        async def main():
            client = await ferrymq.aio.connect(url)
            producer = await client.producer(queue, send_window=10)
            asyncio.create_task((await client.consumer(queue + "-idle")).run(print))
            await asyncio.sleep(0.01)
            for number in range(500):
                producer.send_nowait(str(number))
            {ending}

        asyncio.run(main())
    """
    with program(server, queue, code) as process:
        assert finish(process) == []
    assert bodies(server, queue) == [*map(str, range(500))]


def test_a_thousand_waiting_consumers_cost_no_threads(server, queue):
    code = """
        async def main():
            async with ferrymq.aio.connect(url) as client:
                names = [f"{queue}-{number}" for number in range(1000)]
                consumers = await asyncio.gather(*map(client.consumer, names))
                waiting = asyncio.gather(*(consumer.receive() for consumer in consumers))
                await asyncio.sleep(0.05)
                print(len(os.listdir("/proc/self/task")))
                for producer in await asyncio.gather(*map(client.producer, names)):
                    producer.send_nowait(producer.destination)
                for name, message in zip(names, await waiting):
                    assert message.body == name
                    message.ack()
                closing = asyncio.gather(*(consumer.close() for consumer in consumers))
                await asyncio.sleep(0)
                print(len(os.listdir("/proc/self/task")))
                await closing

        asyncio.run(main())
    """
    with program(server, queue, code) as process:
        assert [int(threads) < 20 for threads in finish(process)] == [True, True]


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


def test_a_worker_of_multiprocessing_closes_its_clients_after_its_threads(small_bus):
    code = """
        import multiprocessing

        def work():
            global producer
            client = ferrymq.connect(url, close_timeout=0.05)
            client.producer(queue).send(bytes(600))
            producer = client.producer(queue)
            threading.Timer(0.1, producer.send_nowait, ["stuck"]).start()

        multiprocessing.get_context("fork").Process(target=work).start()
    """
    with program(small_bus, "full", code) as process:
        assert "time limit for closing" in process.communicate(timeout=120)[1]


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
        producer, consumer = client.producer(queue), client.consumer(queue)

        def exchange(count, size, batch, polls=False):
            sent = ferrymq.Message(bytes(size))
            for _ in range(count // batch):
                for _ in range(batch):
                    producer.send_nowait(sent if batch > 1 else bytes(size))
                for _ in range(batch):
                    consumer.receive(10).ack()
                assert not polls or consumer.receive(0) is None
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024

        handles = ferry_live_handles()
        gc.disable()
        warm = exchange(1000, 10240, 1)
        exchange(100_000, 10240, 1, polls=True)
        exchange(1_000_000, 100, 500)
        print(exchange(10_000, 1 << 20, 1) - warm, ferry_live_handles() - handles)
    """
    with program("mem://", "flat", code) as process:
        mebibytes, handles = map(int, finish(process))
    assert mebibytes < 100
    assert handles <= 0


BUSY = {
    "computing": """
        with ferrymq.connect(url) as client:
            message, end = client.consumer(queue).receive(10), time.monotonic() + 4
            while time.monotonic() < end:
                pass
            message.ack()
    """,
    "sleeping handler": """
        with ferrymq.connect(url) as client:
            stop = threading.Event()
            client.consumer(queue).run(lambda _: (time.sleep(4), stop.set()), stop=stop)
    """,
    "blocked event loop": """
        async def main():
            async with ferrymq.aio.connect(url) as client:
                message = await (await client.consumer(queue)).receive()
                time.sleep(4)
                message.ack()

        asyncio.run(main())
    """,
}


def test_heartbeats_flow_while_the_application_is_busy():
    pytest.importorskip("proton")
    with ExitStack() as stack:
        pairs = {}
        for name, work in BUSY.items():
            peer = stack.enter_context(running(Path(__file__).with_name("impatient_peer.py")))
            url = peer.stdout.readline().strip()
            pairs[name] = stack.enter_context(program(url, "q", work)), peer
        for name, (busy, peer) in pairs.items():
            assert (name, finish(busy), finish(peer)) == (name, [], ["accepted"])
