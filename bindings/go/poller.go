package ferrymq

// #include <ferrymq.h>
import "C"

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
)

// The levels of a ferry_notice.
const (
	levelError   = 1
	levelWarning = 2
)

var chosenLogger atomic.Pointer[slog.Logger]

// SetLogger chooses where the library's warnings and errors go. With nil, as at the start, they go
// to [slog.Default].
func SetLogger(logger *slog.Logger) { chosenLogger.Store(logger) }

func logger() *slog.Logger {
	if chosen := chosenLogger.Load(); chosen != nil {
		return chosen
	}
	return slog.Default()
}

// poller is the process's one completion queue, and the goroutines that wait for its tokens.
type poller struct {
	queue     C.ferry_queue
	records   chan logRecord
	mutex     sync.Mutex
	lastToken C.uint64_t
	waiters   map[C.uint64_t]chan struct{}
}

type logRecord struct {
	level slog.Level
	text  string
}

var (
	startingPoller sync.Mutex
	startedPoller  *poller
)

// sharedPoller starts the poller on first use. A failure, as for want of descriptors, is not final.
func sharedPoller() (*poller, error) {
	startingPoller.Lock()
	defer startingPoller.Unlock()
	if startedPoller != nil {
		return startedPoller, nil
	}
	var (
		queue      C.ferry_queue
		descriptor C.int
		cause      C.ferry_error
	)
	status := C.ferry_queue_create(&queue, &cause)
	if status == C.FERRY_OK {
		status = C.ferry_queue_descriptor(queue, &descriptor, &cause)
	}
	if status == C.FERRY_OK {
		status = C.ferry_queue_forward_logs(queue, levelWarning, &cause)
	}
	if err := check(status, &cause); err != nil {
		C.ferry_dispose(queue)
		return nil, err
	}
	// The goroutine holds the file for good, so Go never closes the queue's descriptor.
	readable, err := os.NewFile(uintptr(descriptor), "ferrymq completions").SyscallConn()
	if err != nil {
		return nil, err
	}
	p := &poller{
		queue:   queue,
		records: make(chan logRecord, 1024),
		waiters: map[C.uint64_t]chan struct{}{},
	}
	go func() {
		notices := make([]C.ferry_notice, 64)
		err := readable.Read(func(uintptr) (done bool) {
			p.drain(notices)
			return false
		})
		logger().Error("ferrymq: cannot poll the completion queue", "error", err)
	}()
	// A slow log handler must not hold up completions.
	go func() {
		for record := range p.records {
			logger().Log(context.Background(), record.level, "ferrymq: "+record.text)
		}
	}()
	startedPoller = p
	return p, nil
}

// drain empties the queue, since Go's poller is edge-triggered.
func (p *poller) drain(notices []C.ferry_notice) {
	for count := C.size_t(len(notices)); count == C.size_t(len(notices)); {
		if C.ferry_queue_take(p.queue, 0, &notices[0], count, &count, nil) != C.FERRY_OK {
			return
		}
		for i := range count {
			p.deliver(&notices[i])
		}
	}
}

func (p *poller) deliver(notice *C.ferry_notice) {
	if notice.level == 0 {
		if woken := p.withdraw(notice.token); woken != nil {
			close(woken)
		}
		return
	}
	record := logRecord{slog.LevelWarn, goString(notice.text[:])}
	if notice.level == levelError {
		record.level = slog.LevelError
	}
	select {
	case p.records <- record:
	default:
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
