package ferrymq

// #include <ferrymq.h>
import "C"

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// keeper disposes a message's handle when it is collected with that message. Adding and stopping a
// cleanup for each message is slow, so the keeper of a disposed message serves the next one.
type keeper struct{ handle *atomic.Uint64 }

var idleKeepers = sync.Pool{New: func() any {
	k := &keeper{new(atomic.Uint64)}
	runtime.AddCleanup(k, func(handle *atomic.Uint64) { disposeLater(C.ferry_handle(handle.Load())) }, k.handle)
	return k
}}

func keep(handle C.ferry_message) *keeper {
	k := idleKeepers.Get().(*keeper)
	k.handle.Store(uint64(handle))
	return k
}

// dismiss follows the disposal of the handle, which is stale from then on and harmless to keep.
func (k *keeper) dismiss() { idleKeepers.Put(k) }
