package otelferrymq_test

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"ferrymq.invalid/ferrymq"
	"ferrymq.invalid/ferrymq/otelferrymq"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type rig struct {
	*testing.T
	ctx      context.Context
	recorder *tracetest.SpanRecorder
	tracer   otelferrymq.Tracer
	client   *ferrymq.Client
	producer *ferrymq.Producer
	consumer *ferrymq.Consumer
	message  ferrymq.OutboundMessage
}

func traced(t *testing.T) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx, recorder: tracetest.NewSpanRecorder()}
	r.tracer.Provider = sdk.NewTracerProvider(sdk.WithSpanProcessor(r.recorder))
	r.client = must(ferrymq.Connect(ctx, "mem://"+t.Name(), ferrymq.WithRetryDelay(time.Millisecond)))
	t.Cleanup(r.client.Dispose)
	r.client.SetTracer(r.tracer)
	r.producer, r.consumer = must(r.client.Producer(ctx, "q")), must(r.client.Consumer(ctx, "q"))
	r.message = must(ferrymq.NewMessageBuilder().BuildWithStringPayload("a"))
	return r
}

func (r *rig) equal(got, want any) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("got %v, want %v", got, want)
	}
}

// spans gives those that have ended, which must have these names.
func (r *rig) spans(names ...string) []sdk.ReadOnlySpan {
	r.Helper()
	var found []string
	for _, span := range r.recorder.Ended() {
		found = append(found, span.Name())
	}
	r.equal(found, names)
	return r.recorder.Ended()
}

func (r *rig) has(span sdk.ReadOnlySpan, wanted attribute.KeyValue) {
	r.Helper()
	if !slices.Contains(span.Attributes(), wanted) {
		r.Fatalf("%v lacks %v", span.Attributes(), wanted)
	}
}

func TestASendCarriesItsSpanAndLeavesTheMessageAlone(t *testing.T) {
	r := traced(t)
	before := must(r.message.Encode())
	ctx, work := r.tracer.Provider.Tracer("test").Start(r.ctx, "work")
	receipt := must(r.producer.Send(ctx, r.message))
	received := must(r.consumer.Receive(r.ctx))
	r.equal(received.Ack(), nil)
	spans := r.spans("send q", "receive q")

	r.equal(must(r.message.Encode()), before)
	r.equal(spans[0].SpanKind(), trace.SpanKindProducer)
	r.equal(spans[0].Parent(), work.SpanContext())
	for _, span := range spans {
		r.has(span, attribute.String("messaging.message.id", receipt.ID))
		r.has(span, attribute.String("messaging.system", "ferrymq"))
	}
	sender := spans[0].SpanContext().WithRemote(true)
	r.equal(trace.SpanContextFromContext(r.tracer.Extract(r.ctx, received)), sender)
	r.equal(spans[1].Links()[0].SpanContext, sender)
}

func TestABatchHasOneSpanWithALinkForEachMessage(t *testing.T) {
	r := traced(t)
	must(r.producer.SendNoWait(r.ctx, r.message))
	r.equal(r.client.Transaction(r.ctx, func(tx *ferrymq.Transaction) error {
		must(tx.Send(r.ctx, r.producer, r.message))
		return nil
	}), nil)
	for must(r.consumer.Counters()).Prefetched < 2 && r.ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	must(r.consumer.ReceiveBatch(r.ctx, 2))
	spans := r.spans("send q", "send q", "receive q")
	r.has(spans[2], attribute.Int("messaging.batch.message_count", 2))
	for i := range 2 {
		r.equal(spans[2].Links()[i].SpanContext.SpanID(), spans[i].SpanContext().SpanID())
	}
}

func TestAHandlerWorksWithinASpanThatRecordsItsFailure(t *testing.T) {
	r := traced(t)
	must(r.producer.Send(r.ctx, r.message))
	handling, stop := context.WithCancel(r.ctx)
	var seen []trace.SpanContext
	err := r.consumer.Handle(handling, 1, func(ctx context.Context, _ ferrymq.InboundMessage) error {
		switch seen = append(seen, trace.SpanContextFromContext(ctx)); len(seen) {
		case 1:
			return errors.New("the first try fails")
		case 2:
			panic("and so does the second")
		}
		stop()
		return nil
	})
	r.equal(err, context.Canceled)
	spans := r.spans("send q", "process q", "process q", "process q")
	for i, code := range []codes.Code{codes.Error, codes.Error, codes.Unset} {
		r.equal(spans[i+1].Status().Code, code)
		r.equal(spans[i+1].SpanContext(), seen[i])
		r.equal(spans[i+1].Parent().SpanID(), spans[0].SpanContext().SpanID())
	}
}

func TestNothingIsTracedWithoutATracer(t *testing.T) {
	r := traced(t)
	r.client.SetTracer(nil)
	must(r.producer.Send(r.ctx, r.message))
	r.equal(ferrymq.TraceContext(must(r.consumer.Receive(r.ctx))), map[string]string{})
	r.spans()
}
