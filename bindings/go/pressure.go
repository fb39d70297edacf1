package ferrymq

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
)

// Go's collector paces itself by Go's heap, in which a message of any size is a few words. So the
// native bytes of undisposed messages are counted here, and start a collection of their own.

const (
	// leastAllowance is how many native bytes may await a collection, however small the heap is.
	leastAllowance = 32 << 20
	// messageOverhead is roughly what an empty message takes.
	messageOverhead = 512
)

var (
	// uncollected counts the bytes that were made and not disposed since the last such collection.
	uncollected atomic.Int64
	// liveHeap was Go's live heap after it. Allowing as much keeps the cost of collecting in proportion.
	liveHeap atomic.Int64
)

func addPressure(size int64) {
	earlier := uncollected.Add(size) - size
	if earlier > max(leastAllowance, liveHeap.Load()) && uncollected.Swap(size) >= earlier {
		runtime.GC()
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		liveHeap.Store(int64(sample[0].Value.Uint64()))
	}
}

func removePressure(size int64) {
	if uncollected.Add(-size) < 0 {
		uncollected.Store(0)
	}
}
