"""Shows the last prices and then live ones, until Ctrl-C. Usage: watch.py URL PATTERN"""

import contextlib
import sys

import ferrymq


def main(url: str, pattern: str) -> None:
    with ferrymq.connect(url, acknowledge="auto") as client:
        # With eliding, a watcher that falls behind gets only the newest price of each instrument.
        for tick in client.consumer(f"topic://{pattern}", cache_last=1, eliding=True):
            quote = tick.body
            age = "last" if tick.is_cached else "live"
            print(age, quote["instrument"], quote["price"], flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with contextlib.suppress(KeyboardInterrupt):
        main(sys.argv[1], sys.argv[2])
