package ferrymq_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"ferrymq.invalid/ferrymq"
)

// running runs loops until the function that it gives is called.
func (f fixture) running(loops ...func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(f.ctx)
	var all sync.WaitGroup
	for _, loop := range loops {
		all.Go(func() {
			if err := loop(ctx); !errors.Is(err, context.Canceled) {
				f.Error(err)
			}
		})
	}
	stop = func() { cancel(); all.Wait() }
	f.Cleanup(stop)
	return stop
}

func (f fixture) take(queue, body string) ferrymq.InboundMessage {
	f.Helper()
	consumer := must(f.client.Consumer(f.ctx, queue))
	defer consumer.Dispose()
	message := f.expect(consumer, body)
	ok(f.T, message.Ack())
	return message
}

func (f fixture) letter(body, words string) {
	f.Helper()
	if reason, _ := f.take("DLQ", body).GetDeadLetterReason(); !strings.Contains(reason, words) {
		f.Fatalf("the reason %q lacks %q", reason, words)
	}
}

func (f fixture) serving(mux *ferrymq.Mux, queue string) func(context.Context) error {
	consumer := must(f.client.Consumer(f.ctx, queue))
	return func(ctx context.Context) error { return consumer.Handle(ctx, 2, mux.Serve) }
}

func mediating(mediation *ferrymq.Mediation, steps ...ferrymq.Step) func(context.Context) error {
	return func(ctx context.Context) error { return mediation.Run(ctx, steps...) }
}

func signing(name string) ferrymq.Step {
	return func(_ context.Context, message ferrymq.OutboundMessage) (ferrymq.Next, error) {
		return ferrymq.Continue(), message.AppendPayload([]byte(name))
	}
}

func naming[Body any](mux *ferrymq.Mux, name string) error {
	return ferrymq.On(mux, name, func(_ context.Context, body Body, _ ferrymq.Message) (any, error) {
		return []any{name, body}, nil
	})
}

func TestEveryBodyTypeReachesItsOperation(t *testing.T) {
	f, mux := onBroker(t), new(ferrymq.Mux)
	fails(t, failure(mux.Dispatch(f.ctx, text("a"))), ferrymq.ErrUnknownOperation, "none")
	ok(t, errors.Join(naming[ferrymq.NoBody](mux, "handleBase"), naming[string](mux, "handleText"),
		naming[[]byte](mux, "handleBytes"), naming[ferrymq.Map](mux, "handleMap"),
		naming[ferrymq.Stream](mux, "handleStream"), naming[ferrymq.JavaObject](mux, "handleObject"),
		naming[any](mux, "created")))
	fails(t, naming[any](mux, "created"), ferrymq.ErrInvalidArgument, "has a handler already")
	fails(t, naming[int](mux, "counted"), ferrymq.ErrInvalidArgument, "int")
	consumer := f.consumer(ferrymq.WithAcknowledge("auto"))
	for name, body := range map[string]any{
		"handleBase": nil, "handleText": "text", "handleBytes": []byte{0, 1},
		"handleMap": ferrymq.Map{"qty": int32(3)}, "handleStream": ferrymq.Stream{true, "two"},
		"handleObject": ferrymq.JavaObject("\xac\xed\x00\x05p"),
	} {
		dispatch := func(kind any) (any, error) {
			builder := ferrymq.NewMessageBuilder().WithField(ferrymq.FieldType, kind)
			must(f.producer.Send(f.ctx, must(builder.BuildWithPayload(body))))
			return mux.Dispatch(f.ctx, must(consumer.Receive(f.ctx)))
		}
		equal(t, must(dispatch("created")), []any{"created", body})
		fails(t, failure(dispatch("deleted")), ferrymq.ErrUnknownOperation, `"deleted"; the operations are: created, handleBase`)
		if body == nil {
			equal(t, must(dispatch(nil)), []any{name, ferrymq.NoBody{}})
		} else {
			equal(t, must(dispatch(nil)), []any{name, body})
			fails(t, failure(dispatch("handleBase")), ferrymq.ErrConversion, "takes the body type none")
		}
	}
}

func TestAMuxRepliesRetriesAndDeadLetters(t *testing.T) {
	f, mux, calls := on(t, memoryURL(t)), new(ferrymq.Mux), make(chan error, 2)
	captureLog(t)
	calls <- errors.New("not yet")
	calls <- nil
	ok(t, ferrymq.On(mux, "handleText", func(_ context.Context, body string, request ferrymq.Message) (any, error) {
		request.Dispose()
		return text(body + "!"), <-calls
	}))
	f.running(f.serving(mux, f.queue))
	must(f.producer.Send(f.ctx, must(ferrymq.NewMessageBuilder().WithType("deleted").BuildWithStringPayload("odd"))))
	equal(t, bodyOf(must(f.producer.Request(f.ctx, text("a")))), "a!")
	f.letter("odd", `"deleted"; the operations are: handleText`)
}

func TestAPathOfThreeHopsAndItsReply(t *testing.T) {
	f, mux := on(t, memoryURL(t)), new(ferrymq.Mux)
	ok(t, ferrymq.On(mux, "handleText", func(_ context.Context, body string, _ ferrymq.Message) (any, error) {
		return body + "!", nil
	}))
	allow := ferrymq.WithAllow("c service temp-queue://*")
	there, back := must(f.client.Mediation(f.ctx, "b", "", allow)), must(f.client.Mediation(f.ctx, "back", "", allow))
	stop := f.running(mediating(there, signing("b")), mediating(back, signing("r")), f.serving(mux, "service"))
	request := ferrymq.NewMessageBuilder().WithForwardPath([]string{"b", "c", "service"}).
		WithReversePath([]string{"c", "back", "inbox"}).WithReplyPriority(8)
	reply := must(f.producer.Request(f.ctx, must(request.BuildWithStringPayload(">"))))
	equal(t, bodyOf(reply), ">b!r")
	equal(t, present(reply.GetPriority()), 8)
	stop()
	equal(t, there.IsTransacted(), true)
	equal(t, back.Totals(), ferrymq.MediationTotals{Forwarded: 1})
}

func TestLoopsAreDeadLettered(t *testing.T) {
	f := on(t, memoryURL(t))
	captureLog(t)
	round := ferrymq.NewMessageBuilder().WithForwardPath([]string{"b", "c", f.queue})
	must(f.producer.Send(f.ctx, must(round.BuildWithStringPayload("round"))))
	f.letter("round", "a routing loop")
	f.send("again")
	f.running(mediating(must(f.client.Mediation(f.ctx, f.queue, f.queue, ferrymq.WithMaxHops(3))), signing("+")))
	f.letter("again+++", "a routing loop")
}

func TestEachOutcomeHasItsEffectAcrossABridge(t *testing.T) {
	f, far, outages := on(t, memoryURL(t)), on(t, memoryURL(t)), 12
	captureLog(t)
	reached := make(chan struct{})
	choose := func(ctx context.Context, message ferrymq.OutboundMessage) (next ferrymq.Next, err error) {
		switch bodyOf(message) {
		case "reroute":
			next = ferrymq.Reroute("other")
		case "divert":
			next = ferrymq.Divert("other")
		case "drop":
			next = ferrymq.Drop()
		case "fail":
			err = errors.New("it is wrong")
		case "panic":
			panic("it is very wrong")
		case "wait":
			if outages--; outages >= 0 {
				err = fmt.Errorf("the database: %w", ferrymq.ErrUnavailable)
			}
		case "cancel":
			close(reached)
			<-ctx.Done()
			err = ctx.Err()
		}
		return next, err
	}
	f.send("reroute", "divert", "drop", "fail", "panic", "wait", "cancel")
	bridge := must(f.client.Bridge(f.ctx, f.queue, far.client, "out", ferrymq.WithMaxRetryDelay(time.Millisecond)))
	stop := f.running(mediating(bridge, choose, signing("+")))
	<-reached
	fails(t, bridge.Run(f.ctx), ferrymq.ErrIllegalState, "is running")
	stop()
	far.holds("other", "reroute+", "divert")
	far.holds("out", "wait+")
	f.letter("fail", "it is wrong")
	f.letter("panic", "it is very wrong")
	equal(t, f.take(f.queue, "cancel").IsRedelivered(), false)
	equal(t, bridge.IsTransacted(), false)
	equal(t, bridge.Totals(), ferrymq.MediationTotals{Forwarded: 3, Dropped: 1, DeadLettered: 2})
	ok(t, bridge.Close(f.ctx))
	fails(t, bridge.Run(f.ctx), ferrymq.ErrDisposed, "closed")
}

func ExampleMux() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	client := must(ferrymq.Connect(ctx, "mem://mux"))
	defer client.Dispose()
	consumer := must(client.Consumer(ctx, "orders"))

	var mux ferrymq.Mux
	err := ferrymq.On(&mux, "handleText", func(ctx context.Context, body string, m ferrymq.Message) (any, error) {
		return strings.ToUpper(body), nil
	})
	go consumer.Handle(ctx, 4, mux.Serve)

	fmt.Println(bodyOf(must(must(client.Producer(ctx, "orders")).Request(ctx, text("tea")))), err)
	// Output: TEA <nil>
}

func TestTheMediationGuideShowsOnlyThisExample(t *testing.T) {
	block := regexp.MustCompile("(?s)```go\n(.*?)```").FindSubmatch(must(os.ReadFile("../../docs/mediation.md")))[1]
	words := func(text []byte) string { return strings.Join(strings.Fields(string(text)), " ") }
	equal(t, strings.Contains(words(must(os.ReadFile("mediation_test.go"))), words(block)), true)
}
