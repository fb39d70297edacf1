"""Adds the customer's tier to each order. Usage: enrich.py URL NAME COUNT"""

import sys

import ferrymq


def enrich(order: ferrymq.Message) -> ferrymq.Message:
    enriched = order.clone()
    enriched.properties["tier"] = "gold" if order.properties["customer"] < 10 else "standard"
    return enriched


def main(url: str, name: str, count: int) -> None:
    with ferrymq.connect(url) as client:
        consumer = client.consumer(f"{name}.orders")
        producer = client.producer(f"{name}.enriched")
        remaining = count
        while remaining:
            orders = consumer.receive_batch(min(remaining, 1000), timeout=60)
            if not orders:
                sys.exit(f"enrich: {remaining} orders never came")
            for order in orders:
                enriched = enrich(order)
                producer.send_nowait(enriched)
                if count <= 10:
                    print(f"enrich:  {enriched.body}, who is {enriched.properties['tier']}")
            # An order is acknowledged only once its successor is safe with the broker.
            producer.flush()
            for order in orders:
                order.ack()
            remaining -= len(orders)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
