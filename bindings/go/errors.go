package ferrymq

// #include <ferrymq.h>
import "C"

import (
	"bytes"
	"fmt"
	"strings"
	"unsafe"
)

func init() {
	if loaded := C.ferry_abi_version(); loaded != C.FERRY_ABI_VERSION {
		panic(fmt.Sprintf("ferrymq: built for ABI version %d, but the loaded library has version %d",
			C.FERRY_ABI_VERSION, loaded))
	}
}

// result is what cgo makes of enum ferry_status.
type result = uint32

// Status is a kind of failure. Test for one with errors.Is(err, ferrymq.ErrFull).
type Status int

// Error names the kind.
func (s Status) Error() string {
	if name, ok := statusNames[s]; ok {
		return "ferrymq: " + name
	}
	return fmt.Sprintf("ferrymq: status %d", int(s))
}

// Error is a failure and its cause.
type Error struct {
	Status  Status
	Message string
}

// Error gives the cause.
func (e *Error) Error() string { return "ferrymq: " + e.Message }

// Unwrap gives the [Status].
func (e *Error) Unwrap() error { return e.Status }

func errorf(status Status, format string, arguments ...any) error {
	return &Error{status, fmt.Sprintf(format, arguments...)}
}

// inDoubt is for a wait that ended while its operation was already with the broker.
func inDoubt(operation string, cause error) error {
	return fmt.Errorf("%w: %w", errorf(ErrInDoubt, "the %s may or may not take effect", operation), cause)
}

func check(status result, cause *C.ferry_error) error {
	if status == C.FERRY_OK {
		return nil
	}
	return &Error{Status(status), goString(cause.message[:])}
}

// goString copies text that ends with NUL. Unlike C.GoString, it lets the array stay on the stack.
func goString(text []C.char) string {
	all := unsafe.Slice((*byte)(unsafe.Pointer(&text[0])), len(text))
	return string(all[:bytes.IndexByte(all, 0)])
}

// cString gives text in Go's memory, and refuses what C would cut short.
func cString(what, text string) (*C.char, error) {
	if strings.IndexByte(text, 0) >= 0 {
		return nil, errorf(ErrInvalidArgument, "%s holds a NUL character", what)
	}
	return (*C.char)(unsafe.Pointer(unsafe.StringData(text + "\x00"))), nil
}

// failureText gives an error as C text, which is better passed on with a byte replaced than not at all.
func failureText(err error) *C.char {
	text, _ := cString("", strings.ToValidUTF8(strings.ReplaceAll(err.Error(), "\x00", `\0`), "?"))
	return text
}

// bytesOf lends the bytes of text to a call that only reads them.
func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// stringOf takes over bytes that nothing will write again.
func stringOf(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// address is typed, so that cgo does not search the memory for pointers on each call.
func address(data []byte) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(data))) }
