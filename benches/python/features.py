"""The features, from Python: see ../README.md."""

import asyncio
import itertools
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from typing import Any

import ferrymq
import ferrymq.aio
from ferrymq import Message
from workload import measure

QUEUE = "features"


def require(holds: bool) -> None:
    if not holds:
        raise AssertionError("a message is missing or has changed")


def take(consumer: ferrymq.Consumer) -> Message:
    message = consumer.receive(timeout=60)
    assert message is not None
    message.ack()
    return message


class Run:
    """One request. Each operation is the method of its name."""

    def __init__(self, operation: str, url: str, size: str, count: str, *words: str) -> None:
        self.operation, self.url, self.size, self.count = operation, url, int(size), int(count)
        self.words, self.body = words, " ".join(words)
        self.entries = {word: (n, word, n / 2)[len(word) % 3] for n, word in enumerate(words)}

    def timed(self) -> AbstractContextManager[None]:
        return measure(self.operation, self.count)

    def run(self) -> None:
        if self.operation == "reopen":
            with self.timed(), ferrymq.connect(self.url) as client:
                require(client.consumer(QUEUE).receive(timeout=60) is not None)
            return
        with ferrymq.connect(self.url) as self.client:
            self.producer = self.client.producer(QUEUE)
            getattr(self, self.operation)()

    def fill(self, create: Callable[[int], Message]) -> None:
        for n in range(self.count):
            self.producer.send_nowait(create(n))
        self.producer.flush()

    def drain(self, count: int) -> None:
        with self.client.consumer(QUEUE) as consumer:
            for _ in range(count):
                require(take(consumer).body == self.body)

    def there_and_back(self, body: Any, properties: dict[str, Any] | None = None) -> None:
        with self.timed():
            self.fill(lambda _: Message(body, properties=properties))
            with self.client.consumer(QUEUE) as consumer:
                for _ in range(self.count):
                    got = take(consumer)
                    require(dict(got.properties) == properties if properties else got.body == body)

    def map(self) -> None:
        self.there_and_back(self.entries)

    def stream(self) -> None:
        self.there_and_back(list(self.entries.values()))

    def properties(self) -> None:
        self.there_and_back(None, self.entries)

    def text(self) -> None:
        self.there_and_back(self.body)

    def threads(self) -> None:
        def send(_: int) -> None:
            for _ in range(self.count // self.size):
                self.producer.send(self.body)

        with self.timed(), ThreadPoolExecutor(self.size) as pool:
            list(pool.map(send, range(self.size)))
        self.drain(self.count)

    def transactions(self) -> None:
        with self.timed(), self.client.consumer(QUEUE) as consumer:
            for _ in range(self.count // self.size):
                with self.client.transaction() as tx:
                    for _ in range(self.size):
                        tx.send(self.producer, self.body)
                with self.client.transaction() as tx:
                    for _ in range(self.size):
                        got = tx.receive(consumer, timeout=60)
                        require(got is not None and got.body == self.body)

    def selector(self) -> None:
        self.fill(lambda n: Message(self.body, properties={"bucket": n % 100}))
        with self.timed(), self.client.consumer(QUEUE, selector="bucket = 99", prefetch=1) as some:
            for _ in range(self.count // 100):
                require(take(some).properties["bucket"] == 99)
        self.drain(self.count - self.count // 100)

    def requests(self) -> None:
        with self.timed(), self.client.consumer(QUEUE) as service:
            replies = self.client.anonymous_producer()
            for _ in range(self.count // self.size):
                pending = [self.producer.start_request(self.body) for _ in range(self.size)]
                for _ in pending:
                    replies.send_nowait(take(service).reply(self.body))
                for request in pending:
                    require(request.reply(timeout=60).body == self.body)

    def counting(self, stop: threading.Event | asyncio.Event) -> Callable[[Message], None]:
        numbers = itertools.count(1)

        def handle(message: Message) -> None:
            require(message.body == self.body)
            if next(numbers) == self.count:
                stop.set()

        return handle

    def handlers(self) -> None:
        self.fill(lambda _: Message(self.body))
        stop = threading.Event()
        with self.timed(), self.client.consumer(QUEUE) as consumer:
            consumer.run(self.counting(stop), concurrency=self.size, stop=stop)

    def dispatch(self) -> None:
        self.fill(lambda n: Message(self.words[n % self.size], type=self.words[n % self.size]))
        stop, numbers = threading.Event(), itertools.count(1)

        def operation(name: str) -> Callable[[str], None]:
            def handle(body: str) -> None:
                require(body == name)
                if next(numbers) == self.count:
                    stop.set()

            return handle

        dispatcher = ferrymq.Dispatcher({name: operation(name) for name in self.words})
        with self.timed(), self.client.consumer(QUEUE) as consumer:
            dispatcher.run(consumer, stop=stop)

    def names(self) -> list[str]:
        return [f"{QUEUE}{n}" for n in range(self.size)]

    def listeners(self) -> None:
        """A thousand handler loops are for asyncio, where they need no threads."""
        asyncio.run(self.listen())

    async def listen(self) -> None:
        stop = asyncio.Event()
        handle = self.counting(stop)
        async with await ferrymq.aio.connect(self.url) as client:
            producers = [await client.producer(name) for name in self.names()]
            consumers = [await client.consumer(name) for name in self.names()]
            loops = asyncio.gather(*(each.run(handle, stop=stop) for each in consumers))
            await asyncio.sleep(0.05)
            with self.timed():
                for n in range(self.count):
                    await producers[n % self.size].send(self.body)
                await stop.wait()
            await loops

    def queues(self) -> None:
        with self.timed():
            links = [(self.client.producer(it), self.client.consumer(it)) for it in self.names()]
            for producer, consumer in links:
                producer.send(self.body)
                require(take(consumer).body == self.body)
            for link in itertools.chain(*links):
                link.close()

    def connections(self) -> None:
        with self.timed(), ExitStack() as stack:
            for _ in range(self.count):
                client = stack.enter_context(ferrymq.connect(self.url))
                with client.producer(QUEUE) as producer:
                    producer.send(self.body)
        self.drain(self.count)


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        Run(*line.decode().split()).run()
        sys.stdout.flush()
