package ferrymq

// #include <ferrymq.h>
import "C"

import (
	"fmt"
	"time"
)

// Map holds named values. A value is nil, a bool, any integer or float, a string, a []byte, a
// [time.Time], a [Char], a [UUID], a [Destination], a [JavaObject], an [AMQPValue], a Map or a
// [Stream], and is read back as the same type. Other slices, maps with string keys and named types
// are taken as what they hold.
//
// An int travels as an int32 where it fits and otherwise as an int64, so that Java can read it
// either way, and a uint as a uint64. Times keep their milliseconds.
type Map = map[string]any

// Stream is a sequence of the values that a [Map] can hold.
type Stream = []any

// Char is a Unicode character as a value. A plain rune is an int32.
type Char rune

// UUID is a UUID as a value, in its usual byte order.
type UUID [16]byte

// String gives the usual form with hyphens.
func (u UUID) String() string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
}

// Destination is a queue or topic as a value, such as "topic://prices".
type Destination string

// JavaObject is a serialized Java object, which is carried and never read.
type JavaObject []byte

// AMQPValue is the encoding of a value that has no Go type, such as a decimal.
type AMQPValue []byte

// Scalar is a type that values can be converted to.
type Scalar interface {
	bool | int | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64 |
		string | []byte | Char | UUID | Destination | time.Time
}

// Convert gives a value as a T, or [ErrConversion] if that would lose something.
func Convert[T Scalar](value any) (T, error) {
	var converted T
	request, err := appendValue([]byte{'p', 'c', nativeType(converted), 'v'}, value, 0)
	if err != nil {
		return converted, err
	}
	answer, err := query(0, request)
	if err != nil {
		return converted, err
	}
	return scalar[T](answer)
}

// Property gives a property as a T: [ErrNotFound] if there is none, and [ErrConversion] if the
// conversion would lose something.
func Property[T Scalar](message Message, name string) (T, error) {
	var converted T
	if message == nil {
		return converted, errNilMessage
	}
	m := message.native()
	answer, err := m.property(name)
	switch {
	case err != nil:
		return converted, err
	case answer.isAbsent():
		return converted, errorf(ErrNotFound, "the message has no property %q", name)
	case answer.into(&converted):
		return converted, nil
	}
	if answer, err = m.ask(appendRun([]byte{'p', 'c', nativeType(converted), 'p'}, name)); err != nil {
		return converted, fmt.Errorf("property %q: %w", name, err)
	}
	return scalar[T](answer)
}

func scalar[T Scalar](answer packed) (converted T, err error) {
	if answer.into(&converted) {
		return converted, nil
	}
	value := answer.value()
	if exact, ok := value.(T); ok {
		return exact, nil
	}
	return converted, errorf(ErrConversion, "%v cannot be had as %T", value, converted)
}

func nativeType(example any) byte {
	switch example.(type) {
	case bool:
		return C.FERRY_TYPE_BOOL
	case int8:
		return C.FERRY_TYPE_BYTE
	case int16:
		return C.FERRY_TYPE_SHORT
	case int32:
		return C.FERRY_TYPE_INT
	case int, int64:
		return C.FERRY_TYPE_LONG
	case uint8:
		return C.FERRY_TYPE_UBYTE
	case uint16:
		return C.FERRY_TYPE_USHORT
	case uint32:
		return C.FERRY_TYPE_UINT
	case uint64:
		return C.FERRY_TYPE_ULONG
	case float32:
		return C.FERRY_TYPE_FLOAT
	case float64:
		return C.FERRY_TYPE_DOUBLE
	case string:
		return C.FERRY_TYPE_STRING
	case Char:
		return C.FERRY_TYPE_CHAR
	case UUID:
		return C.FERRY_TYPE_UUID
	case Destination:
		return C.FERRY_TYPE_DESTINATION
	case time.Time:
		return C.FERRY_TYPE_TIMESTAMP
	}
	return C.FERRY_TYPE_BYTES
}
