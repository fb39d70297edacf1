package ferrymq

import (
	"fmt"
	"math"
	"time"
)

// packed is answers in the format of docs/message-packed.md, from some value on. Strings that are
// read from it share its memory.
type packed string

const absent packed = "-"

// widths gives the size of each value that has a fixed one, after its tag.
var widths = [256]uint8{'?': 1, 'b': 1, 'B': 1, 'h': 2, 'H': 2, 'i': 4, 'I': 4, 'f': 4, 'c': 4,
	'q': 8, 'Q': 8, 'd': 8, 't': 8, 'u': 16}

func (p packed) isAbsent() bool { return p[0] == '-' }

func (p packed) uint32() uint32 { return little.Uint32(bytesOf(string(p[1:5]))) }

func (p packed) uint64() uint64 { return little.Uint64(bytesOf(string(p[1:9]))) }

// run gives the bytes of a value that has a length.
func (p packed) run() string { return string(p[5:][:p.uint32()]) }

// skip gives what follows the first value.
func (p packed) skip() packed {
	switch p[0] {
	case 's', 'y', 'D', 'o', 'x':
		return p[5:][p.uint32():]
	case 'l', 'm':
		count := int(p.uint32())
		if p[0] == 'm' {
			count *= 2
		}
		for p = p[5:]; count > 0; count-- {
			p = p.skip()
		}
		return p
	}
	return p[1+widths[p[0]]:]
}

// lookUp finds a name in a map of properties.
func (p packed) lookUp(name string) packed {
	entry := p[5:]
	for range p.uint32() {
		key := entry.run()
		value := entry[5+len(key):]
		if key == name {
			return value
		}
		entry = value.skip()
	}
	return absent
}

// into stores the commonest values without boxing them, and tells whether it could.
func (p packed) into(target any) bool {
	switch t := target.(type) {
	case *string:
		if p[0] == 's' {
			*t = p.run()
			return true
		}
	case *bool:
		*t = p[0] == '?' && p[1] != 0
		return p[0] == '?'
	case *int:
		if p[0] == 'i' {
			*t = int(int32(p.uint32()))
			return true
		}
		if p[0] == 'q' && int64(int(p.uint64())) == int64(p.uint64()) {
			*t = int(p.uint64())
			return true
		}
	}
	return false
}

// value reads the first value, and gives nil for an absent one.
func (p packed) value() any {
	value, _ := p.next()
	return value
}

func (p packed) next() (value any, rest packed) {
	switch p[0] {
	case 'l':
		items := make(Stream, p.uint32())
		rest = p[5:]
		for i := range items {
			items[i], rest = rest.next()
		}
		return items, rest
	case 'm':
		entries := make(Map, p.uint32())
		rest = p[5:]
		for range p.uint32() {
			var key any
			key, rest = rest.next()
			name, isText := key.(string)
			if !isText {
				name = fmt.Sprint(key)
			}
			entries[name], rest = rest.next()
		}
		return entries, rest
	}
	return p.simple(), p.skip()
}

func (p packed) simple() any {
	switch p[0] {
	case 's':
		return p.run()
	case '?':
		return p[1] != 0
	case 'b':
		return int8(p[1])
	case 'h':
		return int16(p[1]) | int16(p[2])<<8
	case 'i':
		return int32(p.uint32())
	case 'q':
		return int64(p.uint64())
	case 'B':
		return p[1]
	case 'H':
		return uint16(p[1]) | uint16(p[2])<<8
	case 'I':
		return p.uint32()
	case 'Q':
		return p.uint64()
	case 'f':
		return math.Float32frombits(p.uint32())
	case 'd':
		return math.Float64frombits(p.uint64())
	case 'c':
		return Char(p.uint32())
	case 't':
		return time.UnixMilli(int64(p.uint64()))
	case 'u':
		return UUID(bytesOf(string(p[1:17])))
	case 'y':
		return []byte(p.run())
	case 'D':
		return Destination(p.run())
	case 'o':
		return JavaObject(p.run())
	case 'x':
		return AMQPValue(p.run())
	}
	return nil
}

// The readers below serve the generated getters. Each gives false for an absent answer.

func readAny(p packed) (any, bool) { return p.value(), !p.isAbsent() }

func readBool(p packed) (value, ok bool) { return p[0] == '?' && p[1] != 0, p[0] == '?' }

func readInteger[T int | int64](p packed) (T, bool) {
	if p[0] != 'q' {
		return 0, false
	}
	return T(p.uint64()), true
}

func readText[T ~string](p packed) (T, bool) {
	if p[0] != 's' && p[0] != 'D' {
		return "", false
	}
	return T(p.run()), true
}

func readBytes(p packed) ([]byte, bool) {
	if p[0] != 'y' {
		return nil, false
	}
	return []byte(p.run()), true
}

func readTime(p packed) (time.Time, bool) {
	ms, ok := readInteger[int64](p)
	return timeOrZero(ms), ok
}

// readDuration gives the longest time.Duration for what is longer still.
func readDuration(p packed) (time.Duration, bool) {
	ms, ok := readInteger[int64](p)
	if ms > math.MaxInt64/int64(time.Millisecond) {
		return math.MaxInt64, ok
	}
	return time.Duration(ms) * time.Millisecond, ok
}

func readList[T any](p packed, read func(packed) (T, bool)) ([]T, bool) {
	if p[0] != 'l' {
		return nil, false
	}
	items, item := make([]T, p.uint32()), p[5:]
	for i := range items {
		items[i], _ = read(item)
		item = item.skip()
	}
	return items, true
}

func readTexts(p packed) ([]string, bool) { return readList(p, readText[string]) }

func readIntegers(p packed) ([]int64, bool) { return readList(p, readInteger[int64]) }

func timeOrZero(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms)
}

func first[T any](value T, _ bool) T { return value }
