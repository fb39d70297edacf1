package ferrymq

/*
#cgo noescape go_from_packed
#cgo nocallback go_from_packed
#include "native.h"
*/
import "C"

import (
	"bytes"
	"maps"
	"slices"
)

// OutboundMessageBuilder collects fields and properties, and makes a message of them with one native
// call. It keeps them, so it can make many. A value that is refused makes the Build methods fail.
// It is for one goroutine at a time.
type OutboundMessageBuilder struct {
	changes []byte
	// The length of each change.
	lengths []int
	// How many of them have been in a Build. Those are dropped when they are set again, so that a
	// builder that is used in a loop does not grow.
	built int
	err   error
}

// NewMessageBuilder gives an empty builder.
func NewMessageBuilder() *OutboundMessageBuilder {
	return &OutboundMessageBuilder{changes: make([]byte, 0, 128), lengths: make([]int, 0, 8)}
}

// Reset forgets all that was set, and any error.
func (b *OutboundMessageBuilder) Reset() *OutboundMessageBuilder {
	*b = OutboundMessageBuilder{changes: b.changes[:0], lengths: b.lengths[:0]}
	return b
}

// add takes b.changes with one more change, of which the first keyLength bytes tell what it sets.
func (b *OutboundMessageBuilder) add(keyLength int, changes []byte, err error) *OutboundMessageBuilder {
	if err != nil {
		b.err = err
		return b
	}
	length := len(changes) - len(b.changes)
	for i, start := 0, 0; i < b.built; {
		if bytes.HasPrefix(changes[start:], changes[len(changes)-length:][:keyLength]) {
			changes = append(changes[:start], changes[start+b.lengths[i]:]...)
			b.lengths = append(b.lengths[:i], b.lengths[i+1:]...)
			b.built--
		} else {
			start += b.lengths[i]
			i++
		}
	}
	b.changes, b.lengths = changes, append(b.lengths, length)
	return b
}

// WithField sets any field, as SetField of [OutboundMessage] does.
func (b *OutboundMessageBuilder) WithField(field Field, value any) *OutboundMessageBuilder {
	changes, err := appendField(b.changes, field, value)
	return b.add(2, changes, err)
}

// WithProperty sets a property to any value that a [Map] can hold.
func (b *OutboundMessageBuilder) WithProperty(name string, value any) *OutboundMessageBuilder {
	changes, err := appendNamed(append(b.changes, 'p'), name, value)
	return b.add(5+len(name), changes, err)
}

// WithProperties sets each of the properties, and keeps the others.
func (b *OutboundMessageBuilder) WithProperties(properties Map) *OutboundMessageBuilder {
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		b.WithProperty(name, properties[name])
	}
	return b
}

// WithAttachment sets the second run of bytes.
func (b *OutboundMessageBuilder) WithAttachment(data []byte) *OutboundMessageBuilder {
	changes, err := appendTagged(append(b.changes, 'a'), 'y', data)
	return b.add(1, changes, err)
}

// Build makes a message with no body.
func (b *OutboundMessageBuilder) Build() (OutboundMessage, error) {
	return b.build(b.changes, nil, nil)
}

// BuildWithByteArrayPayload makes a message whose body is a copy of some bytes.
func (b *OutboundMessageBuilder) BuildWithByteArrayPayload(payload []byte) (OutboundMessage, error) {
	return b.build(append(b.changes, 'b', 'Y'), payload, nil)
}

// BuildWithStringPayload makes a message whose body is text, which must be UTF-8.
func (b *OutboundMessageBuilder) BuildWithStringPayload(payload string) (OutboundMessage, error) {
	return b.build(append(b.changes, 'b', 'S'), bytesOf(payload), nil)
}

// BuildWithMapPayload makes a message whose body is a map.
func (b *OutboundMessageBuilder) BuildWithMapPayload(payload Map) (OutboundMessage, error) {
	return b.BuildWithPayload(payload)
}

// BuildWithStreamPayload makes a message whose body is a stream.
func (b *OutboundMessageBuilder) BuildWithStreamPayload(payload Stream) (OutboundMessage, error) {
	return b.BuildWithPayload(payload)
}

// BuildWithPayload makes a message with any body that SetPayload of [OutboundMessage] takes.
func (b *OutboundMessageBuilder) BuildWithPayload(payload any) (OutboundMessage, error) {
	return b.build(appendBody(b.changes, payload))
}

func (b *OutboundMessageBuilder) build(changes, side []byte, err error) (OutboundMessage, error) {
	if b.err != nil {
		return nil, b.err
	}
	if err != nil {
		return nil, err
	}
	b.built = len(b.lengths)
	var (
		handle C.ferry_message
		cause  C.ferry_error
	)
	status := C.go_from_packed(address(changes), C.size_t(len(changes)), address(side), C.size_t(len(side)),
		&handle, &cause)
	if err := check(status, &cause); err != nil {
		return nil, err
	}
	return newOutbound(handle, int64(messageOverhead+len(changes)+len(side))), nil
}
