"""Publishes a price for each instrument, ten times a second. Usage: publish.py URL ROUNDS"""

import random
import sys
import time

import ferrymq

OPENING_PRICES = {"fx/EURUSD": 1.08, "fx/GBPUSD": 1.27, "metals/XAU": 2350.0}


def main(url: str, rounds: int) -> None:
    prices = dict(OPENING_PRICES)
    with ferrymq.connect(url) as client:
        feeds = {name: client.producer(f"topic://prices/{name}") for name in prices}
        for _ in range(rounds):
            for name, feed in feeds.items():
                prices[name] = round(prices[name] * random.gauss(1, 0.001), 4)
                # A direct message is never stored, and a slow subscriber cannot hold it up.
                tick = ferrymq.Message(
                    {"instrument": name, "price": prices[name]},
                    delivery_mode="direct",
                    eliding_eligible=True,
                )
                feed.send_nowait(tick)
                print(name, prices[name])
            time.sleep(0.1)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], int(sys.argv[2]))
