package ferrymq

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
)

// This file writes the format of docs/message-packed.md.

// deepest is past the library's own limit on nesting. It ends a value that holds itself.
const deepest = 128

var little = binary.LittleEndian

func appendRun[T ~string | ~[]byte](out []byte, run T) []byte {
	return append(little.AppendUint32(out, uint32(len(run))), run...)
}

func appendTagged[T ~string | ~[]byte](out []byte, tag byte, run T) ([]byte, error) {
	if uint64(len(run)) > math.MaxUint32 {
		return out, errorf(ErrInvalidArgument, "a value of %d bytes is larger than any message", len(run))
	}
	return appendRun(append(out, tag), run), nil
}

func appendValue(out []byte, value any, depth int) ([]byte, error) {
	switch v := value.(type) {
	case nil:
		return append(out, 'n'), nil
	case string:
		return appendTagged(out, 's', v)
	case bool:
		if v {
			return append(out, '?', 1), nil
		}
		return append(out, '?', 0), nil
	case int:
		return little.AppendUint64(append(out, 'z'), uint64(v)), nil
	case int8:
		return append(out, 'b', byte(v)), nil
	case int16:
		return little.AppendUint16(append(out, 'h'), uint16(v)), nil
	case int32:
		return little.AppendUint32(append(out, 'i'), uint32(v)), nil
	case int64:
		return little.AppendUint64(append(out, 'q'), uint64(v)), nil
	case uint:
		return little.AppendUint64(append(out, 'Q'), uint64(v)), nil
	case uint8:
		return append(out, 'B', v), nil
	case uint16:
		return little.AppendUint16(append(out, 'H'), v), nil
	case uint32:
		return little.AppendUint32(append(out, 'I'), v), nil
	case uint64:
		return little.AppendUint64(append(out, 'Q'), v), nil
	case float32:
		return little.AppendUint32(append(out, 'f'), math.Float32bits(v)), nil
	case float64:
		return little.AppendUint64(append(out, 'd'), math.Float64bits(v)), nil
	case []byte:
		return appendTagged(out, 'y', v)
	case Char:
		return little.AppendUint32(append(out, 'c'), uint32(v)), nil
	case time.Time:
		return little.AppendUint64(append(out, 't'), uint64(v.UnixMilli())), nil
	case time.Duration:
		return out, errorf(ErrInvalidArgument, "a time.Duration would lose its unit; give a number")
	case UUID:
		return append(append(out, 'u'), v[:]...), nil
	case Destination:
		return appendTagged(out, 'D', v)
	case JavaObject:
		return appendTagged(out, 'o', v)
	case AMQPValue:
		return appendTagged(out, 'x', v)
	}
	return appendReflected(out, reflect.ValueOf(value), depth)
}

// plainTypes are what named types are taken as.
var plainTypes = func() map[reflect.Kind]reflect.Type {
	types := map[reflect.Kind]reflect.Type{}
	for _, example := range []any{"", false, 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0),
		uint16(0), uint32(0), uint64(0), float32(0), 0.0, UUID{}, []byte{}} {
		types[reflect.TypeOf(example).Kind()] = reflect.TypeOf(example)
	}
	return types
}()

func appendReflected(out []byte, value reflect.Value, depth int) (_ []byte, err error) {
	switch plain := plainTypes[value.Kind()]; {
	case depth > deepest:
		return out, errorf(ErrInvalidArgument, "a value is nested too deeply, or holds itself")
	case plain != nil && value.CanConvert(plain):
		return appendValue(out, value.Convert(plain).Interface(), depth)
	case value.Kind() == reflect.Slice:
		out = little.AppendUint32(append(out, 'l'), uint32(value.Len()))
		for i := 0; i < value.Len() && err == nil; i++ {
			out, err = appendValue(out, value.Index(i).Interface(), depth+1)
		}
		return out, err
	case value.Kind() == reflect.Map && value.Type().Key().Kind() == reflect.String:
		// Sorted, so that equal maps have equal encodings.
		keys := value.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		out = little.AppendUint32(append(out, 'm'), uint32(len(keys)))
		for i := 0; i < len(keys) && err == nil; i++ {
			out = appendRun(append(out, 's'), keys[i].String())
			out, err = appendValue(out, value.MapIndex(keys[i]).Interface(), depth+1)
		}
		return out, err
	}
	return out, errorf(ErrInvalidArgument, "a message cannot hold a value of type %s", value.Type())
}

// appendNamed appends a name and its value.
func appendNamed(out []byte, name string, value any) ([]byte, error) {
	out, err := appendValue(appendRun(out, name), value, 0)
	if err != nil {
		err = fmt.Errorf("property %q: %w", name, err)
	}
	return out, err
}

// appendField appends the change that sets a field.
func appendField(out []byte, field Field, value any) ([]byte, error) {
	switch v := value.(type) {
	case time.Duration:
		if field.holdsMilliseconds() {
			value = milliseconds(v)
		}
	case time.Time:
		if field.holdsMilliseconds() {
			if value = nil; !v.IsZero() {
				value = v.UnixMilli()
			}
		}
	}
	out, err := appendValue(append(out, 'f', byte(field)), value, 0)
	if err != nil {
		err = fmt.Errorf("%s: %w", field, err)
	}
	return out, err
}

// appendBody appends the change that sets the body, and gives the bytes that go beside it uncopied.
func appendBody(out []byte, body any) (changes, side []byte, err error) {
	switch v := body.(type) {
	case []byte:
		return append(out, 'b', 'Y'), v, nil
	case string:
		return append(out, 'b', 'S'), bytesOf(v), nil
	case JavaObject:
		return append(out, 'b', 'O'), v, nil
	}
	if changes, err = appendValue(append(out, 'b'), body, 0); err != nil {
		err = fmt.Errorf("body: %w", err)
	}
	return changes, nil, err
}

// milliseconds rounds away from 0, which often means for ever.
func milliseconds(duration time.Duration) int64 {
	whole := duration.Milliseconds()
	switch rest := duration % time.Millisecond; {
	case rest > 0:
		return whole + 1
	case rest < 0:
		return whole - 1
	}
	return whole
}
