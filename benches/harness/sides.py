"""The ways to run one side of a comparison."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from tempfile import TemporaryDirectory

from . import measure
from .measure import Ask, Load, Samples
from .programs import Builder, Command
from .servers import Server

Round = Callable[[], Samples]

WARMUP_PASSES = 4
"""Several, so that the JIT has also seen a pass begin and end before one is measured."""


@dataclass(frozen=True)
class Side:
    """A program, and how to get ready for rounds of it. The stack stops what that starts."""

    build: Builder
    start: Callable[[Command, ExitStack], Round]


@dataclass(frozen=True)
class Comparison:
    """With a peer, `target` is the least ratio. Without, it is the greatest value."""

    interface: str
    variant: str
    unit: str
    ferrymq: Side
    peer: Side | None = None
    peer_name: str | None = None
    target: float | None = None
    more_peers: dict[str, Side] = field(default_factory=dict)

    def peers(self) -> dict[str, Side]:
        return ({self.peer_name or "": self.peer} if self.peer else {}) | self.more_peers


def processes(build: Builder, server: Server, load: Load, is_peer: bool, is_echo: bool) -> Side:
    """New processes for each round, which warm themselves up."""
    one_round = measure.echo if is_echo else measure.through_server
    return Side(build, lambda program, _: partial(one_round, program, server(), load, is_peer))


def _warm_jvm(
    program: Command, stack: ExitStack, url: str, queue: str, load: Load, is_echo: bool
) -> Round:
    ask: Ask = stack.enter_context(
        measure.resident([*program, url, str(load.size), str(load.window)])
    )

    def one_round(count: int) -> Samples:
        if is_echo:
            return measure.percentiles(ask("echo", queue, count), count)
        parts = ["send", "receive"]
        return measure.parse("".join(ask(part, queue, count) for part in parts), parts, count)

    for _ in range(WARMUP_PASSES):
        one_round(load.warmup // WARMUP_PASSES)
    return partial(one_round, load.count)


def jvm(build: Builder, server: Server, load: Load, is_peer: bool, is_echo: bool) -> Side:
    """One process for all rounds, which is warmed up once."""

    def start(program: Command, stack: ExitStack) -> Round:
        endpoint = server()
        passes = _warm_jvm(program, stack, endpoint.url, endpoint.address(is_peer), load, is_echo)

        def one_round() -> Samples:
            samples = passes()
            measure.require_empty(endpoint, load)
            return samples

        return one_round

    return Side(build, start)


def embedded_jvm(build: Builder, on_disk: bool, load: Load) -> Side:
    """The same, on a bus that lives inside the process."""

    def start(program: Command, stack: ExitStack) -> Round:
        folder = stack.enter_context(TemporaryDirectory(prefix="ferrymq-bench-"))
        url = f"file://{folder}/store" if on_disk else "mem://"
        return _warm_jvm(program, stack, url, "bench", load, is_echo=False)

    return Side(build, start)
