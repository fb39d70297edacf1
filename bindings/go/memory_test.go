// The race detector's own records grow as a program runs, and would be measured too.
//go:build !race

package ferrymq_test

import (
	"fmt"
	"runtime"
	"testing"

	"ferrymq.invalid/ferrymq"
)

func TestMemoryStaysFlatWithoutDispose(t *testing.T) {
	if !isAlone(t) {
		return
	}
	f := on(t, memoryURL(t), ferrymq.WithPrefetch(100))
	consumer, handles := f.consumer(), ferrymq.LiveHandles()
	pass := func(count, size int) {
		body, builder := make([]byte, size), ferrymq.NewMessageBuilder()
		for n := range count {
			must(f.producer.SendNoWait(f.ctx, must(builder.BuildWithByteArrayPayload(body))))
			ok(t, must(consumer.Receive(f.ctx)).Ack())
			if n < 100_000 {
				fails(t, failure(consumer.ReceiveIfAny(f.ctx)), ferrymq.ErrEmpty, "")
			}
		}
	}
	pass(10_000, 10<<10)
	warm := processStatus("VmHWM")
	for _, load := range [][2]int{{100_000, 10 << 10}, {1_000_000, 100}, {10_000, 1 << 20}} {
		pass(load[0], load[1])
		grown := (processStatus("VmHWM") - warm) >> 10
		fmt.Printf("%d messages of %d bytes: grown by %d MiB\n", load[0], load[1], grown)
		equal(t, grown < 100, true)
	}
	eventually(t, "the messages are released", func() bool {
		runtime.GC()
		return ferrymq.LiveHandles() <= handles
	})
}
