package ferrymq_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"ferrymq.invalid/ferrymq"
)

var errWork = errors.New("the work failed")

func TestTransactionCommitsOrRollsBack(t *testing.T) {
	f := onBroker(t)
	f.send("a", "b")
	consumer, output := f.consumer(), must(f.client.Producer(f.ctx, f.queue+".out"))
	var (
		attempts int
		ended    *ferrymq.Transaction
	)
	move := func(ctx context.Context, end func() error) error {
		return f.client.Transaction(ctx, func(tx *ferrymq.Transaction) error {
			for _, body := range []string{"a", "b"} {
				message := must(tx.Receive(f.ctx, consumer))
				equal(t, []any{bodyOf(message), message.IsRedelivered()}, []any{body, attempts > 0})
				must(tx.Send(f.ctx, output, message))
				message.Dispose()
			}
			attempts, ended = attempts+1, tx
			return end()
		})
	}

	equal(t, move(f.ctx, func() error { return errWork }), errWork)
	func() {
		defer func() { equal(t, recover(), "broken") }()
		_ = move(f.ctx, func() error { panic("broken") })
	}()
	ctx, cancel := context.WithCancel(f.ctx)
	equal(t, move(ctx, func() error { cancel(); return nil }), context.Canceled)
	f.holds(f.queue + ".out")

	ok(t, move(f.ctx, func() error { return nil }))
	fails(t, failure(ended.Send(f.ctx, output, text("late"))), ferrymq.ErrDisposed, "transaction")
	ok(t, consumer.Close(f.ctx))
	f.holds(f.queue)
	f.holds(f.queue+".out", "a", "b")
}

func TestTransactionKeepsItsConsumerAlive(t *testing.T) {
	f := onBroker(t)
	f.send("a")
	ok(t, f.client.Transaction(f.ctx, func(tx *ferrymq.Transaction) error {
		must(tx.ReceiveBatch(f.ctx, must(f.client.Consumer(f.ctx, f.queue)), 5))
		collect()
		return nil
	}))
	f.holds(f.queue)
}

func TestSeveralGoroutinesRunTransactionsOnOneClient(t *testing.T) {
	f := onBroker(t)
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			for n := range 20 {
				want := []error{nil, errWork}[(worker+n)%2]
				err := f.client.Transaction(f.ctx, func(tx *ferrymq.Transaction) error {
					must(tx.Send(f.ctx, f.producer, text([]string{"kept", "dropped"}[(worker+n)%2])))
					return want
				})
				if err != want {
					t.Errorf("got %v, want %v", err, want)
				}
			}
		})
	}
	group.Wait()
	f.holds(f.queue, slices.Repeat([]string{"kept"}, 40)...)
}

func TestHandlerAcknowledgesOnlySuccess(t *testing.T) {
	for _, mode := range []ferrymq.Acknowledge{ferrymq.AcknowledgeExplicit, ferrymq.AcknowledgeAuto} {
		f, log := onBroker(t), captureLog(t)
		f.send("fails", "panics", "disposes", "settles")
		consumer := f.consumer(ferrymq.WithAcknowledge(mode))
		ctx, cancel := context.WithCancel(f.ctx)
		var seen []string
		err := consumer.Handle(ctx, 1, func(_ context.Context, message ferrymq.InboundMessage) error {
			body, isFirstTry := bodyOf(message), !message.IsRedelivered()
			if seen = append(seen, body); len(seen) == 6 {
				cancel()
			}
			switch {
			case body == "fails" && isFirstTry:
				return errWork
			case body == "panics" && isFirstTry:
				panic("broken")
			case body == "disposes":
				message.Dispose()
				if !errors.Is(message.Nack(), ferrymq.ErrDisposed) || bodyOf(message) != "" {
					t.Error("a disposed message can be used")
				}
			case body == "settles":
				return errors.Join(message.Ack(), errWork)
			}
			return nil
		})
		equal(t, err, context.Canceled)
		slices.Sort(seen)
		equal(t, seen, []string{"disposes", "fails", "fails", "panics", "panics", "settles"})
		equal(t, log.has("the work failed") && log.has("broken"), true)
		ok(t, consumer.Close(f.ctx))
		f.holds(f.queue)
	}
}

func TestHandlerRunsWithTheChosenConcurrencyUntilClosed(t *testing.T) {
	f := onBroker(t)
	f.send(numbers(20)...)
	consumer := f.consumer()
	var started, finished atomic.Int32
	release, ended := make(chan struct{}), make(chan error)
	handler := func(context.Context, ferrymq.InboundMessage) error {
		started.Add(1)
		<-release
		finished.Add(1)
		return nil
	}
	go func() { ended <- consumer.Handle(f.ctx, 5, handler) }()
	eventually(t, "five handlers run", func() bool { return started.Load() >= 5 })
	collect()
	equal(t, started.Load(), int32(5))
	close(release)
	eventually(t, "all are handled", func() bool { return finished.Load() == 20 })
	ok(t, consumer.Close(f.ctx))
	ok(t, <-ended)
	fails(t, consumer.Handle(f.ctx, 1, handler), ferrymq.ErrDisposed, "consumer")
}

func TestPoisonMessageIsDeadLetteredAndTheRestHandled(t *testing.T) {
	captureLog(t)
	f := on(t, memoryURL(t), ferrymq.WithRetryDelay(0))
	f.send("bad", "a", "b")
	var counts []int64
	var handled []string
	consumer, done := f.consumer(), make(chan error)
	go func() {
		done <- consumer.Handle(f.ctx, 1, func(_ context.Context, message ferrymq.InboundMessage) error {
			if bodyOf(message) == "bad" {
				counts = append(counts, message.GetRedeliveryCount())
				return errors.New("poison")
			}
			handled = append(handled, bodyOf(message))
			return nil
		})
	}()
	ok(t, f.expect(must(f.client.Consumer(f.ctx, "DLQ")), "bad").Ack())
	ok(t, consumer.Close(f.ctx))
	ok(t, <-done)
	equal(t, []any{len(counts), counts[9] - counts[0], handled}, []any{10, int64(9), []string{"a", "b"}})
}

func TestStuckHandlerHoardsOnlyItsPrefetch(t *testing.T) {
	f := on(t, memoryURL(t))
	f.send(numbers(100)...)
	isStuck := make(chan struct{})
	go f.consumer(ferrymq.WithPrefetch(10)).Handle(f.ctx, 1, func(ctx context.Context, _ ferrymq.InboundMessage) error {
		close(isStuck)
		<-ctx.Done()
		return nil
	})
	<-isStuck
	fast := f.consumer(ferrymq.WithAcknowledge("auto"))
	for range 100 - 11 {
		must(fast.Receive(f.ctx))
	}
}
