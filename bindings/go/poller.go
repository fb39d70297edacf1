package ferrymq

// #include <ferrymq.h>
import "C"

import (
	"os"
	"sync"
)

// poller is the process's one completion queue, and the goroutines that wait for its tokens.
type poller struct {
	queue     C.ferry_queue
	mutex     sync.Mutex
	lastToken C.uint64_t
	waiters   map[C.uint64_t]chan struct{}
}

var (
	startingPoller sync.Mutex
	startedPoller  *poller
)

// sharedPoller starts the poller on first use. A failure, as for want of descriptors, is not final.
func sharedPoller() (*poller, error) {
	if err := startLogging(); err != nil {
		return nil, err
	}
	startingPoller.Lock()
	defer startingPoller.Unlock()
	if startedPoller != nil {
		return startedPoller, nil
	}
	p := &poller{waiters: map[C.uint64_t]chan struct{}{}}
	queue, err := pollQueue(p.deliver)
	if err != nil {
		return nil, err
	}
	p.queue, startedPoller = queue, p
	return p, nil
}

// pollQueue makes a completion queue, and a goroutine that gives its notices to deliver for good.
func pollQueue(deliver func(*C.ferry_notice)) (C.ferry_queue, error) {
	var (
		queue      C.ferry_queue
		descriptor C.int
		cause      C.ferry_error
	)
	status := C.ferry_queue_create(&queue, &cause)
	if status == C.FERRY_OK {
		status = C.ferry_queue_descriptor(queue, &descriptor, &cause)
	}
	if err := check(status, &cause); err != nil {
		C.ferry_dispose(queue)
		return 0, err
	}
	// The goroutine holds the file for good, so Go never closes the queue's descriptor.
	readable, err := os.NewFile(uintptr(descriptor), "ferrymq completions").SyscallConn()
	if err != nil {
		return 0, err
	}
	go func() {
		notices := make([]C.ferry_notice, 64)
		err := readable.Read(func(uintptr) (done bool) {
			drain(queue, notices, deliver)
			return false
		})
		logger().Error("ferrymq: cannot poll the completion queue", "error", err)
	}()
	return queue, nil
}

// drain empties the queue, since Go's poller is edge-triggered.
func drain(queue C.ferry_queue, notices []C.ferry_notice, deliver func(*C.ferry_notice)) {
	for count := C.size_t(len(notices)); count == C.size_t(len(notices)); {
		if C.ferry_queue_take(queue, 0, &notices[0], count, &count, nil) != C.FERRY_OK {
			return
		}
		for i := range count {
			deliver(&notices[i])
		}
	}
}

func (p *poller) deliver(notice *C.ferry_notice) {
	if woken := p.withdraw(notice.token); woken != nil {
		close(woken)
	}
}

func (p *poller) enlist() (C.uint64_t, <-chan struct{}) {
	woken := make(chan struct{})
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.lastToken++
	p.waiters[p.lastToken] = woken
	return p.lastToken, woken
}

func (p *poller) withdraw(token C.uint64_t) chan struct{} {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	woken := p.waiters[token]
	delete(p.waiters, token)
	return woken
}
