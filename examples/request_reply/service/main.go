// Service answers requests for the price of an item, until Ctrl-C. Usage: service URL
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"

	"ferrymq.invalid/ferrymq"
)

var cents = map[string]int{"tea": 250, "coffee": 400, "cocoa": 320}

func quote(item string) ferrymq.Map {
	if price, ok := cents[item]; ok {
		return ferrymq.Map{"cents": price}
	}
	return ferrymq.Map{"error": "not on the menu"}
}

func serve(ctx context.Context, url string) error {
	client, err := ferrymq.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer client.Dispose()
	requests, err := client.Consumer(ctx, "quotes")
	if err != nil {
		return err
	}
	// A request is acknowledged once its reply has been sent.
	return requests.Handle(ctx, 8, func(ctx context.Context, request ferrymq.InboundMessage) error {
		item, _ := request.GetPayloadAsString()
		err := client.Reply(ctx, request, quote(item))
		if errors.Is(err, ferrymq.ErrNotFound) {
			// The caller has gone, so trying again would not help.
			return nil
		}
		return err
	})
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: service URL")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := serve(ctx, os.Args[1]); !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}
