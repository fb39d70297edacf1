// Caller asks the service for the prices of several items at once. Usage: caller URL ITEM...
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"ferrymq.invalid/ferrymq"
)

const patience = 30 * time.Second

func ask(ctx context.Context, quotes *ferrymq.Producer, item string) error {
	// The request expires when its caller stops waiting.
	request, err := ferrymq.NewMessageBuilder().WithTTL(patience).BuildWithStringPayload(item)
	if err != nil {
		return err
	}
	reply, err := quotes.Request(ctx, request)
	if err != nil {
		return fmt.Errorf("%s: %w", item, err)
	}
	quote, _ := reply.GetPayloadAsMap()
	if refusal, ok := quote["error"]; ok {
		fmt.Printf("%s: %v\n", item, refusal)
	} else {
		fmt.Printf("%s: %v cents\n", item, quote["cents"])
	}
	return nil
}

func askAll(url string, items []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	client, err := ferrymq.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer client.Dispose()
	quotes, err := client.Producer(ctx, "quotes")
	if err != nil {
		return err
	}
	var calls sync.WaitGroup
	failures := make([]error, len(items))
	for i, item := range items {
		calls.Go(func() { failures[i] = ask(ctx, quotes, item) })
	}
	calls.Wait()
	return errors.Join(failures...)
}

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: caller URL ITEM...")
	}
	if err := askAll(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}
