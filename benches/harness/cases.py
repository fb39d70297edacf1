"""The cases: what is compared with what, under which load, and the ratio aimed for."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import partial

import broker

from .measure import Load, Samples, in_process, run, through_server
from .programs import INTERFACES, Builder, Command, artemis_in_vm, proton_c, topics

KIB, MIB = 1 << 10, 1 << 20

Server = Callable[[], AbstractContextManager[str]]
Round = Callable[[], Samples]


@dataclass(frozen=True)
class Side:
    """A program, and how to get ready for rounds of it. The stack stops what that starts."""

    build: Builder
    start: Callable[[Command, ExitStack], Round]


@dataclass(frozen=True)
class Comparison:
    interface: str
    variant: str
    unit: str
    ferrymq: Side
    peer: Side | None = None
    peer_name: str | None = None
    target: float | None = None


class _SharedServer:
    """A server that is started by the first side that needs it."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._url: str | None = None

    def side(self, build: Builder, load: Load) -> Side:
        def start(program: Command, stack: ExitStack) -> Round:
            self._url = self._url or stack.enter_context(self._server())
            return partial(through_server, program, self._url, load)

        return Side(build, start)


def _clients(
    server: Server, variant: str, loads: dict[str, Load], targets: dict[str, float]
) -> Iterator[Comparison]:
    """Each interface beside its peer, both against the same server."""
    for name, target in targets.items():
        interface, shared = INTERFACES[name], _SharedServer(server)
        load = loads[interface.language]
        sides = shared.side(interface.ferrymq, load), shared.side(interface.peer, load)
        yield Comparison(name, variant, "cpu_us", *sides, interface.peer_name, target)


_serve_in_memory = partial(broker.serve, memory=True)

_SMALL = {
    "c": Load(300_000, 30_000),
    "go": Load(60_000, 6_000),
    "python": Load(12_000, 1_000),
    # A long warm-up, for the JIT.
    "java": Load(100_000, 200_000),
}


def small() -> Iterator[Comparison]:
    targets = {"c": 2.0, "c-record": 3, "go": 8, "python": 10, "java": 3}
    return _clients(_serve_in_memory, "100 B", _SMALL, targets)


def large() -> Iterator[Comparison]:
    targets = {"c": 1.2, "go": 2, "python": 5, "java": 2}
    # A whole run waits on the queue, which holds 1 GiB.
    for variant, load in {
        "64 KiB": Load(8_000, 6_000, 64 * KIB),
        "16 MiB": Load(32, 8, 16 * MIB),
    }.items():
        yield from _clients(_serve_in_memory, variant, dict.fromkeys(targets, load), targets)


def through_broker() -> Iterator[Comparison]:
    targets = {"c": 1.3, "go": 3, "python": 8, "java": 2}
    return _clients(broker.artemis, "Artemis", _SMALL, targets)


_STORES = [("memory", False, 5), ("disk", True, 2)]


def _embedded_side(build: Builder, on_disk: bool) -> Side:
    load = Load(200_000, 200_000)
    return Side(build, lambda program, _: partial(in_process, program, on_disk, load))


def embedded() -> Iterator[Comparison]:
    for variant, on_disk, target in _STORES:
        ferrymq = _embedded_side(INTERFACES["java"].ferrymq, on_disk)
        peer = _embedded_side(artemis_in_vm, on_disk)
        name = f"Artemis 2.57 in-VM, {variant}"
        yield Comparison("java", variant, "per_second", ferrymq, peer, name, target)


def server() -> Iterator[Comparison]:
    load = Load(200_000, 100_000)
    for variant, on_disk, target in _STORES:
        ferrymq = _SharedServer(partial(broker.serve, memory=not on_disk)).side(proton_c, load)
        peer = _SharedServer(partial(broker.artemis, persistent=on_disk)).side(proton_c, load)
        name = f"Artemis 2.57, {variant}"
        yield Comparison("c", variant, "per_second", ferrymq, peer, name, target)


def _topic_side(server: Server, subscribers: int, bystanders: int) -> Side:
    deliveries = 200_000 if subscribers == 1 else 500_000
    arguments = [str(n) for n in (subscribers, bystanders, deliveries // subscribers)]

    def start(program: Command, stack: ExitStack) -> Round:
        url = stack.enter_context(server())
        return partial(run, [*program, url, *arguments], ["deliver"], deliveries)

    return Side(topics, start)


def fan_out() -> Iterator[Comparison]:
    for count in (1, 10, 1_000):
        ferrymq, peer = (_topic_side(it, count, 0) for it in (_serve_in_memory, broker.artemis))
        name = "Artemis 2.57, memory"
        yield Comparison("rust", f"{count:,} subscribed", "per_second", ferrymq, peer, name)


def matching() -> Iterator[Comparison]:
    for count in (10, 100_000):
        side = _topic_side(_serve_in_memory, 1, count)
        yield Comparison("rust", f"{count:,} not matching", "per_second", side)


def _scaling_side(build: Builder, operation: str, size: int) -> Side:
    items = 200_000
    repeats = items if operation == "clone" else items // size
    arguments = [operation, str(size), str(repeats)]
    return Side(build, lambda program, _: partial(run, program + arguments, [operation], items))


def scaling() -> Iterator[Comparison]:
    counts = {"1,000": 1_000, "10,000": 10_000}
    sizes = {
        "append": counts,
        "properties": counts,
        "clone": {"100 B": 100, "16 MiB": 16 * MIB},
    }
    for name, interface in INTERFACES.items():
        if interface.scaling is None:
            continue
        for operation, variants in sizes.items():
            for variant, size in variants.items():
                side = _scaling_side(interface.scaling, operation, size)
                yield Comparison(name, variant, "ns", side)


CASES: dict[str, Callable[[], Iterator[Comparison]]] = {
    "small": small,
    "large": large,
    "broker": through_broker,
    "embedded": embedded,
    "server": server,
    "fan-out": fan_out,
    "matching": matching,
    "scaling": scaling,
}
