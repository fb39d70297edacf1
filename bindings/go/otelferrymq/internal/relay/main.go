// Command relay forwards one message from a queue to another, and prints its spans.
//
//	relay URL FROM TO
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"ferrymq.invalid/ferrymq"
	"ferrymq.invalid/ferrymq/otelferrymq"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()
	recorder := tracetest.NewSpanRecorder()
	client := must(ferrymq.Connect(ctx, os.Args[1]))
	defer client.Dispose()
	client.SetTracer(otelferrymq.Tracer{Provider: sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))})

	consumer, producer := must(client.Consumer(ctx, os.Args[2])), must(client.Producer(ctx, os.Args[3]))
	err := consumer.Handle(ctx, 1, func(ctx context.Context, message ferrymq.InboundMessage) error {
		defer stop()
		must(producer.Send(ctx, message))
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
	for _, span := range recorder.Ended() {
		own := span.SpanContext()
		fmt.Println(own.TraceID(), own.SpanID(), span.Parent().SpanID(), own.TraceState(), span.Name())
	}
}
