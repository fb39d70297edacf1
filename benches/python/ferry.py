"""ferrymq from Python, written as docs/python.md advises for speed."""

import sys

import ferrymq
from workload import REGION, Workload, properties_of


def main() -> None:
    work = Workload()
    body = work.body

    def send(queue: str, count: int) -> None:
        with client.producer(queue, send_window=work.window) as producer:
            for sequence in range(count):
                properties = {"region": REGION, "sequence": sequence, "urgent": sequence % 2 == 0}
                producer.send_nowait(ferrymq.Message(body, properties=properties))
            producer.flush()

    def receive(queue: str, count: int) -> None:
        last_id = None
        with client.consumer(queue, prefetch=work.window) as consumer:
            for sequence in range(count):
                message = consumer.receive(timeout=30)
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

    def echo() -> None:
        producer, consumer = client.producer(work.queue), client.consumer(work.queue)
        for sequence in work.trips():
            producer.send_nowait(ferrymq.Message(body, properties=properties_of(sequence)))
            message = consumer.receive()
            assert message is not None
            work.verify(sequence, message)
            message.ack()

    with ferrymq.connect(work.url) as client:
        if work.direction == "echo":
            echo()
        else:
            work.run(send, receive)


if __name__ == "__main__":
    main()
