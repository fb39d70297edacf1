// Package otelferrymq traces a ferrymq client with OpenTelemetry:
//
//	client.SetTracer(otelferrymq.Tracer{})
//
// It is a module of its own, so that the package ferrymq depends on nothing.
package otelferrymq

import (
	"context"
	"errors"
	"fmt"

	"ferrymq.invalid/ferrymq"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

var (
	kinds = map[string]trace.SpanKind{
		"producer": trace.SpanKindProducer,
		"consumer": trace.SpanKindConsumer,
		"client":   trace.SpanKindClient,
	}
	w3c = propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})
)

// Tracer is a [ferrymq.Tracer] that makes send, receive and process spans.
type Tracer struct {
	// Provider is the global one if nil.
	Provider trace.TracerProvider
	// Propagator is the global one if nil, or W3C's trace context and baggage until that is set.
	Propagator propagation.TextMapPropagator
}

func (t Tracer) propagator() propagation.TextMapPropagator {
	if t.Propagator != nil {
		return t.Propagator
	}
	if global := otel.GetTextMapPropagator(); len(global.Fields()) > 0 {
		return global
	}
	return w3c
}

// Extract gives ctx with the span and baggage that a message carries, as the parent of the work on
// a message that came from Receive. The context that a handler gets needs no such call.
func (t Tracer) Extract(ctx context.Context, message ferrymq.Message) context.Context {
	return t.extract(ctx, ferrymq.TraceContext(message))
}

func (t Tracer) extract(ctx context.Context, entries map[string]string) context.Context {
	return t.propagator().Extract(ctx, propagation.MapCarrier(entries))
}

// Inject implements [ferrymq.Tracer].
func (t Tracer) Inject(ctx context.Context) map[string]string {
	entries := propagation.MapCarrier{}
	t.propagator().Inject(ctx, entries)
	return entries
}

// Start implements [ferrymq.Tracer].
func (t Tracer) Start(ctx context.Context, span ferrymq.Span) (context.Context, func(string, error)) {
	own := attributes(span.Attributes)
	var links []trace.Link
	for _, message := range span.Messages {
		link := trace.LinkFromContext(t.extract(context.Background(), message.TraceContext))
		if len(span.Messages) > 1 {
			link.Attributes = attributes(message.Attributes)
		}
		if link.SpanContext.IsValid() {
			links = append(links, link)
		}
	}
	if len(span.Messages) == 1 {
		own = append(own, attributes(span.Messages[0].Attributes)...)
		if span.Kind == "consumer" || !trace.SpanContextFromContext(ctx).IsValid() {
			ctx = t.extract(ctx, span.Messages[0].TraceContext)
		}
	} else {
		own = append(own, attribute.Int("messaging.batch.message_count", len(span.Messages)))
	}
	provider := t.Provider
	if provider == nil {
		provider = otel.GetTracerProvider()
	}
	ctx, started := provider.Tracer("ferrymq").Start(ctx, span.Name, trace.WithSpanKind(kinds[span.Kind]),
		trace.WithTimestamp(span.Start), trace.WithAttributes(own...), trace.WithLinks(links...))
	return ctx, func(messageID string, err error) {
		if messageID != "" {
			started.SetAttributes(attribute.String("messaging.message.id", messageID))
		}
		if err != nil {
			started.SetAttributes(attribute.String("error.type", errorType(err)))
			started.SetStatus(codes.Error, err.Error())
		}
		started.End()
	}
}

func errorType(err error) string {
	var status ferrymq.Status
	if errors.As(err, &status) {
		return status.Error()
	}
	return fmt.Sprintf("%T", err)
}

func attributes(values ferrymq.Map) []attribute.KeyValue {
	all := make([]attribute.KeyValue, 0, len(values))
	for name, value := range values {
		switch value := value.(type) {
		case string:
			all = append(all, attribute.String(name, value))
		case int64:
			all = append(all, attribute.Int64(name, value))
		case bool:
			all = append(all, attribute.Bool(name, value))
		}
	}
	return all
}
