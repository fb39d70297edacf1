package ferrymq

/*
#cgo noescape ferry_selector_matches
#cgo nocallback ferry_selector_matches
#include <ferrymq.h>
*/
import "C"

import "runtime"

// Selector is a compiled condition on a message's fields and properties, such as "qty > 2".
type Selector struct {
	handle  C.ferry_selector
	text    string
	cleanup runtime.Cleanup
}

// NewSelector compiles a selector. A syntax error tells its position and what was expected.
func NewSelector(text string) (*Selector, error) {
	var (
		handle C.ferry_selector
		cause  C.ferry_error
	)
	status := C.ferry_selector_create(address(bytesOf(text)), C.size_t(len(text)), &handle, &cause)
	if err := check(status, &cause); err != nil {
		return nil, err
	}
	s := &Selector{handle: handle, text: text}
	s.cleanup = runtime.AddCleanup(s, disposeLater, handle)
	return s, nil
}

// Matches tells whether the selector is true of the message, rather than false or unknown.
func (s *Selector) Matches(message Message) (bool, error) {
	if message == nil {
		return false, errNilMessage
	}
	var (
		matches C.bool
		cause   C.ferry_error
	)
	m := message.native()
	status := C.ferry_selector_matches(s.handle, m.live(), &matches, &cause)
	runtime.KeepAlive(s)
	return bool(matches), m.check(status, &cause)
}

// String gives the text that was compiled.
func (s *Selector) String() string { return s.text }

// Dispose implements [Disposable].
func (s *Selector) Dispose() {
	s.cleanup.Stop()
	C.ferry_dispose(s.handle)
	runtime.KeepAlive(s)
}

// IsDisposed implements [Disposable].
func (s *Selector) IsDisposed() bool {
	defer runtime.KeepAlive(s)
	return bool(C.ferry_is_disposed(s.handle))
}
