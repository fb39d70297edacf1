package ferrymq

// #include <ferrymq.h>
import "C"

import (
	"runtime"
	"sync/atomic"
	"unsafe"
)

// treeOverhead is about how many times larger than its serialized form a tree is.
const treeOverhead = 8

// GraphGetters is the part of a [Message] that reads its body as a tree.
type GraphGetters interface {
	// Graph gives a copy of the body as a tree, by the message's format. It is nil with no body.
	Graph() (*Graph, error)
	// NewGraph gives a copy of the body, read as another format. The message does not change.
	NewGraph(format string) (*Graph, error)
	// GraphBytes gives the serialized body, checked against its format; a map or stream as JSON.
	GraphBytes() ([]byte, error)
	// IsWellFormed tells whether the body can be read by its format.
	IsWellFormed() bool
	// CheckFormat fails as Graph would.
	CheckFormat() error
}

// Graph is a copy of a body as a tree, in which a path such as order/items[1]/sku names a value. The
// first item is [1], and "" is the whole tree. Values are those that a [Map] can hold, and go in and
// come out as copies. Changes reach a message only by SetGraph of [OutboundMessage].
type Graph struct {
	handle  C.ferry_graph
	cleanup runtime.Cleanup
	// The native bytes that it has added to the pressure on the collector.
	size atomic.Int64
}

// RegisterSchema registers a JSON Schema for the whole process, as the format JSON:name.
func RegisterSchema(name string, schema []byte) error {
	cName, err := cString("the schema's name", name)
	if err != nil {
		return err
	}
	var cause C.ferry_error
	return check(C.ferry_schema_register(cName, address(schema), C.size_t(len(schema)), &cause), &cause)
}

// makeGraph runs a native call that takes a format, which is nil if that is empty, and gives a tree
// of about size bytes, or none.
func makeGraph(format string, size int64, call func(*C.char, *C.ferry_graph, *C.ferry_error) result) (*Graph, error) {
	cFormat, err := optionalText("the format", format)
	if err != nil {
		return nil, err
	}
	var (
		handle C.ferry_graph
		cause  C.ferry_error
	)
	if err := check(call(cFormat, &handle, &cause), &cause); err != nil || handle == 0 {
		return nil, err
	}
	g := &Graph{handle: handle}
	g.cleanup = runtime.AddCleanup(g, disposeLater, handle)
	g.size.Store(size)
	addPressure(size)
	return g, nil
}

// NewGraph makes an empty tree of a format such as JSON: or XML:.
func NewGraph(format string) (*Graph, error) { return createGraph(format, nil, 0) }

// ParseGraph makes a tree from a serialized body.
func ParseGraph(format string, data []byte) (*Graph, error) {
	if data == nil {
		data = []byte{}
	}
	return createGraph(format, address(data), len(data))
}

func createGraph(format string, data *C.char, size int) (*Graph, error) {
	return makeGraph(format, treeOverhead*int64(size), func(f *C.char, out *C.ferry_graph, e *C.ferry_error) result {
		return C.ferry_graph_create(f, unsafe.Pointer(data), C.size_t(size), out, e)
	})
}

func (g *Graph) ask(request []byte) (packed, error) {
	defer runtime.KeepAlive(g)
	for room := make([]byte, smallAnswer); ; {
		var (
			size  C.size_t
			cause C.ferry_error
		)
		status := C.ferry_graph_query(g.handle, unsafe.Pointer(&request[0]), C.size_t(len(request)),
			unsafe.Pointer(&room[0]), C.size_t(len(room)), &size, &cause)
		switch status {
		case C.FERRY_OK:
			return packed(stringOf(room[:size])), nil
		case C.FERRY_TOO_SMALL:
			room = make([]byte, size)
		default:
			return absent, check(status, &cause)
		}
	}
}

func (g *Graph) apply(changes []byte) error {
	defer runtime.KeepAlive(g)
	var cause C.ferry_error
	return check(C.ferry_graph_apply(g.handle, unsafe.Pointer(&changes[0]), C.size_t(len(changes)), nil, 0, &cause), &cause)
}

// Format gives its format.
func (g *Graph) Format() string {
	answer, _ := g.ask([]byte{'p', 'f'})
	return first(readText[string](answer))
}

// Get gives what is at a path, which can be present and nil. [Convert] changes its type.
func (g *Graph) Get(path string) (value any, ok bool, err error) {
	answer, err := g.ask(appendRun([]byte{'p', 'g'}, path))
	value, ok = readAny(answer)
	return value, ok, err
}

// Set puts a value at a path, and makes what is missing above it. An index one past the end appends.
func (g *Graph) Set(path string, value any) error {
	changes, err := appendValue(appendRun([]byte{'s'}, path), value, 0)
	if err != nil {
		return err
	}
	return g.apply(changes)
}

// Delete removes what is at a path, if there is anything.
func (g *Graph) Delete(path string) error { return g.apply(appendRun([]byte{'x'}, path)) }

// Convert gives an independent copy, in another format unless that is empty.
func (g *Graph) Convert(format string) (*Graph, error) {
	defer runtime.KeepAlive(g)
	return makeGraph(format, g.size.Load(), func(f *C.char, out *C.ferry_graph, e *C.ferry_error) result {
		return C.ferry_graph_convert(g.handle, f, out, e)
	})
}

// Bytes gives the tree serialized, and checked against its format.
func (g *Graph) Bytes() ([]byte, error) {
	answer, err := g.ask([]byte{'p', 'y'})
	return first(ownBytes(answer)), err
}

// Dispose implements [Disposable].
func (g *Graph) Dispose() {
	g.cleanup.Stop()
	C.ferry_dispose(g.handle)
	removePressure(g.size.Swap(0))
}

// IsDisposed implements [Disposable].
func (g *Graph) IsDisposed() bool {
	defer runtime.KeepAlive(g)
	return bool(C.ferry_is_disposed(g.handle))
}

func (m *message) Graph() (*Graph, error) { return m.NewGraph("") }

func (m *message) NewGraph(format string) (*Graph, error) {
	if m.IsDisposed() {
		return nil, errDisposedMessage
	}
	defer runtime.KeepAlive(m)
	size := treeOverhead * first(readInteger[int64](m.answer('z')))
	return makeGraph(format, size, func(f *C.char, out *C.ferry_graph, e *C.ferry_error) result {
		return C.ferry_message_graph(m.live(), f, out, e)
	})
}

func (m *message) GraphBytes() ([]byte, error) {
	return m.buffered(func(out *C.ferry_buffer, e *C.ferry_error) result {
		return C.ferry_message_graph_bytes(m.live(), out, e)
	})
}

func (m *message) IsWellFormed() bool { return m.CheckFormat() == nil }

func (m *message) CheckFormat() error {
	var cause C.ferry_error
	return m.check(C.ferry_message_check_format(m.live(), &cause), &cause)
}

func (m *outbound) SetGraph(graph *Graph, format string) error {
	cFormat, err := optionalText("the format", format)
	if err != nil {
		return err
	}
	var (
		tree  C.ferry_graph
		cause C.ferry_error
	)
	if graph != nil {
		defer runtime.KeepAlive(graph)
		tree = graph.handle
		m.grow(graph.size.Load() / treeOverhead)
	}
	return m.check(C.ferry_message_set_graph(m.handle, tree, cFormat, &cause), &cause)
}
