"""The cases: what is compared with what, under which load, and the ratio aimed for."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial

from . import memory, servers, sides
from .features import features
from .lines import lines
from .measure import Load, run
from .programs import (
    INTERFACES,
    Builder,
    Command,
    artemis_in_vm,
    memory_probe,
    proton_c,
    stripped_library,
    topics,
)
from .servers import Server, serve_in_memory
from .sides import Comparison, Round, Side

KIB, MIB = 1 << 10, 1 << 20
ARTEMIS, RABBITMQ = "Artemis 2.57", "RabbitMQ 4.2.5"


def _clients(
    server: Server,
    variant: str,
    loads: dict[str, Load],
    targets: dict[str, float],
    is_echo: bool = False,
) -> Iterator[Comparison]:
    """Each interface beside its peer, both against the same server."""
    for name, target in targets.items():
        interface = INTERFACES[name]
        side = sides.jvm if interface.language == "java" else sides.processes
        load = loads[interface.language]
        ferrymq = side(interface.ferrymq, server, load, False, is_echo)
        peer = side(interface.peer, server, load, True, is_echo)
        unit = "us" if is_echo else "cpu_us"
        yield Comparison(name, variant, unit, ferrymq, peer, interface.peer_name, target)


def small() -> Iterator[Comparison]:
    loads = {
        "c": Load(300_000, 30_000),
        "go": Load(60_000, 6_000),
        "python": Load(12_000, 1_000),
        "java": Load(50_000, 200_000),
    }
    targets = {"c": 2.0, "c-record": 3, "go": 8, "python": 10, "python-aio": 10, "java": 3}
    return _clients(serve_in_memory, "100 B", loads, targets)


def large() -> Iterator[Comparison]:
    targets = {"c": 1.2, "go": 2, "python": 5, "python-aio": 5, "java": 2}
    for variant, load, jit_warmup in [
        ("64 KiB", Load(2_500, 600, 64 * KIB), 16_000),
        ("16 MiB", Load(12, 5, 16 * MIB), 24),
    ]:
        loads = dict.fromkeys(targets, load) | {"java": Load(load.count, jit_warmup, load.size)}
        yield from _clients(serve_in_memory, variant, loads, targets)


def through_broker() -> Iterator[Comparison]:
    loads = {
        "c": Load(30_000, 3_000),
        "go": Load(20_000, 2_000),
        "python": Load(8_000, 1_000),
        "java": Load(20_000, 120_000),
    }
    targets = {"c": 1.3, "go": 3, "python": 8, "python-aio": 8, "java": 2}
    yield from _clients(servers.artemis_in_memory, "Artemis", loads, targets)
    yield from _clients(servers.rabbitmq_classic, "RabbitMQ", loads, targets)


def latency() -> Iterator[Comparison]:
    targets = dict.fromkeys(["c", "go", "python", "python-aio", "java"], 1.0)
    loads = dict.fromkeys(targets, Load(3_000, 500)) | {"java": Load(3_000, 20_000)}
    return _clients(serve_in_memory, "100 B", loads, targets, is_echo=True)


def embedded() -> Iterator[Comparison]:
    load = Load(40_000, 160_000)
    for variant, on_disk, target in [("memory", False, 5), ("disk", True, 2)]:
        ferrymq = sides.embedded_jvm(INTERFACES["java"].ferrymq, on_disk, load)
        peer = sides.embedded_jvm(artemis_in_vm, on_disk, load)
        yield Comparison("java", variant, "per_second", ferrymq, peer, f"{ARTEMIS} in-VM", target)


def server() -> Iterator[Comparison]:
    in_memory = serve_in_memory, servers.artemis_in_memory, servers.rabbitmq_classic
    on_disk = servers.serve_on_disk, servers.artemis_on_disk, servers.rabbitmq_quorum
    for variant, target, load, three in [
        ("memory", 5, Load(40_000, 4_000), in_memory),
        ("disk", 2, Load(40_000, 4_000), on_disk),
        ("disk, one at a time", None, Load(1_000, 200, most_unconfirmed=1), on_disk),
    ]:
        ours, artemis, rabbitmq = (sides.processes(proton_c, it, load, True, False) for it in three)
        peers = {ARTEMIS: artemis, RABBITMQ: rabbitmq}
        yield Comparison("c", variant, "per_second", ours, target=target, more_peers=peers)


def memory_use() -> Iterator[Comparison]:
    for variant, probe, limit in [
        ("added by a client", memory.idle_client, 4),
        ("64 KiB, slow other end", memory.slow_other_end, 64),
    ]:

        def start(program: Command, _: ExitStack, probe: memory.Probe = probe) -> Round:
            return partial(probe, program, serve_in_memory())

        yield Comparison("c", variant, "MiB", Side(memory_probe, start), target=limit)
    library = Side(stripped_library, lambda path, _: partial(memory.file_size, path))
    yield Comparison("c", "stripped library", "MiB", library, target=8)


def _topic_side(server: Server, subscribers: int, bystanders: int) -> Side:
    deliveries = 40_000 if subscribers == 1 else 100_000
    arguments = [str(n) for n in (subscribers, bystanders, deliveries // subscribers)]

    def start(program: Command, _: ExitStack) -> Round:
        return partial(run, [*program, server().url, *arguments], ["deliver"], deliveries)

    return Side(topics, start)


def fan_out() -> Iterator[Comparison]:
    for count in (1, 10, 1_000):
        ferrymq = _topic_side(serve_in_memory, count, 0)
        peer = _topic_side(servers.artemis_in_memory, count, 0)
        yield Comparison("rust", f"{count:,} subscribed", "per_second", ferrymq, peer, ARTEMIS)


def matching() -> Iterator[Comparison]:
    for count in (10, 100_000):
        side = _topic_side(serve_in_memory, 1, count)
        yield Comparison("rust", f"{count:,} not matching", "per_second", side)


def _scaling_side(build: Builder, operation: str, size: int) -> Side:
    items = 100_000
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
    "latency": latency,
    "embedded": embedded,
    "server": server,
    "memory": memory_use,
    "fan-out": fan_out,
    "matching": matching,
    "scaling": scaling,
    "features": features,
    "cli": lines,
}
