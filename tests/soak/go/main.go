// The soak's Go program; see run.py. It disposes no message.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"ferrymq.invalid/ferrymq"
)

const batch = 20

var (
	ctx  = context.Background()
	out  = bufio.NewWriter(os.Stdout)
	body = make([]byte, 4096)

	client    = must(ferrymq.Connect(ctx, os.Args[1]))
	orders    = must(client.Producer(ctx, "go.orders"))
	waiting   = must(client.Consumer(ctx, "go.orders"))
	events    = must(client.Producer(ctx, "topic://go/events"))
	audit     = must(client.Consumer(ctx, "topic://go/>", ferrymq.WithSubscription("go")))
	questions = must(client.Producer(ctx, "go.questions"))

	errChangeOfMind = errors.New("a change of mind")
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func numbered(number int) ferrymq.Message {
	return must(ferrymq.NewMessageBuilder().WithProperty("number", number).BuildWithByteArrayPayload(body))
}

// each gives take the messages that receive finds without much of a wait.
func each(receive func(context.Context) (ferrymq.InboundMessage, error), take func(ferrymq.InboundMessage) error) error {
	for {
		brief, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
		message, err := receive(brief)
		cancel()
		if err == nil {
			err = take(message)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func send(first int) error {
	if first == 0 {
		return nil
	}
	for i := range batch {
		if _, err := orders.SendNoWait(ctx, numbered(first+i)); err != nil {
			return err
		}
	}
	if err := orders.Flush(ctx); err != nil {
		return err
	}
	for i := range batch {
		fmt.Fprintln(out, "sent", first+i)
	}
	return nil
}

func forward(first int) error {
	err := client.Transaction(ctx, func(tx *ferrymq.Transaction) error {
		receive := func(ctx context.Context) (ferrymq.InboundMessage, error) { return tx.Receive(ctx, waiting) }
		err := each(receive, func(order ferrymq.InboundMessage) error {
			_, err := tx.Send(ctx, events, order)
			return err
		})
		if err == nil && first%49 == 1 {
			return errChangeOfMind
		}
		return err
	})
	if err == errChangeOfMind {
		return nil
	}
	return err
}

func collect(int) error {
	return each(audit.Receive, func(event ferrymq.InboundMessage) error {
		fmt.Fprintln(out, "got", must(ferrymq.Property[int](event, "number")))
		return event.Ack()
	})
}

func ask(first int) error {
	brief, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	text := strconv.Itoa(first)
	reply, err := questions.Request(brief, must(ferrymq.NewMessageBuilder().BuildWithStringPayload(text)))
	if err == nil && reply.GetPayload() != text {
		log.Fatal("the wrong reply: ", reply)
	}
	return err
}

func sendOne(ctx context.Context, client *ferrymq.Client, destination string) error {
	producer, err := client.Producer(ctx, destination)
	if err != nil {
		return err
	}
	defer producer.Dispose()
	_, err = producer.Send(ctx, numbered(0))
	return err
}

func visit() error {
	brief, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	visitor, err := ferrymq.Connect(brief, os.Args[1])
	if err != nil {
		return err
	}
	defer visitor.Dispose()
	queue, err := visitor.TemporaryQueue(brief)
	if err != nil {
		return err
	}
	consumer, err := visitor.Consumer(brief, queue.Destination(), ferrymq.WithAcknowledge("auto"))
	if err == nil {
		err = sendOne(brief, visitor, queue.Destination())
	}
	if err == nil {
		_, err = consumer.Receive(brief)
	}
	return err
}

func churn(first int) error {
	consumer, err := client.Consumer(ctx, "topic://go/>", ferrymq.WithSelector(fmt.Sprint("number = ", first)))
	if err != nil {
		return err
	}
	err = errors.Join(consumer.Close(ctx), sendOne(ctx, client, fmt.Sprint("topic://nobody/", first%7)))
	if err == nil && first%3 == 1 {
		return visit()
	}
	return err
}

func main() {
	var echo ferrymq.Mux
	must(0, ferrymq.On(&echo, "handleText", func(_ context.Context, text string, _ ferrymq.Message) (any, error) {
		return text, nil
	}))
	go must(client.Consumer(ctx, "go.questions")).Handle(ctx, 2, echo.Serve)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		for _, step := range []func(int) error{send, forward, collect, ask, churn} {
			if err := step(must(strconv.Atoi(lines.Text()))); err != nil {
				fmt.Fprintf(out, "failed %q\n", err)
			}
		}
		fmt.Fprintln(out, "done")
		must(0, out.Flush())
	}
	must(0, client.Close(ctx))
}
