package ferrymq

/*
#cgo noescape ferry_producer_post
#cgo nocallback ferry_producer_post
#cgo noescape ferry_producer_confirm
#cgo nocallback ferry_producer_confirm
#include <ferrymq.h>
*/
import "C"

import (
	"context"
	"runtime"
	"time"
)

// Producer sends to one destination, in the order of the calls. No send changes or disposes its
// message, and changing the message afterwards never changes what was sent.
type Producer struct{ *object }

// Receipt tells what a send stamped on its copy of the message.
type Receipt struct {
	// Sequence is the send's number on its producer, from 1.
	Sequence uint64
	// ID is the message's own id as text, or else the one that was generated.
	ID string
	// Timestamp is when it was sent.
	Timestamp time.Time
	// Expiration is the zero time if it never expires.
	Expiration time.Time
	// DeliveryTime is the zero time if it may be delivered at once.
	DeliveryTime time.Time
}

// Outcome tells how a pipelined send ended.
type Outcome struct {
	// Sequence is the one in the send's [Receipt].
	Sequence uint64
	// CorrelationKey is that field of the message, or nil.
	CorrelationKey any
	// Err is nil if the broker accepted the message.
	Err error
}

// Send returns once the broker has accepted the message. If the context ends first, the message is
// not sent, unless the error is also [ErrInDoubt].
func (p *Producer) Send(ctx context.Context, message Message) (Receipt, error) {
	return traceSend(ctx, p, message, func(m Message) (Receipt, error) { return p.send(ctx, m) })
}

func (p *Producer) send(ctx context.Context, message Message) (Receipt, error) {
	receipt, err := p.post(ctx, message, C.ferry_send_options{flags: C.FERRY_SEND_CONFIRMED})
	if err != nil {
		return Receipt{}, err
	}
	var cause C.ferry_error
	sequence := C.uint64_t(receipt.Sequence)
	err = p.await(ctx, C.FERRY_EVENT_CONFIRMED, &sequence, &cause, func(ms C.int64_t) result {
		return C.ferry_producer_confirm(p.handle, sequence, ms, &cause)
	})
	if isCancellation(ctx, err) && !bool(C.ferry_producer_abandon(p.handle, sequence)) {
		err = inDoubt("send", err)
	}
	runtime.KeepAlive(p)
	return receipt, err
}

// SendNoWait waits only for room in the window of unconfirmed sends. The next Flush or Close reports
// a failure; with [WithReportOutcomes], NextOutcome does.
func (p *Producer) SendNoWait(ctx context.Context, message Message) (Receipt, error) {
	return p.pipeline(ctx, message, C.ferry_send_options{})
}

func (p *Producer) pipeline(ctx context.Context, message Message, options C.ferry_send_options) (Receipt, error) {
	if p.family.tracer.Load() == nil {
		return p.post(ctx, message, options)
	}
	return traceSend(ctx, p, message, func(m Message) (Receipt, error) { return p.post(ctx, m, options) })
}

func (p *Producer) post(ctx context.Context, message Message, options C.ferry_send_options) (Receipt, error) {
	if message == nil {
		return Receipt{}, errNilMessage
	}
	var (
		stamped C.ferry_receipt
		cause   C.ferry_error
	)
	m := message.native()
	err := p.await(ctx, C.FERRY_EVENT_ROOM, &options.transaction, &cause, func(ms C.int64_t) result {
		return C.ferry_producer_post(p.handle, m.live(), &options, ms, &stamped, &cause)
	})
	if err != nil {
		if m.IsDisposed() {
			err = errDisposedMessage
		}
		return Receipt{}, err
	}
	id := goString(stamped.id[:])
	if id == "" {
		id, _ = m.GetApplicationMessageID()
	}
	runtime.KeepAlive(m)
	return Receipt{
		Sequence:     uint64(stamped.sequence),
		ID:           id,
		Timestamp:    time.UnixMilli(int64(stamped.timestamp)),
		Expiration:   timeOrZero(int64(stamped.expiration)),
		DeliveryTime: timeOrZero(int64(stamped.delivery_time)),
	}, nil
}

// Flush waits until every earlier send has ended, and fails if a pipelined one failed since the last
// Flush.
func (p *Producer) Flush(ctx context.Context) error {
	var (
		through C.uint64_t
		cause   C.ferry_error
	)
	return p.await(ctx, C.FERRY_EVENT_FLUSHED, &through, &cause, func(ms C.int64_t) result {
		return C.ferry_producer_flush_through(p.handle, &through, ms, &cause)
	})
}

// NextOutcome waits for the next pipelined send to end, on a producer that was opened with
// [WithReportOutcomes]. Take the outcomes before closing it.
func (p *Producer) NextOutcome(ctx context.Context) (Outcome, error) {
	var (
		ended C.ferry_outcome
		cause C.ferry_error
	)
	err := p.await(ctx, C.FERRY_EVENT_OUTCOME, new(C.uint64_t), &cause, func(ms C.int64_t) result {
		return C.ferry_producer_next_outcome(p.handle, ms, &ended, &cause)
	})
	if err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Sequence: uint64(ended.sequence), Err: check(ended.result.status, &ended.result)}
	if ended.key != 0 {
		outcome.CorrelationKey, _ = (&message{handle: ended.key}).GetCorrelationKey()
		C.ferry_dispose(ended.key)
	}
	return outcome, nil
}
