package ferrymq

// #include <ferrymq.h>
import "C"

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
)

// Step is one handler of a [Mediation]. It is lent a writable copy of the message. After an error or
// a panic the message is dead-lettered as it came, with that reason, unless the error is
// [ErrUnavailable] or the context has ended.
type Step func(ctx context.Context, message OutboundMessage) (Next, error)

// ErrUnavailable is for a [Step] to return or wrap when something that it needs is away. The
// mediation waits, and then gives all steps a fresh copy. No delivery is used up.
var ErrUnavailable = errors.New("ferrymq: unavailable")

// Next is what follows a [Step].
type Next struct {
	outcome C.ferry_step_outcome
	text    *string
}

// Continue goes on to the next step. It is the zero Next.
func Continue() Next { return Next{} }

// Reroute goes on to the next step, and in the end the message goes to this destination.
func Reroute(destination string) Next { return Next{C.FERRY_STEP_CONTINUE, &destination} }

// Divert sends the message to this destination, and no further step sees it.
func Divert(destination string) Next { return Next{C.FERRY_STEP_DIVERT, &destination} }

// Drop acknowledges the message, and sends nothing.
func Drop() Next { return Next{outcome: C.FERRY_STEP_DROP} }

// Mediation moves messages from one destination to others, by way of steps. Closing it finishes the
// messages that they are done with, and hands back the rest.
type Mediation struct {
	*object
	// It keeps the client that sends from being collected.
	target  *Client
	running sync.Mutex
}

// MediationTotals tells how many messages a [Mediation] has settled, in each way.
type MediationTotals struct{ Forwarded, Dropped, DeadLettered uint64 }

// Mediation opens a mediation of what arrives at from. A message goes where its steps say, or else
// along its forward path, or else to to, which may be empty. It works in transactions where the
// broker has them. The options are a consumer's, among them [WithAllow] and [WithBatch].
func (c *Client) Mediation(ctx context.Context, from, to string, options ...Option) (*Mediation, error) {
	return c.Bridge(ctx, from, c, to, options...)
}

// Bridge is [Client.Mediation] with another client to send. A message is acknowledged once its send
// is confirmed.
func (c *Client) Bridge(ctx context.Context, from string, target *Client, to string,
	options ...Option) (*Mediation, error) {
	if target == nil {
		return nil, errorf(ErrInvalidArgument, "the target is nil")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m := &Mediation{object: c.child(), target: target}
	opened := make(chan error, 1)
	go func() { opened <- m.create(from, to, options) }()
	select {
	case err := <-opened:
		if err != nil {
			return nil, err
		}
		return m, nil
	case <-ctx.Done():
		go func() {
			if <-opened == nil {
				m.Dispose()
			}
		}()
		return nil, ctx.Err()
	}
}

func (m *Mediation) create(from, to string, options []Option) error {
	native, err := nativeOptions(options)
	defer C.ferry_dispose(native)
	cFrom, badFrom := cString("the source", from)
	cTo, badTo := optionalText("the destination", to)
	if err := errors.Join(err, badFrom, badTo); err != nil {
		return err
	}
	var (
		handle C.ferry_mediation
		cause  C.ferry_error
	)
	status := C.ferry_mediation_create(m.parent.handle, cFrom, m.target.handle, cTo, native, &handle, &cause)
	if status == C.FERRY_OK {
		m.handle = handle
		m.disposeOnCollection()
	}
	return check(status, &cause)
}

// optionalText is cString, but gives nil for empty text.
func optionalText(what, text string) (*C.char, error) {
	if text == "" {
		return nil, nil
	}
	return cString(what, text)
}

func (m *Mediation) state() (state C.ferry_mediation_state) {
	C.ferry_mediation_get_state(m.handle, &state, nil)
	runtime.KeepAlive(m)
	return state
}

// IsTransacted tells whether each message is received and sent in one transaction.
func (m *Mediation) IsTransacted() bool { return bool(m.state().is_transacted) }

// Totals tells what it has done so far. Ask before closing it.
func (m *Mediation) Totals() MediationTotals {
	state := m.state()
	return MediationTotals{uint64(state.forwarded), uint64(state.dropped), uint64(state.dead_lettered)}
}

// Stop has Run finish the messages in hand, and end for good. It does not wait.
func (m *Mediation) Stop() {
	C.ferry_mediation_stop(m.handle, nil)
	runtime.KeepAlive(m)
}

// Run gives each message to the steps in turn, on this goroutine, which holds a thread meanwhile. It
// waits out a lost connection or a full destination. It returns nil once the mediation is stopped or
// closed. When the context ends it stops as for [Mediation.Stop], and gives the context's error.
func (m *Mediation) Run(ctx context.Context, steps ...Step) error {
	for _, step := range steps {
		if step == nil {
			return errorf(ErrInvalidArgument, "a step is nil")
		}
	}
	if m.IsDisposed() {
		return errorf(ErrDisposed, "the mediation has been closed")
	}
	if !m.running.TryLock() {
		return errorf(ErrIllegalState, "the mediation is running; open another for each goroutine")
	}
	defer m.running.Unlock()
	defer context.AfterFunc(ctx, m.Stop)()
	for {
		if err := m.mediate(ctx, steps); isOrderlyEnd(err) {
			return ctx.Err()
		} else if err != nil {
			return err
		}
	}
}

func (m *Mediation) mediate(ctx context.Context, steps []Step) error {
	var (
		handle C.ferry_message
		cause  C.ferry_error
	)
	if err := check(C.ferry_mediation_next(m.handle, -1, &handle, &cause), &cause); err != nil {
		return err
	}
	message := newOutbound(handle, messageOverhead)
	defer message.Dispose()
	next, err := runSteps(ctx, steps, message)
	var text *C.char
	if err == nil && next.text != nil {
		text, err = cString("the destination", *next.text)
	}
	if err != nil {
		next.outcome = C.FERRY_STEP_INVALID
		if errors.Is(err, ErrUnavailable) || ctx.Err() != nil {
			next.outcome = C.FERRY_STEP_UNAVAILABLE
		}
		text = failureText(err)
	}
	return check(C.ferry_mediation_conclude(m.handle, handle, next.outcome, text, &cause), &cause)
}

func runSteps(ctx context.Context, steps []Step, message OutboundMessage) (last Next, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			logger().ErrorContext(ctx, "ferrymq: a step panicked", "panic", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("a step panicked: %v", cause)
		}
	}()
	for _, step := range steps {
		next, err := step(ctx, message)
		if err != nil || next.outcome != C.FERRY_STEP_CONTINUE {
			return next, err
		}
		if next.text != nil {
			last = next
		}
	}
	return last, nil
}
