"""The cases that every language runs."""

import json

import cases
import pytest

import ferrymq
from ferrymq import Message, Selector

SELECTOR_CASES = (cases.FOLDER / "selectors.jsonl").read_text(encoding="utf-8").splitlines()

TYPES = {
    "boolean": bool,
    "byte": ferrymq.Byte,
    "short": ferrymq.Short,
    "int": ferrymq.Int,
    "long": ferrymq.Long,
    "float": ferrymq.Float,
    "double": ferrymq.Double,
    "string": str,
}


@pytest.mark.parametrize("case", cases.load(), ids=lambda case: f"{case.line}-{case.set}")
def test_field(case):
    message, value = Message(), cases.value_of(case.set, case.given)
    if case.expected == "read_only":
        with pytest.raises(AttributeError):
            setattr(message, case.set, value)
        with pytest.raises(ferrymq.ReadOnlyError, match=case.set):
            case.message()
    elif case.expected == "refused":
        with pytest.raises(ferrymq.InvalidArgumentError, match=case.set):
            setattr(message, case.set, value)
        with pytest.raises(ferrymq.InvalidArgumentError, match=case.set):
            case.message()
        assert message.encode() == Message().encode()
    else:
        setattr(message, case.set, value)
        case.check(message)


def test_fields_that_travel(trip):
    travelling = [case for case in cases.load() if case.trip == "travels"]
    assert travelling
    for case in travelling:
        case.check(trip(case.message()))


@pytest.mark.parametrize("line", range(len(SELECTOR_CASES)))
def test_selector(line):
    case = json.loads(SELECTOR_CASES[line])
    properties = {name: TYPES[p["type"]](p["value"]) for name, p in case["properties"].items()}
    message = Message(properties=properties, **case["headers"])
    if case["expect"] in ("match", "no-match"):
        assert Selector(case["selector"]).matches(message) is (case["expect"] == "match")
    else:
        with pytest.raises(ferrymq.InvalidArgumentError):
            Selector(case["selector"])
