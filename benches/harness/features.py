"""Each feature through each language, at three sizes. `SEED` in the environment picks the shapes."""

import os
import random
import resource
import string
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from tempfile import TemporaryDirectory

from . import servers
from .measure import Ask, Endpoint, Load, Sample, Samples, output_of, parse, resident
from .programs import INTERFACES, Builder, Command
from .servers import RUNNING, Server
from .sides import Comparison, Round, Side

_NON_ASCII = "aeiouäéñßжщשׁ中文字😀"


@dataclass(frozen=True)
class Feature:
    name: str
    operation: str
    sizes: tuple[int, ...]
    counted: str
    """What a size counts."""
    items: int = 0
    """About how many items a run has. Without it, the size."""
    per_word: bool = False
    """Whether a size counts the words of each message, and so an item is a word."""
    server: Server = servers.serve_in_memory
    alphabet: str = string.ascii_lowercase


def _in_process() -> Endpoint:
    return Endpoint("mem://")


_ENTRIES, _WORDS, _FEW, _MANY = (5, 50, 500), (20, 200, 2000), (1, 10, 100), (10, 100, 1000)
_of_words = partial(Feature, per_word=True)
FEATURES = [
    _of_words("map", "map", _ENTRIES, "entries", 60_000),
    _of_words("stream", "stream", _ENTRIES, "items", 60_000),
    _of_words("properties", "properties", _ENTRIES, "properties", 60_000),
    _of_words("non-ASCII text", "text", _WORDS, "words", 300_000, alphabet=_NON_ASCII),
    _of_words("TCP", "text", _WORDS, "words", 300_000),
    _of_words("TLS", "text", _WORDS, "words", 300_000, server=servers.serve_tls),
    _of_words("WebSocket", "text", _WORDS, "words", 300_000, server=servers.serve_websocket),
    Feature("blocking sends", "threads", _FEW, "threads", 2_000),
    Feature("sends to disk", "threads", _FEW, "threads", 400, server=servers.serve_on_disk),
    Feature("transactions", "transactions", (1, *_MANY), "messages", 1_000),
    Feature("selector", "selector", (1_000, 10_000, 100_000), "waiting", server=_in_process),
    Feature("requests", "requests", _MANY, "in flight", 3_000),
    Feature("handlers", "handlers", _FEW, "at once", 10_000),
    Feature("dispatch", "dispatch", _MANY, "operations", 10_000),
    Feature("listeners", "listeners", _MANY, "queues", 1_000),
    Feature("queues", "queues", _MANY, "queues"),
    Feature("connections", "connections", _MANY, "connections"),
]
STORED = (3_000, 30_000, 300_000)


def _words(name: str, count: int | None, alphabet: str) -> list[str]:
    draw = random.Random(f"{os.environ.get('SEED', '1')} {name} {count}")
    count = count or draw.randint(8, 16)
    return ["".join(draw.choices(alphabet, k=draw.randint(2, 12))) + str(n) for n in range(count)]


@cache
def _running(*program: str) -> Ask:
    # A thousand connections take several thousand descriptors.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return RUNNING.enter_context(resident(list(program)))


def _time(ask: Ask, feature: Feature, size: int) -> Samples:
    per_message = size if feature.per_word else 1
    count = feature.items // per_message or size
    is_sized = feature.per_word or feature.operation == "dispatch"
    words = _words(feature.name, size if is_sized else None, feature.alphabet)
    answer = ask(feature.operation, feature.server().url, size, count, *words)
    (sample,) = parse(answer, [feature.operation], count).values()
    return {feature.name: Sample(sample.cpu_ns / per_message, sample.wall_ns / per_message)}


def _warmed(feature: Feature, size: int, warmups: int, program: Command, _: ExitStack) -> Round:
    one_round = partial(_time, _running(*program), feature, size)
    for _pass in range(warmups):
        one_round()
    return one_round


@cache
def _store(count: int) -> str:
    url = f"file://{RUNNING.enter_context(TemporaryDirectory(prefix='ferrymq-bench-'))}/store"
    output_of([*INTERFACES["c"].ferrymq(), "send", url, *Load(count, 0).arguments("features")])
    return url


def _reopening(count: int, program: Command, _: ExitStack) -> Round:
    ask, url = _running(*program), _store(count)
    return lambda: parse(ask("reopen", url, 1, count), ["reopen"], count)


def _start_up(program: Command) -> Samples:
    """A whole process that connects, sends one message and receives it."""

    def children_cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    url = servers.serve_in_memory().url
    cpu, wall = children_cpu(), time.perf_counter()
    with resident(program) as ask:
        parse(ask("connections", url, 1, 1, "word"), ["connections"], 1)
    return {"start-up": Sample((children_cpu() - cpu) * 1e9, (time.perf_counter() - wall) * 1e9)}


def _of_language(language: str, build: Builder) -> Iterator[Comparison]:
    def timing(variant: str, start: Callable[[Command, ExitStack], Round]) -> Comparison:
        return Comparison(language, variant, "cpu_us", Side(build, start))

    for feature in FEATURES:
        for size in feature.sizes:
            warmups = 0 if size != feature.sizes[0] else 5 if language == "java" else 1
            yield timing(f"{feature.counted}: {size:,}", partial(_warmed, feature, size, warmups))
    for count in STORED:
        yield timing(f"stored: {count:,}", partial(_reopening, count))
    yield timing("whole process", lambda program, _: partial(_start_up, program))


def features() -> Iterator[Comparison]:
    for language, interface in INTERFACES.items():
        if interface.features is not None:
            yield from _of_language(language, interface.features)
