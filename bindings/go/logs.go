package ferrymq

// #include <ferrymq.h>
import "C"

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// LevelTrace is the level at which each AMQP frame is logged, without the content of messages and
// with secrets masked.
const LevelTrace = slog.LevelDebug - 4

// levelCheckInterval is how soon the library follows a change of the logger's level.
const levelCheckInterval = time.Second

var levels = [...]slog.Level{
	C.FERRY_LOG_ERROR:   slog.LevelError,
	C.FERRY_LOG_WARNING: slog.LevelWarn,
	C.FERRY_LOG_INFO:    slog.LevelInfo,
	C.FERRY_LOG_DEBUG:   slog.LevelDebug,
	C.FERRY_LOG_TRACE:   LevelTrace,
}

var (
	chosenLogger atomic.Pointer[slog.Logger]

	logQueueMutex sync.Mutex
	// Records have a queue of their own, so that a slow handler holds up no completion.
	logQueue C.ferry_queue
)

// SetLogger chooses where the library's records go. With nil, as at the start, they go to
// [slog.Default]. Records below the logger's level are never made.
func SetLogger(logger *slog.Logger) {
	chosenLogger.Store(logger)
	followLevel()
}

func logger() *slog.Logger {
	if chosen := chosenLogger.Load(); chosen != nil {
		return chosen
	}
	return slog.Default()
}

func followLevel() {
	logQueueMutex.Lock()
	defer logQueueMutex.Unlock()
	level := C.ferry_log_level(C.FERRY_LOG_TRACE)
	for level > 0 && !logger().Enabled(context.Background(), levels[level]) {
		level--
	}
	// It fails only before there is a queue, and startLogging calls this again.
	C.ferry_queue_forward_logs(logQueue, level, nil)
}

// startLogging has the records passed on, from now on and at the logger's present level.
func startLogging() (err error) {
	defer followLevel()
	logQueueMutex.Lock()
	defer logQueueMutex.Unlock()
	if logQueue != 0 {
		return nil
	}
	logQueue, err = pollQueue(func(notice *C.ferry_notice) {
		logger().Log(context.Background(), levels[notice.level], "ferrymq: "+goString(notice.text[:]))
	})
	if err == nil {
		go func() {
			for range time.Tick(levelCheckInterval) {
				followLevel()
			}
		}()
	}
	return err
}
