package ferrymq

// #include <ferrymq.h>
import "C"

import (
	"io"
	"runtime"
	"unsafe"
)

func (m *message) GetPayload() any { return m.answer('b').value() }

func (m *message) GetPayloadAsBytes() ([]byte, bool) {
	if m.previewed(m.preview.body) && m.preview.body[0] == 'y' {
		return readBytes(m.preview.body)
	}
	return ownBytes(m.answer('Y'))
}

// ownBytes saves a second copy of an answer that nothing else refers to.
func ownBytes(answer packed) ([]byte, bool) {
	if answer[0] != 'y' {
		return nil, false
	}
	return bytesOf(answer.run()), true
}

func (m *message) GetPayloadAsString() (string, bool) {
	if m.previewed(m.preview.body) && m.preview.body[0] == 's' {
		return m.preview.body.run(), true
	}
	return readText[string](m.answer('T'))
}

func (m *message) GetPayloadAsMap() (Map, bool) {
	payload, ok := m.answer('M').value().(Map)
	return payload, ok
}

func (m *message) GetPayloadAsStream() (Stream, bool) {
	payload, ok := m.answer('L').value().(Stream)
	return payload, ok
}

func (m *message) GetPayloadLength() (int, bool) {
	length, ok := readInteger[int](m.answer('l'))
	return max(length, 0), ok && length >= 0
}

func (m *message) HasPayload() bool {
	kind := m.GetBodyType()
	return kind != "" && kind != BodyTypeNone
}

func (m *message) GetAttachment() ([]byte, bool) { return ownBytes(m.answer('a')) }

func (m *message) GetAttachmentLength() int {
	var length C.size_t
	C.ferry_message_attachment_length(m.live(), &length, nil)
	runtime.KeepAlive(m)
	return int(length)
}

func (m *message) HasAttachment() bool {
	var has C.bool
	C.ferry_message_has_attachment(m.live(), &has, nil)
	runtime.KeepAlive(m)
	return bool(has)
}

func (m *message) PayloadReader() (*io.SectionReader, error) {
	var (
		length C.size_t
		cause  C.ferry_error
	)
	if err := m.check(C.ferry_message_body_length(m.live(), &length, &cause), &cause); err != nil {
		return nil, err
	}
	return io.NewSectionReader(runReader{m, false}, 0, int64(length)), nil
}

func (m *message) AttachmentReader() (*io.SectionReader, error) {
	length := m.GetAttachmentLength()
	if m.IsDisposed() {
		return nil, errDisposedMessage
	}
	return io.NewSectionReader(runReader{m, true}, 0, int64(length)), nil
}

// runReader reads a body or an attachment in place.
type runReader struct {
	*message
	isAttachment bool
}

func (r runReader) ReadAt(buffer []byte, offset int64) (int, error) {
	var (
		copied C.size_t
		cause  C.ferry_error
		status result
	)
	// Each call names the slice itself, so that cgo checks no more than that for pointers.
	from, room := C.size_t(offset), C.size_t(len(buffer))
	if r.isAttachment {
		status = C.ferry_message_read_attachment(r.live(), from, unsafe.Pointer(unsafe.SliceData(buffer)), room, &copied, &cause)
	} else {
		status = C.ferry_message_read_body(r.live(), from, unsafe.Pointer(unsafe.SliceData(buffer)), room, &copied, &cause)
	}
	err := r.check(status, &cause)
	if err == nil && copied < room {
		err = io.EOF
	}
	return int(copied), err
}
