package ferrymq

/*
#cgo noescape go_apply
#cgo nocallback go_apply
#include "native.h"
*/
import "C"

import (
	"maps"
	"slices"
)

type outbound struct{ message }

func newOutbound(handle C.ferry_message, size int64) *outbound {
	m := new(outbound)
	m.adopt(handle, size)
	return m
}

// apply makes packed changes, which may refer to the bytes of side.
func (m *outbound) apply(changes, side []byte) error {
	var cause C.ferry_error
	status := C.go_apply(m.handle, address(changes), C.size_t(len(changes)), address(side),
		C.size_t(len(side)), &cause)
	if status == C.FERRY_OK {
		m.grow(int64(len(changes) + len(side)))
	}
	return m.check(status, &cause)
}

// change applies the result of an append function.
func (m *outbound) change(changes []byte, err error) error {
	if err != nil {
		return err
	}
	return m.apply(changes, nil)
}

func (m *outbound) SetField(field Field, value any) error {
	return m.change(appendField(make([]byte, 0, 64), field, value))
}

func (m *outbound) ClearField(field Field) error { return m.SetField(field, nil) }
func (m *outbound) ClearReplyFields() error      { return m.apply([]byte{'R'}, nil) }

func (m *outbound) SetProperty(name string, value any) error {
	return m.change(appendNamed(append(make([]byte, 0, 64), 'p'), name, value))
}

func (m *outbound) DeleteProperty(name string) error {
	return m.apply(appendRun([]byte{'x'}, name), nil)
}

func (m *outbound) SetProperties(properties Map) (err error) {
	changes := little.AppendUint32([]byte{'P'}, uint32(len(properties)))
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if changes, err = appendNamed(changes, name, properties[name]); err != nil {
			return err
		}
	}
	return m.apply(changes, nil)
}

func (m *outbound) ClearProperties() error { return m.SetProperties(nil) }

func (m *outbound) SetQualified(name string, value any) error {
	return m.change(appendNamed([]byte{'q'}, name, value))
}

func (m *outbound) DeleteQualified(name string) error { return m.SetQualified(name, nil) }
func (m *outbound) ClearQualified() error             { return m.apply([]byte{'Q'}, nil) }

func (m *outbound) SetPayload(payload any) error {
	changes, side, err := appendBody(nil, payload)
	if err != nil {
		return err
	}
	return m.apply(changes, side)
}

func (m *outbound) AppendPayload(data []byte) error    { return m.apply([]byte{'w', 'Y'}, data) }
func (m *outbound) ClearPayload() error                { return m.SetPayload(nil) }
func (m *outbound) SetAttachment(data []byte) error    { return m.apply([]byte{'a', 'Y'}, data) }
func (m *outbound) AppendAttachment(data []byte) error { return m.apply([]byte{'A', 'Y'}, data) }
func (m *outbound) ClearAttachment() error             { return m.apply([]byte{'a', 'n'}, nil) }

func (m *outbound) SetReadOnly() error {
	var cause C.ferry_error
	return m.check(C.ferry_message_set_read_only(m.handle, &cause), &cause)
}

func (m *outbound) Reset() error {
	var cause C.ferry_error
	removePressure(m.size.Swap(0))
	return m.check(C.ferry_message_reset(m.handle, &cause), &cause)
}
