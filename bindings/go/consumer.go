package ferrymq

/*
#cgo noescape go_receive
#cgo nocallback go_receive
#include "native.h"
*/
import "C"

import (
	"context"
	"errors"
	"iter"
	"slices"
)

// Consumer receives from one destination. Closing it hands back all that is not acknowledged.
type Consumer struct{ *object }

// Receive waits for the next message. If the context ends first, no message is taken.
func (c *Consumer) Receive(ctx context.Context) (InboundMessage, error) {
	return c.pull(ctx, C.ferry_receive_options{})
}

// ReceiveIfAny asks the broker when nothing is prefetched, and gives [ErrEmpty] if it has nothing
// either.
func (c *Consumer) ReceiveIfAny(ctx context.Context) (InboundMessage, error) {
	return c.pull(ctx, C.ferry_receive_options{flags: C.FERRY_RECEIVE_UNTIL_EMPTY})
}

// ReceiveBatch waits for one message, and takes up to limit of those that have arrived by then.
func (c *Consumer) ReceiveBatch(ctx context.Context, limit int) ([]InboundMessage, error) {
	return c.receiveBatch(ctx, limit, C.ferry_receive_options{})
}

// reception is what one native receive writes.
type reception struct {
	answered C.ferry_answered
	cause    C.ferry_error
	answers  [smallAnswer]byte
}

func (c *Consumer) receiveInto(r *reception, options *C.ferry_receive_options, ms C.int64_t) result {
	return C.go_receive(c.handle, options, ms, address(previewRequest), C.size_t(len(previewRequest)),
		address(r.answers[:]), smallAnswer, &r.answered, &r.cause)
}

func (c *Consumer) receive(ctx context.Context, options C.ferry_receive_options) (InboundMessage, error) {
	var event C.ferry_event = C.FERRY_EVENT_MESSAGE
	if options.flags&C.FERRY_RECEIVE_UNTIL_EMPTY != 0 {
		event = C.FERRY_EVENT_MESSAGE_OR_EMPTY
	}
	var r reception
	err := c.await(ctx, event, &options.transaction, &r.cause, func(ms C.int64_t) result {
		return c.receiveInto(&r, &options, ms)
	})
	if err != nil {
		return nil, err
	}
	return newInbound(c.object, &r), nil
}

func (c *Consumer) receiveBatch(ctx context.Context, limit int, options C.ferry_receive_options) ([]InboundMessage, error) {
	if limit < 1 {
		return nil, errorf(ErrInvalidArgument, "the limit of a batch must be at least 1, not %d", limit)
	}
	start := c.receiveStart()
	first, err := c.receive(ctx, options)
	if err != nil {
		return nil, err
	}
	batch := []InboundMessage{first}
	var r reception
	next := func(ms C.int64_t) result { return c.receiveInto(&r, &options, ms) }
	// What ends the batch early is for the next call to report: these messages are delivered.
	for len(batch) < limit && c.try(next) == C.FERRY_OK {
		batch = append(batch, newInbound(c.object, &r))
	}
	c.traceReceive(ctx, start, batch...)
	return batch, nil
}

// Messages yields messages until the consumer is closed or a browse ends. Any other end, the
// context's included, is yielded as a last error.
func (c *Consumer) Messages(ctx context.Context) iter.Seq2[InboundMessage, error] {
	return func(yield func(InboundMessage, error) bool) {
		wasOpen := !c.IsDisposed()
		for {
			message, err := c.Receive(ctx)
			if err != nil && wasOpen && isOrderlyEnd(err) || !yield(message, err) || err != nil {
				return
			}
		}
	}
}

func isOrderlyEnd(err error) bool { return errors.Is(err, ErrEmpty) || errors.Is(err, ErrDisposed) }

// Recover has all that was received and not acknowledged delivered again, in order and after the
// retry delay.
func (c *Consumer) Recover() error {
	return c.call(func(e *C.ferry_error) result { return C.ferry_consumer_recover(c.handle, e) })
}

// Browse yields copies of a queue's messages, and leaves them there. A failure is yielded last.
func (c *Client) Browse(ctx context.Context, queue string, options ...Option) iter.Seq2[InboundMessage, error] {
	return func(yield func(InboundMessage, error) bool) {
		browser, err := c.Consumer(ctx, queue, append(slices.Clip(options), WithBrowse(true))...)
		if err != nil {
			yield(nil, err)
			return
		}
		// A browser has nothing to flush, so closing it has nothing to report.
		defer browser.Close(ctx)
		for {
			message, err := browser.Receive(ctx)
			if errors.Is(err, ErrEmpty) || !yield(message, err) || err != nil {
				return
			}
		}
	}
}
