package ferrymq

// #include <ferrymq.h>
import "C"

import (
	"context"
	"errors"
	"runtime"
	"sync"
)

// Mux gives each message to the handler of its operation, and never to another. The operation is the
// message's type, or if that is not set, handleBase, handleText, handleBytes, handleMap, handleStream
// or handleObject. [On] adds handlers. The zero Mux is ready for use, by any number of goroutines.
type Mux struct {
	mutex  sync.RWMutex
	handle C.ferry_dispatcher
	// By the numbers that the library gives.
	operations []operation
}

type operation func(context.Context, Message) (any, error)

// NoBody is the body of a message that has none.
type NoBody struct{}

// On makes handler that of an operation that has none yet. Its Body is [NoBody], string, []byte,
// [Map], [Stream] or [JavaObject], and a message with another type of body is refused; or else any.
// The reply is nil, a [Message], or a payload as for SetPayload of [OutboundMessage].
func On[Body any](mux *Mux, name string,
	handler func(ctx context.Context, body Body, message Message) (reply any, err error)) error {
	var bodyType C.uint32_t
	switch any((*Body)(nil)).(type) {
	case *NoBody:
		bodyType = C.FERRY_BODY_NONE
	case *string:
		bodyType = C.FERRY_BODY_TEXT
	case *[]byte:
		bodyType = C.FERRY_BODY_BYTES
	case *Map:
		bodyType = C.FERRY_BODY_MAP
	case *Stream:
		bodyType = C.FERRY_BODY_STREAM
	case *JavaObject:
		bodyType = C.FERRY_BODY_OBJECT
	case *any:
		bodyType = C.FERRY_ANY_BODY
	default:
		return errorf(ErrInvalidArgument, "no body is a %T", *new(Body))
	}
	if handler == nil {
		return errorf(ErrInvalidArgument, "the handler is nil")
	}
	return mux.add(name, bodyType, func(ctx context.Context, message Message) (any, error) {
		answer, err := message.native().ask([]byte{'p', 'b'})
		if err != nil {
			return nil, err
		}
		payload := answer.value()
		body, fits := payload.(Body)
		if !fits && payload != nil {
			return nil, errorf(ErrConversion, "the body is a %T, not a %T", payload, body)
		}
		return handler(ctx, body, message)
	})
}

// open makes the native table on first use. The mutex must be held for writing.
func (x *Mux) open() error {
	if x.handle != 0 {
		return nil
	}
	var (
		handle C.ferry_dispatcher
		cause  C.ferry_error
	)
	if err := check(C.ferry_dispatcher_create(&handle, &cause), &cause); err != nil {
		return err
	}
	x.handle = handle
	runtime.AddCleanup(x, disposeLater, handle)
	return nil
}

func (x *Mux) add(name string, bodyType C.uint32_t, call operation) error {
	cName, err := cString("the operation", name)
	if err != nil {
		return err
	}
	x.mutex.Lock()
	defer x.mutex.Unlock()
	if err := x.open(); err != nil {
		return err
	}
	var cause C.ferry_error
	if err := check(C.ferry_dispatcher_add(x.handle, cName, bodyType, &cause), &cause); err != nil {
		return err
	}
	x.operations = append(x.operations, call)
	return nil
}

func (x *Mux) choose(message Message) (operation, error) {
	if message == nil {
		return nil, errNilMessage
	}
	x.mutex.RLock()
	if x.handle == 0 {
		x.mutex.RUnlock()
		x.mutex.Lock()
		err := x.open()
		x.mutex.Unlock()
		if err != nil {
			return nil, err
		}
		x.mutex.RLock()
	}
	defer x.mutex.RUnlock()
	var (
		number C.size_t
		cause  C.ferry_error
	)
	m := message.native()
	if err := m.check(C.ferry_dispatcher_choose(x.handle, m.live(), &number, &cause), &cause); err != nil {
		return nil, err
	}
	return x.operations[number], nil
}

// Dispatch calls a message's handler, and gives what that returns. Nothing is sent or settled. With
// no handler it gives [ErrUnknownOperation].
func (x *Mux) Dispatch(ctx context.Context, message Message) (reply any, err error) {
	call, err := x.choose(message)
	if err != nil {
		return nil, err
	}
	return call(ctx, message)
}

// Serve is a [Handler], for [Consumer.Handle]. It dispatches the message and sends the reply to its
// reply_to, if it has one. A message that has no handler is dead-lettered, with that reason. If the
// context ends and the broker does not confirm soon, it gives the context's error.
func (x *Mux) Serve(ctx context.Context, message InboundMessage) error {
	call, err := x.choose(message)
	if errors.Is(err, ErrUnknownOperation) || errors.Is(err, ErrConversion) || errors.Is(err, ErrMalformed) {
		defer runtime.KeepAlive(x)
		return message.native().respond(ctx, func(m C.ferry_message, out *C.ferry_answer, e *C.ferry_error) result {
			return C.ferry_dispatcher_refuse(x.handle, m, out, e)
		})
	} else if err != nil {
		return err
	}
	returned, err := call(ctx, message)
	if err != nil || returned == nil {
		return err
	}
	reply, isMessage := returned.(Message)
	if !isMessage {
		if reply, err = NewMessageBuilder().BuildWithPayload(returned); err != nil {
			return err
		}
		defer reply.Dispose()
	}
	defer runtime.KeepAlive(reply)
	return message.native().respond(ctx, func(m C.ferry_message, out *C.ferry_answer, e *C.ferry_error) result {
		return C.ferry_dispatcher_reply(m, reply.native().live(), out, e)
	})
}

// answerGrace is how many milliseconds an answer has once its context has ended, so that stopping a
// service does not have its last requests handled twice.
const answerGrace = 200

// respond starts a dispatcher's answer to the message, and sees it through.
func (m *message) respond(ctx context.Context, start func(C.ferry_message, *C.ferry_answer, *C.ferry_error) result) error {
	defer runtime.KeepAlive(m)
	var (
		handle C.ferry_answer
		cause  C.ferry_error
	)
	// The request's handle outlasts its handler, even one that has disposed it.
	if err := check(start(m.handle, &handle, &cause), &cause); err != nil {
		return err
	}
	defer C.ferry_dispose(handle)
	// The client that received the message has started the poller.
	err := (&object{handle: handle, family: &family{poller: startedPoller}}).awaitAnswer(ctx)
	if isCancellation(ctx, err) {
		if status := C.ferry_wait(handle, answerGrace, &cause); status != C.FERRY_TIMEOUT {
			return check(status, &cause)
		}
	}
	return err
}
