package ferrymq_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"ferrymq.invalid/ferrymq"
)

func Example() {
	ctx := context.Background()
	client, err := ferrymq.Connect(ctx, "mem://")
	if err != nil {
		log.Fatal(err)
	}
	defer client.Dispose()

	producer, err := client.Producer(ctx, "orders")
	if err != nil {
		log.Fatal(err)
	}
	order, err := ferrymq.NewMessageBuilder().WithProperty("qty", 3).BuildWithStringPayload("tea")
	if err != nil {
		log.Fatal(err)
	}
	if _, err := producer.Send(ctx, order); err != nil {
		log.Fatal(err)
	}

	consumer, err := client.Consumer(ctx, "orders", ferrymq.WithSelector("qty > 2"))
	if err != nil {
		log.Fatal(err)
	}
	received, err := consumer.Receive(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(received.GetPayloadAsString())
	if err := received.Ack(); err != nil {
		log.Fatal(err)
	}
	// Output: tea true
}

func ExampleOutboundMessageBuilder() {
	message, err := ferrymq.NewMessageBuilder().
		WithType("order").
		WithTTL(time.Minute).
		WithProperty("qty", 300).
		BuildWithMapPayload(ferrymq.Map{"item": "tea"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(message.GetTTL())                      // 1m0s true
	fmt.Println(message.GetPriority())                 // 0 false
	fmt.Println(ferrymq.Property[int](message, "qty")) // 300 <nil>

	err = message.SetPriority(256)
	fmt.Println(errors.Is(err, ferrymq.ErrInvalidArgument)) // true
	// Output:
	// 1m0s true
	// 0 false
	// 300 <nil>
	// true
}

// shop gives a client on a bus of its own, with two orders waiting.
func shop(ctx context.Context) (client *ferrymq.Client, orders *ferrymq.Consumer, invoices *ferrymq.Producer) {
	client = must(ferrymq.Connect(ctx, "mem://"+rand.Text()))
	producer := must(client.Producer(ctx, "orders"))
	must(producer.Send(ctx, text("tea")))
	must(producer.Send(ctx, text("cocoa")))
	return client, must(client.Consumer(ctx, "orders")), must(client.Producer(ctx, "invoices"))
}

func ExampleProducer_SendNoWait() {
	ctx := context.Background()
	client, _, producer := shop(ctx)
	defer client.Dispose()
	messages := []ferrymq.Message{text("a"), text("b")}

	for _, message := range messages {
		if _, err := producer.SendNoWait(ctx, message); err != nil {
			log.Fatal(err)
		}
	}
	err := producer.Flush(ctx)
	fmt.Println(err)
	// Output: <nil>
}

func ExampleConsumer_Messages() {
	ctx := context.Background()
	client, consumer, _ := shop(ctx)
	defer client.Dispose()

	for message, err := range consumer.Messages(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(message.GetPayload())
		if err := message.Ack(); err != nil {
			log.Fatal(err)
		}
		if message.GetPayload() == "cocoa" {
			break
		}
	}
	// Output:
	// tea
	// cocoa
}

func ExampleConsumer_Handle() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	client, consumer, _ := shop(ctx)
	defer client.Dispose()
	ship := func(context.Context, ferrymq.Message) error { stop(); return nil }

	err := consumer.Handle(ctx, 8, func(ctx context.Context, order ferrymq.InboundMessage) error {
		return ship(ctx, order)
	})
	fmt.Println(err)
	// Output: context canceled
}

func ExampleClient_Transaction() {
	ctx := context.Background()
	client, orders, invoices := shop(ctx)
	defer client.Dispose()

	err := client.Transaction(ctx, func(tx *ferrymq.Transaction) error {
		order, err := tx.Receive(ctx, orders)
		if err != nil {
			return err
		}
		_, err = tx.Send(ctx, invoices, order)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	for invoice, err := range client.Browse(ctx, "invoices") {
		fmt.Println(invoice.GetPayload(), err)
	}
	// Output: tea <nil>
}

func ExampleWithSubscription() {
	ctx := context.Background()
	client, _, _ := shop(ctx)
	defer client.Dispose()

	audit, err := client.Consumer(ctx, "topic://prices/>", ferrymq.WithSubscription("audit"))
	if err != nil {
		log.Fatal(err)
	}
	must(must(client.Producer(ctx, "topic://prices/eu")).Send(ctx, text("1.08")))
	fmt.Println(must(audit.Receive(ctx)).GetPayload())
	// Output: 1.08
}

func ExampleProducer_Request() {
	ctx := context.Background()
	client, _, _ := shop(ctx)
	defer client.Dispose()
	producer, requests := must(client.Producer(ctx, "quotes")), must(client.Consumer(ctx, "quotes"))
	request := text("tea")

	go requests.Handle(ctx, 8, func(ctx context.Context, request ferrymq.InboundMessage) error {
		return client.Reply(ctx, request, "250 cents")
	})

	reply, err := producer.Request(ctx, request)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.GetPayload())
	// Output: 250 cents
}

func ExampleClient_NextChange() {
	ctx := context.Background()
	client := must(ferrymq.Connect(ctx, "mem://doomed"))
	defer client.Dispose()
	must(0, ferrymq.DestroyBus("mem://doomed"))

	for {
		change, err := client.NextChange(ctx)
		if err != nil {
			break
		}
		fmt.Println(change.Kind)
	}
	// Output: failed
}

func TestTheGuideShowsOnlyTheseExamples(t *testing.T) {
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	examples := words(string(must(os.ReadFile("example_test.go"))) + string(must(os.ReadFile("ferrymqtest/ferrymqtest_test.go"))))
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile("../../docs/go.md"))), -1)
	equal(t, len(blocks) > 0, true)
	for _, block := range blocks {
		if !strings.Contains(examples, words(block[1])) {
			t.Errorf("no example has:\n%s", block[1])
		}
	}
}
