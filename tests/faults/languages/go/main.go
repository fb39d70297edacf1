// The Go puppet; see conftest.py.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"ferrymq.invalid/ferrymq"
)

var (
	ctx    = context.Background()
	file   = os.Args[1]
	links  = map[string]interface{ Close(context.Context) error }{}
	client *ferrymq.Client
	last   ferrymq.InboundMessage
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func receive(consumer *ferrymq.Consumer) (kind string, err error) {
	if last, err = consumer.Receive(ctx); err != nil {
		return "", err
	}
	text, isText := last.GetPayload().(string)
	if !isText {
		return "bytes", os.WriteFile(file, last.GetPayload().([]byte), 0o600)
	}
	if same, _ := last.GetProperty("same"); same != text {
		log.Fatal("the property differs: ", last)
	}
	return "text", os.WriteFile(file, []byte(text), 0o600)
}

func obey(call, name string) (word string, err error) {
	producer, _ := links[name].(*ferrymq.Producer)
	builder := ferrymq.NewMessageBuilder()
	switch call {
	case "connect":
		client, err = ferrymq.Connect(ctx, name)
		links["client"] = client
	case "login":
		client, err = ferrymq.Connect(ctx, name, ferrymq.WithTokenProvider(func(context.Context) (string, error) {
			return string(must(os.ReadFile(file))), nil
		}))
		links["client"] = client
	case "producer":
		links[name], err = client.Producer(ctx, name)
	case "consumer":
		links[name], err = client.Consumer(ctx, name, ferrymq.WithSelector("TRUE"))
	case "text":
		text := string(must(os.ReadFile(file)))
		_, err = producer.Send(ctx, must(builder.WithProperty("same", text).BuildWithStringPayload(text)))
	case "bytes":
		_, err = producer.Send(ctx, must(builder.BuildWithPayload(must(os.ReadFile(file)))))
	case "post":
		_, err = producer.SendNoWait(ctx, must(builder.BuildWithPayload(must(os.ReadFile(file)))))
	case "receive":
		word, err = receive(links[name].(*ferrymq.Consumer))
	case "ack":
		err = last.Ack()
	case "nack":
		err = last.Nack()
	case "reply":
		err = client.Reply(ctx, last, "")
	case "forward":
		_, err = producer.Send(ctx, last)
	case "close":
		err = links[name].Close(ctx)
	}
	return word, err
}

func main() {
	for {
		var call, name string
		if _, err := fmt.Scanln(&call, &name); err != nil {
			return
		}
		var status ferrymq.Status
		if word, err := obey(call, name); errors.As(err, &status) {
			fmt.Println("error", int(status), err)
		} else {
			fmt.Println("ok", must(word, err))
		}
	}
}
