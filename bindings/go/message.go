package ferrymq

/*
#cgo noescape go_query
#cgo nocallback go_query
#cgo noescape ferry_message_clone
#cgo nocallback ferry_message_clone
#cgo nocallback ferry_dispose
#include "native.h"
*/
import "C"

import (
	"bytes"
	"fmt"
	"runtime"
	"sync/atomic"
	"unsafe"
)

// smallAnswer is how many bytes of answers fit on the stack.
const smallAnswer = 1024

// The flags of a message's state.
const (
	isDisposed uint32 = 1 << iota
	// A handler has it. The handle must outlast the handler, to be settled.
	isLent
)

var (
	errNilMessage      = errorf(ErrInvalidArgument, "the message is nil")
	errDisposedMessage = errorf(ErrDisposed, "the message has been disposed")
)

// message is the part that inbound and outbound messages share.
type message struct {
	handle C.ferry_message
	state  atomic.Uint32
	// The native bytes that it has added to the pressure on the collector.
	size    atomic.Int64
	keeper  *keeper
	preview preview
}

// preview is what came with a received message, so that reading it needs no further call.
type preview struct{ id, properties, body packed }

var previewRequest = []byte{'p', 'z', 'f', byte(FieldAPIMessageID), 'P', 'B'}

func (m *message) adopt(handle C.ferry_message, size int64) {
	m.handle = handle
	m.keeper = keep(handle)
	m.grow(size)
}

func (m *message) grow(size int64) {
	m.size.Add(size)
	addPressure(size)
}

func (m *message) native() *message { return m }

// live gives the handle for a native call, after which m must be kept alive. For a message that a
// handler has disposed it gives 0, which such calls refuse.
func (m *message) live() C.ferry_message {
	if m.state.Load() == isDisposed|isLent {
		return 0
	}
	return m.handle
}

// check gives the result of a native call on the message.
func (m *message) check(status result, cause *C.ferry_error) error {
	if status != C.FERRY_OK && m.IsDisposed() {
		return errDisposedMessage
	}
	runtime.KeepAlive(m)
	return check(status, cause)
}

func (m *message) Dispose() {
	if before := m.state.Or(isDisposed); before&isLent == 0 {
		m.release(before&isDisposed == 0)
	}
}

// release frees the handle, or waits for the first caller to have done so.
func (m *message) release(isFirst bool) {
	C.ferry_dispose(m.handle)
	if isFirst {
		m.keeper.dismiss()
		m.keeper = nil
		removePressure(m.size.Load())
	}
}

func (m *message) IsDisposed() bool { return m.state.Load()&isDisposed != 0 }

// query gives the answers to a packed request, or absent with an error.
func query(handle C.ferry_message, request []byte) (packed, error) {
	var (
		small [smallAnswer]byte
		size  C.size_t
		cause C.ferry_error
	)
	ask := func(room []byte) result {
		return C.go_query(handle, address(request), C.size_t(len(request)), address(room),
			C.size_t(len(room)), &size, &cause)
	}
	status := ask(small[:])
	if status == C.FERRY_OK {
		return packed(small[:size]), nil
	}
	// Another goroutine may make the message larger between two tries.
	for status == C.FERRY_TOO_SMALL {
		large := make([]byte, size)
		if status = ask(large); status == C.FERRY_OK {
			return packed(stringOf(large[:size])), nil
		}
	}
	return absent, check(status, &cause)
}

func (m *message) ask(request []byte) (packed, error) {
	if m.IsDisposed() {
		return absent, errDisposedMessage
	}
	answers, err := query(m.handle, request)
	runtime.KeepAlive(m)
	return answers, err
}

// answer is for getters, to which a failure is an absent value.
func (m *message) answer(question byte) packed {
	answer, _ := m.ask([]byte{'p', question})
	return answer
}

// previewed gives a part of the preview, if it came and may still be read.
func (m *message) previewed(part packed) bool { return part != "" && !m.IsDisposed() }

func (m *message) field(field Field) packed {
	if field == FieldAPIMessageID && m.previewed(m.preview.id) {
		return m.preview.id
	}
	answer, _ := m.ask([]byte{'p', 'f', byte(field)})
	return answer
}

func (m *message) GetField(field Field) (any, bool) { return readAny(m.field(field)) }

func (m *message) HasField(field Field) bool {
	answer, _ := m.ask([]byte{'p', 'h', byte(field)})
	return first(readBool(answer))
}

func (m *message) GetApplicationMessageID() (string, bool)   { return m.GetAPIMessageID() }
func (m *message) GetCorrelationID() (string, bool)          { return m.GetAPICorrelationID() }
func (m *message) GetApplicationMessageType() (string, bool) { return m.GetType() }
func (m *message) GetHTTPContentType() (string, bool)        { return m.GetContentType() }
func (m *message) GetHTTPContentEncoding() (string, bool)    { return m.GetContentEncoding() }

func (m *message) named(question byte, name string) (packed, error) {
	return m.ask(appendRun(append(make([]byte, 0, 64), 'p', question), name))
}

func (m *message) property(name string) (packed, error) {
	if m.previewed(m.preview.properties) {
		return m.preview.properties.lookUp(name), nil
	}
	return m.named('p', name)
}

func (m *message) GetProperty(name string) (any, bool) {
	answer, _ := m.property(name)
	return readAny(answer)
}

func (m *message) HasProperty(name string) bool {
	answer, _ := m.property(name)
	return !answer.isAbsent()
}

func (m *message) GetProperties() Map {
	answer := m.preview.properties
	if !m.previewed(answer) {
		answer = m.answer('P')
	}
	properties, _ := answer.value().(Map)
	return properties
}

func (m *message) GetPropertyNames() []string { return first(readTexts(m.answer('n'))) }

func (m *message) GetQualified(name string) (any, bool) {
	answer, _ := m.named('q', name)
	return readAny(answer)
}

func (m *message) IsReadOnly() bool {
	var is C.bool
	C.ferry_message_is_read_only(m.live(), &is, nil)
	runtime.KeepAlive(m)
	return bool(is)
}

func (m *message) Clone() (OutboundMessage, error) {
	var (
		handle C.ferry_message
		cause  C.ferry_error
	)
	if err := m.check(C.ferry_message_clone(m.live(), &handle, &cause), &cause); err != nil {
		return nil, err
	}
	return newOutbound(handle, m.size.Load()), nil
}

func (m *message) Encode() ([]byte, error) {
	return m.buffered(func(out *C.ferry_buffer, e *C.ferry_error) result {
		return C.ferry_message_encode(m.live(), out, e)
	})
}

// buffered copies the buffer that a call on the message gives.
func (m *message) buffered(call func(*C.ferry_buffer, *C.ferry_error) result) ([]byte, error) {
	var (
		buffer C.ferry_buffer
		data   unsafe.Pointer
		size   C.size_t
		cause  C.ferry_error
	)
	if err := m.check(call(&buffer, &cause), &cause); err != nil {
		return nil, err
	}
	defer C.ferry_dispose(buffer)
	if err := check(C.ferry_buffer_data(buffer, &data, &size, &cause), &cause); err != nil || size == 0 {
		return nil, err
	}
	return bytes.Clone(unsafe.Slice((*byte)(data), size)), nil
}

// Decode makes a writable message from bytes in the AMQP 1.0 encoding.
func Decode(data []byte) (OutboundMessage, error) {
	var (
		handle C.ferry_message
		cause  C.ferry_error
	)
	status := C.ferry_message_decode(unsafe.Pointer(unsafe.SliceData(data)), C.size_t(len(data)), &handle, &cause)
	if err := check(status, &cause); err != nil {
		return nil, err
	}
	return newOutbound(handle, messageOverhead+int64(len(data))), nil
}

func (m *message) Dump() string   { return first(readText[string](m.answer('D'))) }
func (m *message) String() string { return first(readText[string](m.answer('d'))) }

// Field names a field of a message, for code that chooses one as it runs.
type Field uint8

// String gives the name that the field has in every language, such as "reply_to".
func (f Field) String() string {
	if name, ok := fieldNames[f]; ok {
		return name
	}
	return fmt.Sprintf("field %d", uint8(f))
}
