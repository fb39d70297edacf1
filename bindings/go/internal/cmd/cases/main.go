// Command cases is Go's end of the cross-language check: see tests/cases/README.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"ferrymq.invalid/ferrymq"
	"ferrymq.invalid/ferrymq/internal/cases"
)

func main() {
	directions := map[string]func(context.Context, *ferrymq.Client, string, []cases.Case) (int, error){
		"send": send, "receive": receive,
	}
	if len(os.Args) != 4 || directions[os.Args[1]] == nil {
		log.Fatal("usage: cases-go send|receive URL QUEUE")
	}
	all, err := cases.Load("tests/cases/fields.jsonl")
	if err != nil {
		log.Fatal(err)
	}
	all = slices.DeleteFunc(all, func(c cases.Case) bool { return !c.Travels })
	ctx := context.Background()
	client, err := ferrymq.Connect(ctx, os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	count, err := directions[os.Args[1]](ctx, client, os.Args[3], all)
	if err := errors.Join(err, client.Close(ctx)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(count)
}

func send(ctx context.Context, client *ferrymq.Client, queue string, all []cases.Case) (int, error) {
	producer, err := client.Producer(ctx, queue)
	if err != nil {
		return 0, err
	}
	// Case 0 marks the end, at a priority that overtakes no other.
	for _, c := range append(all, cases.Case{Set: ferrymq.FieldPriority, Value: "int:0"}) {
		value, err := cases.Parse(c.Value)
		if err != nil {
			return 0, err
		}
		message, err := ferrymq.NewMessageBuilder().WithField(c.Set, value).WithProperty("case", c.Line).Build()
		if err == nil {
			_, err = producer.Send(ctx, message)
		}
		if err != nil {
			return 0, fmt.Errorf("line %d: %w", c.Line, err)
		}
	}
	return len(all), nil
}

func receive(ctx context.Context, client *ferrymq.Client, queue string, all []cases.Case) (int, error) {
	consumer, err := client.Consumer(ctx, queue)
	if err != nil {
		return 0, err
	}
	var differences error
	for count := 0; ; count++ {
		limited, cancel := context.WithTimeout(ctx, 10*time.Second)
		message, err := consumer.Receive(limited)
		cancel()
		if err != nil {
			return count, err
		}
		line, err := ferrymq.Property[int](message, "case")
		if err := errors.Join(err, message.Ack()); err != nil || line == 0 {
			return count, errors.Join(differences, err)
		}
		i := slices.IndexFunc(all, func(c cases.Case) bool { return c.Line == line })
		if i < 0 {
			return count, fmt.Errorf("line %d is no case that travels", line)
		}
		differences = errors.Join(differences, all[i].Check(message))
	}
}
