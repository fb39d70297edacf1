"""The cases of tests/cases/fields.jsonl as Python values.

As a program, it is one end of the check between languages: see tests/cases/README.md.
"""

import json
import sys
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

import ferrymq
from ferrymq._fields import NUMBERS_AND_KINDS

FOLDER = Path(__file__).parents[3] / "tests/cases"

PARSERS: dict[str, Any] = {
    "none": lambda _: None,
    "bool": lambda text: text == "true",
    "text": str,
    "int": int,
    "ulong": int,
    "bytes": bytes.fromhex,
    "uuid": UUID,
    "destination": ferrymq.Destination,
    "path": lambda text: [ferrymq.Destination(entry) for entry in text.split(",") if entry],
}


def value_of(field: str, notation: str) -> Any:
    kind, _, text = notation.partition(":")
    in_seconds = kind == "int" and NUMBERS_AND_KINDS[field][1] in ("time", "duration")
    return Fraction(int(text), 1000) if in_seconds else PARSERS[kind](text)


class Case(NamedTuple):
    line: int
    set: str
    given: str
    read: str
    expected: str
    trip: str

    def message(self) -> ferrymq.Message:
        fields = {self.set: value_of(self.set, self.given)}
        return ferrymq.Message(properties={"case": self.line}, **fields)

    def check(self, message: ferrymq.Message) -> None:
        found, expected = getattr(message, self.read), value_of(self.read, self.expected)
        expected = float(expected) if isinstance(expected, Fraction) else expected
        if found != expected or type(found) is not type(expected):
            raise AssertionError(f"{self} reads as {found!r}")


def load() -> list[Case]:
    lines = (FOLDER / "fields.jsonl").read_text(encoding="utf-8").splitlines()
    cases = [Case(number, *json.loads(line)) for number, line in enumerate(lines, 1)]
    return [case for case in cases if "jms_" not in (case.set[:4], case.read[:4])]


def main(direction: str, url: str, queue: str) -> int:
    cases = {case.line: case for case in load() if case.trip == "travels"}
    with ferrymq.connect(url) as client:
        if direction == "send":
            producer = client.producer(queue)
            for case in cases.values():
                producer.send(case.message())
            producer.send(ferrymq.Message(properties={"case": 0}, priority=0))
            return len(cases)
        for compared, message in enumerate(client.consumer(queue).messages(timeout=10)):
            message.ack()
            if message.properties["case"] == 0:
                return compared
            cases[message.properties["case"]].check(message)
    sys.exit("the last message never came")


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[1] not in ("send", "receive"):
        sys.exit("usage: cases-python send|receive URL QUEUE")
    print(main(*sys.argv[1:]))
