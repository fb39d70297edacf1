package ferrymqtest_test

import (
	"errors"
	"testing"
	"time"

	"ferrymq.invalid/ferrymq"
	"ferrymq.invalid/ferrymq/ferrymqtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAnOrderSurvivesAnOutage(t *testing.T) {
	ctx, order := t.Context(), must(ferrymq.NewMessageBuilder().WithProperty("qty", 3).Build())

	bus := ferrymqtest.NewBus(t)
	client := must(ferrymq.Connect(ctx, bus.Listen()))
	defer client.Dispose()
	orders := must(client.Producer(ctx, "orders"))
	large := must(client.Consumer(ctx, "orders", ferrymq.WithSelector("qty > 2")))
	bus.Outage(func() {
		must(orders.SendNoWait(ctx, must(ferrymq.NewMessageBuilder().Build())))
		must(orders.SendNoWait(ctx, order))
	})
	if !must(large.Receive(ctx)).HasProperty("qty") {
		t.Error("the selector was lost")
	}

	for _, want := range []ferrymq.ChangeKind{ferrymq.ChangeInterrupted, ferrymq.ChangeRestored} {
		if got := must(client.NextChange(ctx)).Kind; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAnOutageRefusesNewClients(t *testing.T) {
	bus := ferrymqtest.NewBus(t)
	url := bus.Listen()
	bus.Outage(func() {
		if _, err := ferrymq.Connect(t.Context(), url); !errors.Is(err, ferrymq.ErrConnection) {
			t.Errorf("got %v", err)
		}
	})
	remote, local := must(ferrymq.Connect(t.Context(), url, ferrymq.WithReconnect(false))), bus.Connect()
	if cut := bus.CutConnections(); cut != 1 {
		t.Errorf("cut %d connections", cut)
	}
	if err := remote.Wait(t.Context()); !errors.Is(err, ferrymq.ErrConnection) || local.Err() != nil {
		t.Errorf("got %v and %v", err, local.Err())
	}
}

func TestEachBusIsItsOwnAndEndsWithItsTest(t *testing.T) {
	var url string
	var own, outsider *ferrymq.Client
	t.Run("inner", func(t *testing.T) {
		bus := ferrymqtest.NewBus(t)
		url, own, outsider = bus.Listen(), bus.Connect(), must(ferrymq.Connect(t.Context(), bus.URL()))
		must(must(own.Producer(t.Context(), "q")).Send(t.Context(), must(ferrymq.NewMessageBuilder().Build())))
		for message := range ferrymqtest.NewBus(t).Connect().Browse(t.Context(), "q") {
			t.Errorf("another bus has %v", message)
		}
	})
	_, err := ferrymq.Connect(t.Context(), url, ferrymq.WithConnectTimeout(time.Minute))
	if !errors.Is(err, ferrymq.ErrConnection) || !errors.Is(outsider.Wait(t.Context()), ferrymq.ErrConnection) {
		t.Errorf("the bus is still there: %v, %v", err, outsider.Err())
	}
	if !own.IsDisposed() {
		t.Error("its client is still open")
	}
}
