"""How appends, properties and clones scale from Python: see ../README.md."""

import sys
from collections.abc import Callable

import ferrymq
from workload import measure


def appends(count: int) -> Callable[[], None]:
    piece = bytes(16)

    def work() -> None:
        with ferrymq.Message() as message:
            for _ in range(count):
                message.append_body(piece)
            if message.body_length != count * len(piece):
                sys.exit("the body has the wrong length")

    return work


def properties(count: int) -> Callable[[], None]:
    names = [f"property{number}" for number in range(count)]

    def work() -> None:
        with ferrymq.Message() as message:
            for number, name in enumerate(names):
                message.properties[name] = number
            if message.properties[names[-1]] != count - 1:
                sys.exit("the last property has the wrong value")

    return work


def clones(size: int) -> Callable[[], None]:
    message = ferrymq.Message(bytes(size))
    return lambda: message.clone().dispose()


def main() -> None:
    operations = {"append": appends, "properties": properties, "clone": clones}
    if len(sys.argv) != 4 or sys.argv[1] not in operations:
        sys.exit("usage: PROGRAM append|properties|clone N REPEATS")
    operation, size, repeats = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    work = operations[operation](size)
    for _ in range(repeats):
        work()
    with measure(operation, repeats if operation == "clone" else size * repeats):
        for _ in range(repeats):
            work()


if __name__ == "__main__":
    main()
