import asyncio
import contextlib
import copy
import gc
import os
import random
import threading
import time

import pytest

import ferrymq
from ferrymq import Message, aio


def connect(url, **options):
    return aio.connect(url, retry_delay=0.001, **options)


async def holds(client, queue):
    return [message.body async for message in client.browse(queue)]


async def fill(client, queue, bodies):
    async with client.producer(queue) as producer:
        for body in bodies:
            await producer.send_nowait(body)


async def cancel(task):
    await asyncio.sleep(0.02)
    assert task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_a_message_makes_the_trip(server, queue):
    async with await aio.connect(server) as client:
        producer, consumer = await asyncio.gather(client.producer(queue), client.consumer(queue))
        assert await consumer.receive(0) is await consumer.receive(0.01) is None
        waiting = asyncio.create_task(consumer.receive())
        receipt = await producer.send(Message("hello", properties={"qty": 3}))
        message = await waiting
        assert (message.id, message.body, message.properties["qty"]) == (receipt.id, "hello", 3)
        assert message.ack() is None
    assert client.is_disposed and consumer.is_disposed


@pytest.mark.parametrize("is_awaited", [True, False])
async def test_pipelined_sends_keep_their_order_past_the_window(server, queue, is_awaited):
    async with connect(server) as client:
        producer, reused = await client.producer(queue, send_window=3), Message()
        for number in range(1, 601):
            reused.body = str(number)
            posted = producer.send_nowait(reused)
            assert not is_awaited or await posted == number
        await producer.send("601")
        await producer.flush()
        consumer, found = await client.consumer(queue, acknowledge="auto"), []
        while len(found) < 601:
            found += [int(message.body) for message in await consumer.receive_batch(50, 30)]
        assert found == [*range(1, 602)]


async def test_a_full_queue_holds_back_a_sender_and_not_the_loop(small_bus):
    async with connect(small_bus) as client:
        producer = await client.producer("q", send_window=1, report_outcomes=True)
        await producer.send(bytes(600))
        with pytest.raises(ferrymq.TimeoutError, match="nothing was sent"):
            await producer.send("too late", timeout=0.01)
        await cancel(asyncio.create_task(producer.send("withdrawn")))
        await producer.send_nowait(Message("first", correlation_key=1))
        blocked = asyncio.ensure_future(producer.send_nowait("second"))
        with pytest.raises(ferrymq.TimeoutError):
            await producer.flush(0.05)
        assert not blocked.done()
        consumer = await client.consumer("q", acknowledge="auto")
        bodies = [(await consumer.receive()).body for _ in range(3)]
        assert bodies == [bytes(600), "first", "second"]
        await blocked
        assert (await producer.next_outcome())[1:] == (1, None)


async def test_close_reports_what_it_could_not_flush_while_the_loop_runs(small_bus):
    client = await connect(small_bus)
    producer = await client.producer("q")
    await producer.send(bytes(600))
    producer.send_nowait("lost")
    closing, ticks = asyncio.create_task(client.close(0.3)), 0
    second = asyncio.create_task(client.close())
    await asyncio.sleep(0)
    assert client.is_disposed and not closing.done()
    while not second.done():
        ticks += await asyncio.sleep(0.001, 1)
    assert ticks > 1 and producer.is_disposed
    with pytest.raises(ferrymq.TimeoutError, match="time limit for closing"):
        await closing


async def test_a_cancelled_close_goes_on(small_bus):
    async with connect(small_bus) as client:
        producer = await client.producer("q")
        await producer.send(bytes(600))
        producer.send_nowait("flushed")
        await cancel(asyncio.create_task(producer.close()))
        consumer = await client.consumer("q", acknowledge="auto")
        assert [(await consumer.receive()).body for _ in range(2)] == [bytes(600), "flushed"]


async def test_a_cancelled_receive_takes_nothing(server, queue):
    def send():
        chance = random.Random(10)
        with ferrymq.connect(server) as client, client.producer(queue) as producer:
            for number in range(2000):
                producer.send_nowait(str(number))
                time.sleep(chance.choice([0, 0, 0, 0.002]))

    async with connect(server) as client:
        messages, found, expired = aiter(await client.consumer(queue, acknowledge="auto")), [], 0
        sender = asyncio.create_task(asyncio.to_thread(send))
        while len(found) < 2000:
            try:
                found.append(int((await asyncio.wait_for(anext(messages), 0.001)).body))
            except asyncio.TimeoutError:
                expired += 1
        await sender
    assert found == [*range(2000)] and expired


async def test_a_receive_that_is_cancelled_after_it_was_woken_takes_nothing(url, queue):
    async with connect(url) as client:
        producer, consumer = await client.producer(queue), await client.consumer(queue)
        for turns in range(4):
            waiting = asyncio.create_task(consumer.receive())
            await asyncio.sleep(0)
            producer.send_nowait(str(turns))
            time.sleep(0.02)
            for _ in range(turns):
                await asyncio.sleep(0)
            message = await (consumer.receive(30) if waiting.cancel() else waiting)
            assert message.body == str(turns)
            message.ack()
            await asyncio.wait([waiting])


@pytest.mark.parametrize("call", ["send", "send_nowait", "receive"])
async def test_a_task_that_never_waits_lets_others_run(ferrymq_bus, call):
    async with connect(ferrymq_bus.url) as client:
        link = await (client.consumer if call == "receive" else client.producer)("q")
        other = asyncio.create_task(asyncio.sleep(0))
        for _ in range(1000):
            await getattr(link, call)(0 if call == "receive" else "x")
        assert other.done()


async def test_a_cancelled_opening_leaves_nothing_behind(ferrymq_bus):
    async with connect(ferrymq_bus.listen(), reconnect_delay=0.01) as client:
        await fill(client, "q", ["x"])
        with ferrymq_bus.outage():
            assert (await client.next_change()).kind == "interrupted"
            await cancel(asyncio.create_task(client.consumer("q")))
        assert (await (await client.consumer("q")).receive()).body == "x"


async def test_closing_and_failing_wake_those_who_wait(ferrymq_bus):
    client = await connect(ferrymq_bus.listen(), reconnect=False)
    closed, failed = await client.consumer("q"), await client.consumer("q")

    async def listed(items):
        return [item async for item in items]

    waits = listed(closed), closed.run(print), failed.receive(), listed(client.changes())
    waiting = asyncio.gather(*waits, return_exceptions=True)
    await asyncio.sleep(0.02)
    await closed.close()
    ferrymq_bus.cut_connections()
    messages, ran, error, changes = await waiting
    assert (messages, ran, type(error)) == ([], None, ferrymq.ConnectionError)
    assert [change.kind for change in changes] == ["failed"]


async def test_tasks_run_their_own_transactions(url, queue):
    async with connect(url) as client:
        await fill(client, queue, "abcd")
        out = await client.producer(queue + "-out")

        async def move(consumer):
            async with client.transaction() as tx:
                await tx.send(out, (await tx.receive(consumer)).body.upper())

        async with client.consumer(queue) as consumer:
            await asyncio.gather(*(move(consumer) for _ in range(4)))
        assert sorted(await holds(client, queue + "-out")) == [*"ABCD"]
        assert await holds(client, queue) == []


async def test_a_cancelled_transaction_rolls_back(url, queue):
    async with connect(url) as client:
        await fill(client, queue, "a")
        consumer, out = await client.consumer(queue), await client.producer(queue + "-out")
        has_sent = asyncio.Event()

        async def move():
            async with await client.transaction() as tx:
                await tx.send(out, await tx.receive(consumer))
                has_sent.set()
                await asyncio.Event().wait()

        moving = asyncio.create_task(move())
        await has_sent.wait()
        await cancel(moving)
        assert (await consumer.receive()).body == "a"
        assert await holds(client, queue + "-out") == []


async def test_many_requests_are_in_flight_and_a_cancelled_one_is_forgotten(url, queue):
    async with connect(url) as client:
        producer, consumer = await client.producer(queue), await client.consumer(queue)
        await cancel(asyncio.create_task(producer.request("forgotten")))
        with pytest.raises(ferrymq.TimeoutError):
            await producer.request("late", timeout=0.01)
        answer = consumer.run(lambda it: client.reply(it, it.body.upper()), concurrency=4)
        answering = asyncio.create_task(answer)
        replies = await asyncio.gather(*map(producer.request, "abcdefgh"))
        assert [reply.body for reply in replies] == [*"ABCDEFGH"]
        await cancel(answering)


async def test_subscriptions_and_temporary_destinations(ferrymq_bus):
    async with connect(ferrymq_bus.url) as client:
        await (await client.consumer("topic://t", subscription="s")).close()
        await fill(client, "topic://t", ["kept"])
        async with client.consumer("topic://t", subscription="s", acknowledge="auto") as consumer:
            assert (await consumer.receive()).body == "kept"
        await client.unsubscribe("s")
        for temporary in await client.temporary_queue(), await client.temporary_topic():
            consumer = await client.consumer(temporary)
            await (await client.anonymous_producer()).send(Message(reply_to=temporary).reply("x"))
            assert (await consumer.receive()).body == "x"


@pytest.mark.parametrize("failure", [KeyError, asyncio.CancelledError])
async def test_a_failed_handler_is_logged_and_retried(url, queue, caplog, failure):
    seen, stop = [], asyncio.Event()

    async def handle(message):
        seen.append(message.body)
        if len(seen) == 1:
            raise failure
        stop.set()
        await asyncio.sleep(0.02)

    async with connect(url) as client:
        await fill(client, queue, "a")
        async with client.consumer(queue) as consumer:
            await consumer.run(handle, concurrency=2, stop=stop)
        assert (seen, await holds(client, queue)) == (["a", "a"], [])
    assert caplog.text.count("a handler failed") == 1


async def test_cancelling_a_loop_keeps_the_messages_in_hand(url, queue, caplog):
    seen, all_are_busy = [], asyncio.Event()

    async def handle(message):
        seen.append(message.body)
        if len(seen) == 3:
            all_are_busy.set()
        await asyncio.Event().wait()

    async with connect(url) as client:
        await fill(client, queue, "abcd")
        async with client.consumer(queue, acknowledge="auto") as consumer:
            running = asyncio.create_task(consumer.run(handle, concurrency=3))
            await all_are_busy.wait()
            await cancel(running)
        assert (seen, sorted(await holds(client, queue))) == ([*"abc"], [*"abcd"])
    assert "a handler failed" not in caplog.text


async def test_an_async_token_provider_runs_on_the_loop(ferrymq_bus):
    threads = []

    async def provider():
        threads.append(threading.current_thread())
        return await asyncio.sleep(0, "token")

    async with aio.connect(ferrymq_bus.listen(), user="ann", token_provider=provider):
        assert threads == [threading.current_thread()]


async def test_misuse_names_its_cause(ferrymq_bus):
    async with connect(ferrymq_bus.url) as client, client.transaction() as tx:
        with pytest.raises(ValueError, match=r"ferrymq\.aio\.Producer, not ferrymq\.Producer"):
            await tx.send(ferrymq_bus.connect().producer("q"), "x")
        with pytest.raises(TypeError, match="async with"), tx:
            pass
        with pytest.raises(ValueError, match="prefetch"):
            await client.consumer("q", prefech=1)
        with pytest.raises(TypeError, match="cannot be pickled"):
            copy.deepcopy(client)


async def test_dispose_races_other_calls():
    chance = random.Random(7)

    async def repeat(call):
        with contextlib.suppress(ferrymq.DisposedError):
            while True:
                with contextlib.suppress(ferrymq.IllegalStateError, ferrymq.RolledBackError):
                    await asyncio.sleep(0, await call())

    async def race(client):
        producer, consumer = await client.producer("q"), await client.consumer("q")
        tx, everything = await client.transaction(), [client, producer, consumer]
        calls = [
            lambda: producer.send("x"),
            lambda: producer.request("x"),
            lambda: tx.receive(consumer),
            lambda: tx.send(producer, "x"),
            lambda: client.consumer("q"),
            *[producer.flush, consumer.receive, tx.commit, client.next_change],
        ]
        running = asyncio.gather(*map(repeat, calls), return_exceptions=True)
        await asyncio.sleep(chance.uniform(0, 0.003))
        chosen = chance.sample([*everything, tx], 4)
        disposals = [asyncio.to_thread(each.dispose) for each in chosen]
        closes = asyncio.gather(*disposals, *(it.close() for it in chosen), return_exceptions=True)
        for ending in [*await closes, *await running]:
            assert isinstance(ending, ferrymq.Error | None), ending
            assert not isinstance(ending, ferrymq.InternalError), ending

    for _ in range(100):
        with ferrymq.testing.Bus() as bus:
            await race(await connect(bus.url))


def test_a_client_serves_one_loop_after_another_and_each_frees_its_descriptor(ferrymq_bus):
    client = asyncio.run(connect(ferrymq_bus.url))
    consumer, before = asyncio.run(client.consumer("q")), len(os.listdir("/dev/fd"))
    for _ in range(50):
        assert asyncio.run(consumer.receive(0.001)) is None
    for _ in range(1000):
        if len(os.listdir("/dev/fd")) <= before:
            break
        gc.collect()
        time.sleep(0.01)
    assert len(os.listdir("/dev/fd")) <= before
