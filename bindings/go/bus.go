package ferrymq

// #include <ferrymq.h>
import "C"

// Bus is an empty bus in memory, with a name of its own. Closing it removes its messages and
// disconnects its clients. It is not closed by collection, since its URL may be all that the program
// keeps. In a test, get one from the package ferrymqtest.
type Bus struct{ *object }

// NewBus makes a bus.
func NewBus() (*Bus, error) {
	poller, err := sharedPoller()
	if err != nil {
		return nil, err
	}
	var (
		handle C.ferry_bus
		cause  C.ferry_error
	)
	if err := check(C.ferry_bus_create(&handle, &cause), &cause); err != nil {
		return nil, err
	}
	return &Bus{&object{handle: handle, family: &family{poller: poller}}}, nil
}

// URL gives the mem:// URL by which clients in this process reach it.
func (b *Bus) URL() string {
	url, _ := b.text(func(buffer *C.char, size C.size_t, e *C.ferry_error) result {
		return C.ferry_bus_url(b.handle, buffer, size, e)
	})
	return url
}

// Listen listens on a free loopback port, unless it does already, and gives the amqp:// URL.
func (b *Bus) Listen() (string, error) {
	return b.text(func(buffer *C.char, size C.size_t, e *C.ferry_error) result {
		return C.ferry_bus_listen(b.handle, buffer, size, e)
	})
}

// CutConnections hangs up on every client of its port, as a broken network would, and tells how many
// there were.
func (b *Bus) CutConnections() (int, error) {
	var count C.size_t
	err := b.call(func(e *C.ferry_error) result { return C.ferry_bus_cut_connections(b.handle, &count, e) })
	return int(count), err
}

// SetRefusing hangs up on each new client of its port at once, or stops doing so.
func (b *Bus) SetRefusing(refusing bool) error {
	return b.call(func(e *C.ferry_error) result { return C.ferry_bus_set_refusing(b.handle, C.bool(refusing), e) })
}
