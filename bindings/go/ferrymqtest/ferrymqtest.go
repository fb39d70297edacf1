// Package ferrymqtest gives a test a bus of its own, which can listen on a port for other processes
// and break its connections on demand. Whatever goes wrong fails the test.
package ferrymqtest

import (
	"testing"

	"ferrymq.invalid/ferrymq"
)

// Bus is an empty bus in memory, which lasts until the end of its test.
type Bus struct {
	test testing.TB
	bus  *ferrymq.Bus
}

// NewBus makes a bus that only this test uses.
func NewBus(test testing.TB) *Bus {
	test.Helper()
	bus, err := ferrymq.NewBus()
	b := &Bus{test, bus}
	b.check(err)
	test.Cleanup(bus.Dispose)
	return b
}

func (b *Bus) check(err error) {
	b.test.Helper()
	if err != nil {
		b.test.Fatal(err)
	}
}

// URL gives the mem:// URL by which clients in this process reach it.
func (b *Bus) URL() string { return b.bus.URL() }

// Connect gives a client of [Bus.URL], which is closed at the end of the test.
func (b *Bus) Connect(options ...ferrymq.Option) *ferrymq.Client {
	b.test.Helper()
	client, err := ferrymq.Connect(b.test.Context(), b.URL(), options...)
	b.check(err)
	b.test.Cleanup(client.Dispose)
	return client
}

// Listen listens on a free loopback port, unless it does already, and gives the amqp:// URL.
func (b *Bus) Listen() string {
	b.test.Helper()
	url, err := b.bus.Listen()
	b.check(err)
	return url
}

// CutConnections hangs up on every client of its port, as a broken network would, and tells how many
// there were.
func (b *Bus) CutConnections() int {
	b.test.Helper()
	count, err := b.bus.CutConnections()
	b.check(err)
	return count
}

// Outage cuts the connections to its port, and refuses new ones until during has returned.
func (b *Bus) Outage(during func()) {
	b.test.Helper()
	b.check(b.bus.SetRefusing(true))
	defer func() { b.check(b.bus.SetRefusing(false)) }()
	b.CutConnections()
	during()
}
