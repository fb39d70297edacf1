package ferrymq

// #include <ferrymq.h>
import "C"

import (
	"context"
	"runtime"
)

// briefWait is how many milliseconds a goroutine may block in C before it turns to the poller.
const briefWait = 2

// blockers bounds the goroutines that block in C. One that does reads the socket itself, which
// saves two hops between threads, but it holds a thread and for a while a processor.
var blockers = make(chan struct{}, min(4, runtime.GOMAXPROCS(0)/2))

// attempt is a native call that has done nothing if it gives FERRY_TIMEOUT.
type attempt func(timeoutMs C.int64_t) result

// await repeats call until it no longer times out, or else gives the context's error. The call
// fills cause, and may change the event's argument.
func (o *object) await(ctx context.Context, event C.ferry_event, argument *C.uint64_t,
	cause *C.ferry_error, call attempt) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	status := o.try(call)
	if status == C.FERRY_TIMEOUT {
		select {
		case blockers <- struct{}{}:
			status = call(briefWait)
			<-blockers
		default:
		}
	}
	for status == C.FERRY_TIMEOUT {
		if err := o.watch(ctx, event, *argument); err != nil {
			return err
		}
		status = o.try(call)
	}
	runtime.KeepAlive(o)
	return check(status, cause)
}

// try makes a call without waiting.
func (o *object) try(call attempt) result {
	o.family.turn.Lock()
	status := call(0)
	o.family.turn.Unlock()
	runtime.KeepAlive(o)
	return status
}

// watch parks the goroutine until the event has happened.
func (o *object) watch(ctx context.Context, event C.ferry_event, argument C.uint64_t) error {
	poller := o.family.poller
	token, woken := poller.enlist()
	err := o.call(func(cause *C.ferry_error) result {
		return C.ferry_watch(o.handle, event, argument, poller.queue, token, cause)
	})
	if err != nil {
		poller.withdraw(token)
		return err
	}
	select {
	case <-woken:
		return nil
	case <-ctx.Done():
		poller.withdraw(token)
		o.try(func(C.int64_t) result {
			C.ferry_unwatch(o.handle, poller.queue, token)
			return C.FERRY_OK
		})
		return ctx.Err()
	}
}

// awaitAnswer waits for the broker to answer an opening, a commit or a rollback.
func (o *object) awaitAnswer(ctx context.Context) error {
	var cause C.ferry_error
	return o.await(ctx, C.FERRY_EVENT_READY, new(C.uint64_t), &cause, func(ms C.int64_t) result {
		return C.ferry_wait(o.handle, ms, &cause)
	})
}

// isCancellation tells the context's error from the library's, in what await gives.
func isCancellation(ctx context.Context, err error) bool { return err != nil && err == ctx.Err() }
