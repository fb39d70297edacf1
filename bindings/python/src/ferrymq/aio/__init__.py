"""ferrymq for asyncio. It has the shape of `ferrymq`, and each call that can wait is awaited.

No call holds a thread, and a call that is cancelled loses nothing. Messages, selectors, options and
errors are those of `ferrymq`.

>>> import asyncio, ferrymq.aio
>>> async def main():
...     async with await ferrymq.aio.connect("mem://") as client:
...         producer, consumer = await client.producer("hails"), await client.consumer("hails")
...         await producer.send("hello")
...         async for message in consumer:
...             message.ack()
...             return message.body
>>> asyncio.run(main())
'hello'
"""

from ._client import Client, connect
from ._consumer import Consumer
from ._producer import Producer, Request
from ._resource import Opening, TemporaryQueue, TemporaryTopic
from ._transaction import Transaction

__all__ = [
    "Client",
    "Consumer",
    "Opening",
    "Producer",
    "Request",
    "TemporaryQueue",
    "TemporaryTopic",
    "Transaction",
    "connect",
]
