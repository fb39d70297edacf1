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
// reply_to, if it has one. A message that has no handler is dead-lettered, with that reason.
func (x *Mux) Serve(ctx context.Context, message InboundMessage) error {
	var cause C.ferry_error
	call, err := x.choose(message)
	if errors.Is(err, ErrUnknownOperation) || errors.Is(err, ErrConversion) || errors.Is(err, ErrMalformed) {
		defer runtime.KeepAlive(x)
		m := message.native()
		return m.check(C.ferry_dispatcher_refuse(x.handle, m.live(), &cause), &cause)
	} else if err != nil {
		return err
	}
	result, err := call(ctx, message)
	if err != nil || result == nil {
		return err
	}
	reply, isMessage := result.(Message)
	if !isMessage {
		if reply, err = NewMessageBuilder().BuildWithPayload(result); err != nil {
			return err
		}
		defer reply.Dispose()
	}
	defer runtime.KeepAlive(reply)
	// The request's handle outlasts its handler, even one that has disposed it.
	m := message.native()
	return m.check(C.ferry_dispatcher_reply(m.handle, reply.native().live(), &cause), &cause)
}
