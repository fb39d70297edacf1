package ferrymq

// #include <ferrymq.h>
import "C"

import (
	"context"
	"runtime"
	"time"
)

// Tracer makes the spans of a client. The module ferrymq.invalid/ferrymq/otelferrymq has one for
// OpenTelemetry.
type Tracer interface {
	// Start begins a span, and gives the context that holds it. The function ends the span.
	Start(ctx context.Context, span Span) (_ context.Context, end func(messageID string, err error))
	// Inject gives the entries, such as traceparent, that carry the context's span in a message.
	Inject(ctx context.Context) map[string]string
}

// Span describes a send, a receive or a handler's work, by OpenTelemetry's messaging conventions.
type Span struct {
	Name string
	// Kind is "producer", "consumer" or "client".
	Kind string
	// Start is when the operation began. A receive's span is made only once it has its messages.
	Start time.Time
	// Attributes holds strings, int64s and bools.
	Attributes Map
	// Messages has one entry, unless a batch was received.
	Messages []SpanMessage
}

// SpanMessage is what a [Span] tells of one message.
type SpanMessage struct {
	Attributes Map
	// TraceContext is what the message carries, and is empty if it carries none.
	TraceContext map[string]string
}

// SetTracer has all the client's sends, receives and handlers traced; nil ends that. A traced send
// puts its context in a copy of the message.
func (c *Client) SetTracer(tracer Tracer) {
	if tracer == nil {
		c.family.tracer.Store(nil)
	} else {
		c.family.tracer.Store(&tracer)
	}
}

// TraceContext gives the entries of a message's trace context, such as traceparent.
func TraceContext(message Message) map[string]string {
	return texts(message.native().answer('r').value())
}

// SetTraceContext replaces a message's trace context, where both OpenTelemetry's JMS
// instrumentation and Qpid JMS find it.
func SetTraceContext(message OutboundMessage, entries map[string]string) error {
	values := make(Map, len(entries))
	for name, value := range entries {
		values[name] = value
	}
	return message.(*outbound).change(appendValue([]byte{'r'}, values, 0))
}

func texts(value any) map[string]string {
	values, _ := value.(Map)
	entries := make(map[string]string, len(values))
	for name, value := range values {
		entries[name], _ = value.(string)
	}
	return entries
}

// describe adds a message to a span. It fails only where the operation itself does.
func (o *object) describe(span *Span, operation C.ferry_span, of *message) bool {
	description := new(message)
	if of.IsDisposed() || o.call(func(cause *C.ferry_error) result {
		return C.ferry_span_describe(o.handle, operation, of.live(), &description.handle, cause)
	}) != nil {
		return false
	}
	runtime.KeepAlive(of)
	defer C.ferry_dispose(description.handle)
	parts, _ := description.GetPayloadAsMap()
	span.Name, _ = parts["name"].(string)
	span.Kind, _ = parts["kind"].(string)
	span.Attributes, _ = parts["attributes"].(Map)
	own, _ := parts["message_attributes"].(Map)
	span.Messages = append(span.Messages, SpanMessage{own, texts(parts["context"])})
	return true
}

// traceSend makes a send, within a span if there is a tracer.
func traceSend[T any](ctx context.Context, p *Producer, message Message, send func(Message) (T, error)) (T, error) {
	tracer := p.family.tracer.Load()
	if tracer == nil || message == nil {
		return send(message)
	}
	span := &Span{Start: time.Now()}
	if !p.describe(span, C.FERRY_SPAN_SEND, message.native()) {
		return send(message)
	}
	ctx, end := (*tracer).Start(ctx, *span)
	if entries := (*tracer).Inject(ctx); span.Kind == "producer" && len(entries) > 0 {
		// A message that cannot take the context, as a malformed one cannot, goes as it is.
		if clone, err := message.Clone(); err == nil {
			defer clone.Dispose()
			if SetTraceContext(clone, entries) == nil {
				message = clone
			}
		}
	}
	sent, err := send(message)
	receipt, _ := any(sent).(Receipt)
	end(receipt.ID, err)
	return sent, err
}

// receiveStart gives the time only if a receive will need it.
func (c *Consumer) receiveStart() (start time.Time) {
	if c.family.tracer.Load() != nil {
		start = time.Now()
	}
	return start
}

// pull is a receive that the application has asked for.
func (c *Consumer) pull(ctx context.Context, options C.ferry_receive_options) (InboundMessage, error) {
	start := c.receiveStart()
	message, err := c.receive(ctx, options)
	if err == nil && !start.IsZero() {
		c.traceReceive(ctx, start, message)
	}
	return message, err
}

func (c *Consumer) traceReceive(ctx context.Context, start time.Time, messages ...InboundMessage) {
	tracer := c.family.tracer.Load()
	if tracer == nil || start.IsZero() {
		return
	}
	span := &Span{Start: start}
	for _, message := range messages {
		if !c.describe(span, C.FERRY_SPAN_RECEIVE, message.native()) {
			return
		}
	}
	_, end := (*tracer).Start(ctx, *span)
	end("", nil)
}

var errHandlerPanicked = errorf(ErrInternal, "the handler panicked")

// traced gives a handler that works within a span, whenever there is a tracer.
func (c *Consumer) traced(handler Handler) Handler {
	return func(ctx context.Context, message InboundMessage) error {
		tracer := c.family.tracer.Load()
		if tracer == nil {
			return handler(ctx, message)
		}
		span := &Span{Start: time.Now()}
		if !c.describe(span, C.FERRY_SPAN_PROCESS, message.native()) {
			return handler(ctx, message)
		}
		ctx, end := (*tracer).Start(ctx, *span)
		err := errHandlerPanicked
		defer func() { end("", err) }()
		err = handler(ctx, message)
		return err
	}
}
