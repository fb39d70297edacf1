"""The benchmark's command line, and the loop over cases and rounds."""

import argparse
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from pathlib import Path

from broker import SetupError

from .cases import CASES
from .measure import RunError, Sample
from .programs import INTERFACES, Builder, Command
from .report import HEADING, Row, middle, rate, ratio
from .servers import RUNNING
from .sides import Comparison, Side

OURS = "ferrymq"


def _list_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = text.replace(",", " ").split()
        if not names or not set(names) <= set(known):
            raise argparse.ArgumentTypeError(f"{text!r}: choose among {', '.join(known)}")
        return names

    return parse


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Compares ferrymq with its peers.")
    for option, known in {"--cases": [*CASES], "--interfaces": [*INTERFACES, "rust"]}.items():
        parser.add_argument(
            option,
            type=_list_of(known),
            default=known,
            help=f"default: {','.join(known)}",
        )
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    parser.add_argument("--only", choices=[OURS, "peer"], help="run one side alone")
    parser.add_argument("--out", type=Path, default=os.devnull, help="write JSON lines here")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def _sides(comparison: Comparison, only: str | None) -> dict[str, Side]:
    ours = {OURS: comparison.ferrymq} if only != "peer" else {}
    return ours | (comparison.peers() if only != OURS else {})


def _compare(
    case: str,
    comparison: Comparison,
    programs: dict[Builder, Command],
    options: argparse.Namespace,
) -> Iterator[Row]:
    samples: dict[str, dict[str, list[Sample]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        rounds = {
            name: side.start(programs[side.build], stack)
            for name, side in _sides(comparison, options.only).items()
        }
        for _ in range(options.rounds):
            for name, one_round in rounds.items():
                for direction, sample in one_round().items():
                    samples[direction][name].append(sample)
    unit = comparison.unit
    for direction, sides in samples.items():
        for peer_name in comparison.peers() or [""]:
            ours, theirs = sides[OURS], sides[peer_name]
            ferrymq, peer = middle(ours, unit), middle(theirs, unit)
            yield Row(
                case=case,
                interface=comparison.interface,
                direction=direction,
                peer=peer_name or None,
                ferrymq=ferrymq,
                peer_value=peer,
                unit=unit,
                ratio=ratio(ferrymq, peer, unit),
                variant=comparison.variant,
                target=comparison.target,
                ferrymq_per_second=rate(ours, unit),
                peer_per_second=rate(theirs, unit),
            )


def _run(options: argparse.Namespace) -> None:
    plan = [
        (case, comparison)
        for case in options.cases
        for comparison in CASES[case]()
        if comparison.interface in options.interfaces and _sides(comparison, options.only)
    ]
    if not plan:
        raise SetupError("these cases have nothing to run for the chosen interfaces and side")
    # Everything is built first, so that a missing program does not waste a long run.
    builders = [side.build for _, each in plan for side in _sides(each, options.only).values()]
    programs = {build: build() for build in dict.fromkeys(builders)}
    with RUNNING, options.out.open("w") as out:
        print(HEADING, flush=True)
        for case, comparison in plan:
            for row in _compare(case, comparison, programs, options):
                print(row.text(), flush=True)
                print(row.json(), file=out, flush=True)


def main() -> int:
    try:
        _run(_options())
    except (SetupError, RunError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    return 0
