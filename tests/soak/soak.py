"""The soak's Python program; see run.py. It disposes no message."""

import asyncio
import sys
import threading
from collections.abc import Callable

import ferrymq
import ferrymq.aio

BATCH = 20
BODY = bytes(4096)

url = sys.argv[1]
client = ferrymq.connect(url)
orders, waiting = client.producer("python.orders"), client.consumer("python.orders")
events = client.producer("topic://python/events")
audit = client.consumer("topic://python/>", subscription="python")
questions = client.producer("python.questions")


def send(first: int) -> None:
    numbers = range(first, first + BATCH) if first else []
    for number in numbers:
        orders.send_nowait(ferrymq.Message(BODY, properties={"number": number}))
    orders.flush()
    for number in numbers:
        print("sent", number)


def forward(first: int) -> None:
    with client.transaction() as tx:
        while order := tx.receive(waiting, timeout=0.01):
            tx.send(events, order)
        if first % 49 == 1:
            tx.rollback()


def collect(_first: int) -> None:
    for event in audit.messages(timeout=0.01):
        print("got", event.properties["number"])
        event.ack()


def ask(first: int) -> None:
    assert questions.request(str(first), timeout=5).body == str(first)


async def visit() -> None:
    async with ferrymq.aio.connect(url) as visitor:
        queue = await visitor.temporary_queue()
        await (await visitor.producer(queue)).send(BODY)
        if not await (await visitor.consumer(queue, acknowledge="auto")).receive(timeout=5):
            raise ferrymq.TimeoutError("the visitor's message did not come")


def churn(first: int) -> None:
    client.consumer("topic://python/>", selector=f"number = {first}").close()
    client.producer(f"topic://nobody/{first % 7}").send(BODY)
    if first % 3 == 1:
        asyncio.run(visit())


echo = ferrymq.Dispatcher({"handleText": lambda text: text})
threading.Thread(target=echo.run, args=[client.consumer("python.questions")], daemon=True).start()
steps: list[Callable[[int], None]] = [send, forward, collect, ask, churn]
for line in sys.stdin:
    for step in steps:
        try:
            step(int(line))
        except ferrymq.Error as cause:
            print("failed", step.__name__, cause)
    print("done", flush=True)
client.close()
