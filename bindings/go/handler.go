package ferrymq

// #include <ferrymq.h>
import "C"

import (
	"context"
	"runtime/debug"
	"sync"
)

// Handler does the work for one message. If it returns nil the message is acknowledged, unless the
// handler has settled it. After an error or a panic, which is logged, the message is tried again.
type Handler func(ctx context.Context, message InboundMessage) error

// Handle gives each message to handler, on concurrency goroutines; only with 1 are messages handled
// in order. It returns nil once the consumer is closed, or else the failure or the context's error,
// and always after the last handler has returned.
func (c *Consumer) Handle(ctx context.Context, concurrency int, handler Handler) error {
	switch {
	case concurrency < 1:
		return errorf(ErrInvalidArgument, "the concurrency must be at least 1, not %d", concurrency)
	case handler == nil:
		return errorf(ErrInvalidArgument, "the handler is nil")
	case c.IsDisposed():
		return errorf(ErrDisposed, "the consumer has been closed")
	}
	handler = c.traced(handler)
	receiving, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var (
		workers sync.WaitGroup
		// One worker waits at a time, so that a message does not wake them all.
		receiver sync.Mutex
	)
	for range concurrency {
		workers.Go(func() {
			defer stop(errorf(ErrIllegalState, "a handler ended its goroutine"))
			for {
				receiver.Lock()
				message, err := c.receive(receiving, C.ferry_receive_options{flags: C.FERRY_RECEIVE_FOR_HANDLER})
				receiver.Unlock()
				if err != nil {
					stop(err)
					return
				}
				message.(*inbound).passTo(ctx, handler)
			}
		})
	}
	workers.Wait()
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := context.Cause(receiving); !isOrderlyEnd(err) {
		return err
	}
	return nil
}

func (m *inbound) passTo(ctx context.Context, handler Handler) {
	succeeded := false
	m.state.Or(isLent)
	defer func() {
		if cause := recover(); cause != nil {
			logger().ErrorContext(ctx, "ferrymq: a handler panicked", "panic", cause, "stack", string(debug.Stack()))
		}
		if err := m.handled(succeeded); err != nil {
			logger().WarnContext(ctx, "ferrymq: a handled message could not be settled", "error", err)
		}
		if m.state.And(^isLent)&isDisposed != 0 {
			m.release(true)
		}
	}()
	err := handler(ctx, m)
	if succeeded = err == nil; !succeeded {
		logger().WarnContext(ctx, "ferrymq: a handler failed", "error", err)
	}
}
