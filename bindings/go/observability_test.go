package ferrymq_test

import (
	"context"
	"log/slog"
	"testing"

	"ferrymq.invalid/ferrymq"
)

func TestTheLibraryFollowsTheLoggersLevel(t *testing.T) {
	f, log := onBroker(t), captureLog(t)
	level := new(slog.LevelVar)
	ferrymq.SetLogger(slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: level})))
	level.Set(ferrymq.LevelTrace)
	eventually(t, "a frame is logged", func() bool {
		f.send("a")
		return log.has(`level=DEBUG-4 msg="ferrymq: ` + f.client.Name() + " [0] -> transfer(")
	})
}

type stuckHandler struct {
	slog.Handler
	released chan struct{}
}

func (h stuckHandler) Handle(ctx context.Context, record slog.Record) error {
	<-h.released
	return h.Handler.Handle(ctx, record)
}

func TestAStuckLoggerHoldsNothingUpAndHearsWhatItMissed(t *testing.T) {
	log := captureLog(t)
	options := &slog.HandlerOptions{Level: ferrymq.LevelTrace}
	handler := stuckHandler{slog.NewTextHandler(log, options), make(chan struct{})}
	ferrymq.SetLogger(slog.New(handler))
	f := on(t, memoryURL(t))
	for range 2500 {
		f.send("a")
	}
	f.expect(f.consumer(), "a").Dispose()
	close(handler.released)
	eventually(t, "the loss is told, and the warning was kept", func() bool {
		return log.has("log records were dropped") && log.has("without being acknowledged")
	})
}

func TestCountersFollowMessages(t *testing.T) {
	f := onBroker(t)
	consumer := f.consumer()
	f.send("a", "b")
	ok(t, f.expect(consumer, "a").Reject(""))
	defer f.expect(consumer, "b").Ack()
	equal(t, must(f.producer.Counters()).Confirmed, uint64(2))
	own, totals := must(consumer.Counters()), must(f.client.Counters())
	equal(t, []uint64{own.Received, own.Rejected, own.Unacknowledged}, []uint64{2, 1, 1})
	equal(t, []uint64{totals.Sent, totals.Received, totals.Connected}, []uint64{2, 2, 1})
	f.producer.Dispose()
	fails(t, failure(f.producer.Counters()), ferrymq.ErrDisposed, "")
}
