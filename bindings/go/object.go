package ferrymq

// #include <ferrymq.h>
import "C"

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// Disposable holds memory or connections outside Go's heap. Disposing is optional, since collection
// does the same, but it is quicker and happens at a known time.
type Disposable interface {
	// Dispose releases it. Any goroutine may call it, any number of times; a call that arrives
	// during the first waits for that one. Afterwards getters give empty values, and other calls
	// [ErrDisposed].
	Dispose()
	// IsDisposed is true from the moment that disposal begins.
	IsDisposed() bool
}

// family is what a client shares with all that it makes.
type family struct {
	poller *poller
	// The library runs one call of a client at a time. Queueing for it here costs no thread.
	turn sync.Mutex
	// The only strong reference to the token provider, if there is one.
	tokens *TokenProvider
	tracer atomic.Pointer[Tracer]
}

// object is a client, or something that a client made.
type object struct {
	handle C.ferry_handle
	family *family
	// It keeps the client from being collected.
	parent  *object
	cleanup runtime.Cleanup
}

func disposeLater(handle C.ferry_handle) { C.ferry_dispose_later(handle) }

// opener starts to open an object, as the ferry_*_open functions do.
type opener func(options C.ferry_options, out *C.ferry_handle, cause *C.ferry_error) result

// open gives o its handle, and waits for the broker's answer.
func (o *object) open(ctx context.Context, options []Option, start opener) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	native, err := nativeOptions(options)
	defer C.ferry_dispose(native)
	if err != nil {
		return err
	}
	handle := new(C.ferry_handle)
	err = o.call(func(cause *C.ferry_error) result { return start(native, handle, cause) })
	if err != nil {
		return err
	}
	o.handle = *handle
	if err := o.awaitAnswer(ctx); err != nil {
		disposeLater(o.handle)
		return err
	}
	return nil
}

func (o *object) child() *object { return &object{family: o.family, parent: o} }

func (o *object) disposeOnCollection() *object {
	o.cleanup = runtime.AddCleanup(o, disposeLater, o.handle)
	return o
}

// call makes a native call that never waits.
func (o *object) call(call func(*C.ferry_error) result) error {
	var cause C.ferry_error
	return check(o.try(func(C.int64_t) result { return call(&cause) }), &cause)
}

// text reads a name that the library copies out.
func (o *object) text(read func(*C.char, C.size_t, *C.ferry_error) result) (string, error) {
	for buffer := make([]C.char, 256); ; buffer = make([]C.char, 4*len(buffer)) {
		err := o.call(func(cause *C.ferry_error) result {
			return read(&buffer[0], C.size_t(len(buffer)), cause)
		})
		if !errors.Is(err, Status(C.FERRY_TOO_SMALL)) {
			return goString(buffer), err
		}
	}
}

// Dispose is Close within the option close_timeout, and logs what Close would return.
func (o *object) Dispose() {
	if err := o.Close(context.Background()); err != nil {
		logger().Warn(err.Error())
	}
}

// IsDisposed is true from the moment that it, or its client, begins to close.
func (o *object) IsDisposed() bool {
	defer runtime.KeepAlive(o)
	return bool(C.ferry_is_disposed(o.handle))
}

// Close wakes the calls that wait on it, flushes sends and acknowledgements, and reports what could
// not be flushed by the context's deadline, or without one within the option close_timeout. If the
// context is cancelled, Close returns at once and the closing goes on.
func (o *object) Close(ctx context.Context) error {
	limit := int64(-1)
	if deadline, ok := ctx.Deadline(); ok {
		limit = max(0, time.Until(deadline).Milliseconds())
	}
	closing := o.child()
	handle := new(C.ferry_closing)
	err := o.call(func(e *C.ferry_error) result { return C.ferry_close_start(o.handle, C.int64_t(limit), handle, e) })
	if err != nil {
		return err
	}
	closing.handle = *handle
	o.cleanup.Stop()
	hasEnded := func(ms C.int64_t) result { return C.ferry_await(closing.handle, C.FERRY_EVENT_READY, 0, ms, nil) }
	if closing.try(hasEnded) != C.FERRY_OK {
		err = closing.watch(ctx, C.FERRY_EVENT_READY, 0)
	}
	if err == context.DeadlineExceeded {
		// The library keeps the same deadline, and knows what was left.
		err = closing.watch(context.Background(), C.FERRY_EVENT_READY, 0)
	}
	if err != nil {
		disposeLater(closing.handle)
		return err
	}
	return closing.call(func(e *C.ferry_error) result { return C.ferry_close(closing.handle, 0, e) })
}

// LiveHandles counts the native objects that have not been released. It is slow, and meant for
// tests that look for leaks.
func LiveHandles() int { return int(C.ferry_live_handles()) }
