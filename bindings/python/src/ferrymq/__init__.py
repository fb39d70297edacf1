"""JMS-class messaging on an embedded bus or any AMQP 1.0 broker.

>>> import ferrymq
>>> with ferrymq.connect("mem://") as client:
...     receipt = client.producer("greetings").send("hello")
...     message = client.consumer("greetings").receive(timeout=1.0)
...     message.ack()
>>> message.body
'hello'
"""

import importlib
from typing import TYPE_CHECKING

from . import _errors
from ._client import Client, connect, destroy_bus
from ._consumer import Consumer
from ._counters import ClientCounters, ConsumerCounters, ProducerCounters
from ._dispatcher import Dispatcher
from ._errors import *  # noqa: F403
from ._graph import Graph, register_schema
from ._logs import TRACE
from ._mediation import Divert, Drop, Mediation, Reroute, Totals, Unavailable
from ._message import Message, compare_system_ids
from ._producer import Outcome, Producer, Receipt
from ._properties import Properties
from ._reconnection import Change
from ._request import Request
from ._selector import Selector
from ._temporary import TemporaryQueue, TemporaryTopic
from ._transaction import Transaction
from ._values import (
    AmqpValue,
    Byte,
    Char,
    Destination,
    Double,
    Float,
    Int,
    JavaObject,
    Long,
    Short,
    Timestamp,
    UByte,
    UInt,
    ULong,
    UShort,
)

__all__ = [
    "TRACE",
    "AmqpValue",
    "Byte",
    "Change",
    "Char",
    "Client",
    "ClientCounters",
    "Consumer",
    "ConsumerCounters",
    "Destination",
    "Dispatcher",
    "Divert",
    "Double",
    "Drop",
    "Float",
    "Graph",
    "Int",
    "JavaObject",
    "Long",
    "Mediation",
    "Message",
    "Outcome",
    "Producer",
    "ProducerCounters",
    "Properties",
    "Receipt",
    "Request",
    "Reroute",
    "Selector",
    "Short",
    "TemporaryQueue",
    "TemporaryTopic",
    "Timestamp",
    "Totals",
    "Transaction",
    "UByte",
    "UInt",
    "ULong",
    "UShort",
    "Unavailable",
    "compare_system_ids",
    "connect",
    "destroy_bus",
    "register_schema",
]
__all__ += _errors.__all__

if TYPE_CHECKING:
    from . import aio as aio
    from . import testing as testing
else:

    def __getattr__(name: str) -> object:
        # Importing asyncio takes longer than all the rest.
        if name in ("aio", "testing"):
            return importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
