"""OpenTelemetry spans for sends, receives and handlers. It needs the extra `ferrymq[otel]`.

`instrument` replaces methods of the classes, so until it is called tracing costs nothing.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from opentelemetry import context, propagate, trace
from opentelemetry.propagators.textmap import TextMapPropagator

from . import _abi as abi
from . import aio
from ._consumer import Consumer
from ._errors import Error
from ._message import Message
from ._native import Disposable, Handle, create
from ._producer import BaseProducer, Producer, Receipt, as_message
from ._transaction import BaseTransaction

__all__ = ["extract", "instrument", "uninstrument"]

# `request` calls `start_request`, and so on. Only the outermost call gets a span.
_is_within_call = ContextVar("ferrymq.otel", default=False)

_originals: dict[tuple[type, str], Any] = {}
_propagator: TextMapPropagator | None = None


@dataclass
class _Call:
    """A call of a method, whose arguments may be changed before it and whose result is seen."""

    arguments: dict[str, Any]
    is_async: bool
    result: Any = None


_Around = Callable[[trace.Tracer, _Call], contextlib.AbstractContextManager[None]]


def instrument(
    tracer_provider: trace.TracerProvider | None = None,
    propagator: TextMapPropagator | None = None,
) -> None:
    """Traces every client of the process, by default with the global provider and propagator."""
    global _propagator
    uninstrument()
    _propagator = propagator
    tracer = trace.get_tracer("ferrymq", tracer_provider=tracer_provider)
    for owners, names, around in _TRACED:
        for owner, name in itertools.product(owners, names):
            _originals[owner, name] = method = vars(owner)[name]
            setattr(owner, name, _wrapped(method, tracer, around))


def uninstrument() -> None:
    """Stops tracing. A handler loop that is running goes on making spans."""
    global _propagator
    _propagator = None
    while _originals:
        (owner, name), method = _originals.popitem()
        setattr(owner, name, method)


def extract(message: Message) -> context.Context:
    """The current context with the span and baggage that a message carries.

    It is the parent for the work on a message that came from `receive`. A handler needs none.
    """
    return _extract(message.trace_context, context.get_current())


def _extract(entries: dict[str, str], base: context.Context) -> context.Context:
    return (_propagator or propagate.get_global_textmap()).extract(entries, base)


def _wrapped(method: Any, tracer: trace.Tracer, around: _Around) -> Any:
    bind = inspect.signature(method).bind

    def blocking(*arguments: object, **keywords: object) -> object:
        call = _Call(bind(*arguments, **keywords).arguments, is_async=False)
        with around(tracer, call):
            call.result = method(**call.arguments)
        return call.result

    async def awaited(*arguments: object, **keywords: object) -> object:
        call = _Call(bind(*arguments, **keywords).arguments, is_async=True)
        with around(tracer, call):
            call.result = await method(**call.arguments)
        return call.result

    return functools.wraps(method)(awaited if inspect.iscoroutinefunction(method) else blocking)


@contextlib.contextmanager
def _outermost() -> Iterator[bool]:
    was_within = _is_within_call.get()
    _is_within_call.set(True)
    try:
        yield not was_within
    finally:
        _is_within_call.set(was_within)


def _describe(link: object, operation: int, messages: list[Message]) -> list[dict[str, Any]]:
    """Nothing, if the link or a message is of no use: the operation itself reports that."""
    handle = link._handle if isinstance(link, Disposable) else Handle()
    describe = functools.partial(create, abi.ferry_span_describe, handle, operation)
    try:
        return [Message._owning(describe(message._handle)).body for message in messages]
    except Error:
        return []


@contextlib.contextmanager
def _span(
    tracer: trace.Tracer, descriptions: list[dict[str, Any]], since: int | None = None
) -> Iterator[trace.Span]:
    if not descriptions:
        yield trace.INVALID_SPAN
        return
    first, is_batch = descriptions[0], len(descriptions) > 1
    kind, parent, links = trace.SpanKind[first["kind"].upper()], context.get_current(), []
    for each in descriptions:
        origin = trace.get_current_span(_extract(each["context"], context.Context()))
        if origin.get_span_context().is_valid:
            own = each["message_attributes"] if is_batch else None
            links.append(trace.Link(origin.get_span_context(), own))
    if is_batch:
        attributes = first["attributes"] | {"messaging.batch.message_count": len(descriptions)}
    else:
        attributes = first["attributes"] | first["message_attributes"]
        has_parent = trace.get_current_span().get_span_context().is_valid
        if kind is trace.SpanKind.CONSUMER or not has_parent:
            parent = _extract(first["context"], parent)
    token = context.attach(parent)
    try:
        with tracer.start_as_current_span(
            first["name"], kind=kind, attributes=attributes, links=links, start_time=since
        ) as span:
            try:
                yield span
            except Exception as failure:
                span.set_attribute("error.type", type(failure).__qualname__)
                raise
    finally:
        context.detach(token)


def _with_context(message: Message) -> Message:
    entries: dict[str, str] = {}
    (_propagator or propagate.get_global_textmap()).inject(entries)
    # A message that cannot take the context, as a malformed one cannot, goes as it is.
    with contextlib.suppress(Error):
        if entries:
            clone = message.clone()
            clone.trace_context = entries
            return clone
    return message


@contextlib.contextmanager
def _sending(tracer: trace.Tracer, call: _Call) -> Iterator[None]:
    with _outermost() as is_outermost:
        producer = call.arguments.get("producer", call.arguments["self"])
        message = call.arguments["message"] = as_message(call.arguments["message"])
        descriptions = _describe(producer, abi.FERRY_SPAN_SEND, [message] if is_outermost else [])
        with _span(tracer, descriptions) as span:
            if descriptions and descriptions[0]["kind"] == "producer":
                call.arguments["message"] = _with_context(message)
            yield
            if isinstance(call.result, Receipt) and isinstance(call.result.id, str):
                span.set_attribute("messaging.message.id", call.result.id)


@contextlib.contextmanager
def _receiving(tracer: trace.Tracer, call: _Call) -> Iterator[None]:
    since = time.time_ns()
    with _outermost() as is_outermost:
        yield
    if is_outermost and call.result:
        consumer = call.arguments.get("consumer", call.arguments["self"])
        messages = call.result if isinstance(call.result, list) else [call.result]
        with _span(tracer, _describe(consumer, abi.FERRY_SPAN_RECEIVE, messages), since):
            pass


@contextlib.contextmanager
def _running(tracer: trace.Tracer, call: _Call) -> Iterator[None]:
    consumer, handler = call.arguments["self"], call.arguments["handler"]

    def blocking(message: Message) -> object:
        with _span(tracer, _describe(consumer, abi.FERRY_SPAN_PROCESS, [message])):
            return handler(message)

    async def awaited(message: Message) -> object:
        with _span(tracer, _describe(consumer, abi.FERRY_SPAN_PROCESS, [message])):
            outcome = handler(message)
            return await outcome if inspect.isawaitable(outcome) else outcome

    if callable(handler):
        call.arguments["handler"] = awaited if call.is_async else blocking
    yield


_TRACED: list[tuple[list[type], list[str], _Around]] = [
    ([BaseProducer, BaseTransaction], ["_send"], _sending),
    ([Producer, aio.Producer], ["send_nowait", "request", "start_request"], _sending),
    ([Consumer, aio.Consumer], ["receive", "receive_batch"], _receiving),
    ([BaseTransaction], ["_receive"], _receiving),
    ([Consumer, aio.Consumer], ["run"], _running),
]
