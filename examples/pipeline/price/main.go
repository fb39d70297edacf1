// Command price adds what each order costs: see ../../README.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"

	"ferrymq.invalid/ferrymq"
)

var unitCents = map[string]int64{"tea": 250, "coffee": 400, "cocoa": 320}

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: price URL NAME COUNT")
	}
	count, err := strconv.Atoi(os.Args[3])
	if err == nil {
		err = run(context.Background(), os.Args[1], os.Args[2], count)
	}
	if err != nil {
		log.Fatal("price: ", err)
	}
}

func run(ctx context.Context, url, name string, count int) error {
	client, err := ferrymq.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer client.Dispose()
	enriched, err := client.Consumer(ctx, name+".enriched")
	if err != nil {
		return err
	}
	priced, err := client.Producer(ctx, name+".priced")
	if err != nil {
		return err
	}

	for left := count; left > 0; {
		batch, err := enriched.ReceiveBatch(ctx, min(left, 500))
		if err != nil {
			return err
		}
		for _, order := range batch {
			result, err := price(order, count <= 10)
			if err != nil {
				return err
			}
			if _, err := priced.SendNoWait(ctx, result); err != nil {
				return err
			}
		}
		// An order is acknowledged only once its result is safe.
		if err := priced.Flush(ctx); err != nil {
			return err
		}
		for _, order := range batch {
			if err := order.Ack(); err != nil {
				return err
			}
		}
		left -= len(batch)
	}
	return client.Close(ctx)
}

func price(order ferrymq.InboundMessage, show bool) (ferrymq.OutboundMessage, error) {
	item, itemErr := ferrymq.Property[string](order, "item")
	quantity, quantityErr := ferrymq.Property[int64](order, "quantity")
	tier, tierErr := ferrymq.Property[string](order, "tier")
	if err := errors.Join(itemErr, quantityErr, tierErr); err != nil {
		return nil, err
	}
	unit, known := unitCents[item]
	if !known {
		return nil, fmt.Errorf("there is no price for %q", item)
	}
	cents := quantity * unit
	if tier == "gold" {
		cents -= cents / 10
	}
	if show {
		text, _ := order.GetPayloadAsString()
		fmt.Printf("price: %s costs %d cents\n", text, cents)
	}
	result, err := order.Clone()
	if err != nil {
		return nil, err
	}
	return result, result.SetProperty("cents", cents)
}
