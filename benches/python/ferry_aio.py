"""ferrymq from asyncio, written as docs/python.md advises for speed."""

import asyncio
import sys

import ferrymq
import ferrymq.aio
from workload import REGION, Workload, properties_of


def main() -> None:
    work, loop = Workload(), asyncio.new_event_loop()
    body, client = work.body, loop.run_until_complete(ferrymq.aio.connect(work.url))

    async def send(queue: str, count: int) -> None:
        async with client.producer(queue, send_window=work.window) as producer:
            for sequence in range(count):
                properties = {"region": REGION, "sequence": sequence, "urgent": sequence % 2 == 0}
                await producer.send_nowait(ferrymq.Message(body, properties=properties))
            await producer.flush()

    async def receive(queue: str, count: int) -> None:
        last_id = None
        async with client.consumer(queue, prefetch=work.window) as consumer:
            for sequence in range(count):
                message = await consumer.receive(timeout=30)
                if message is None:
                    sys.exit(f"message {sequence} is missing")
                message_id, properties = message.id, message.properties
                if (
                    message_id is None
                    or message_id == last_id
                    or properties["region"] != REGION
                    or properties["sequence"] != sequence
                    or properties["urgent"] != (sequence % 2 == 0)
                    or message.body != body
                ):
                    sys.exit(f"message {sequence} has changed")
                last_id = message_id
                message.ack()

    async def echo() -> None:
        producer, consumer = await client.producer(work.queue), await client.consumer(work.queue)
        for sequence in work.trips():
            await producer.send_nowait(ferrymq.Message(body, properties=properties_of(sequence)))
            message = await consumer.receive()
            assert message is not None
            work.verify(sequence, message)
            message.ack()

    if work.direction == "echo":
        loop.run_until_complete(echo())
    else:
        work.run(
            lambda queue, count: loop.run_until_complete(send(queue, count)),
            lambda queue, count: loop.run_until_complete(receive(queue, count)),
        )
    loop.run_until_complete(client.close())


if __name__ == "__main__":
    main()
