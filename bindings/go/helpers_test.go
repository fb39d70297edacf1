package ferrymq_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"ferrymq.invalid/ferrymq"
	"ferrymq.invalid/ferrymq/ferrymqtest"
)

// patience ends a test that would hang.
const patience = 2 * time.Minute

// must gives a value that a test cannot go on without.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func failure[T any](_ T, err error) error { return err }

func present[T any](value T, ok bool) any {
	if !ok {
		return "not present"
	}
	return value
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %T %.300v, want %T %.300v", got, got, want, want)
	}
}

func fails(t *testing.T, err, kind error, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want %v with %q", err, kind, words)
	}
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened: ", what)
		}
	}
}

func collect() {
	for range 5 {
		runtime.GC()
		time.Sleep(10 * time.Millisecond)
	}
}

func text(body string) ferrymq.OutboundMessage {
	return must(ferrymq.NewMessageBuilder().BuildWithStringPayload(body))
}

func bodyOf(message ferrymq.Message) string {
	body, _ := message.GetPayloadAsString()
	return body
}

// fixture is a client with a queue of its own.
type fixture struct {
	*testing.T
	ctx      context.Context
	client   *ferrymq.Client
	queue    string
	producer *ferrymq.Producer
}

func memoryURL(t *testing.T) string { return ferrymqtest.NewBus(t).URL() }

// onBroker uses FERRYMQ_TEST_URL, or else a bus in memory.
func onBroker(t *testing.T, options ...ferrymq.Option) fixture {
	url := os.Getenv("FERRYMQ_TEST_URL")
	if url == "" {
		url = memoryURL(t)
	}
	return on(t, url, options...)
}

func on(t *testing.T, url string, options ...ferrymq.Option) fixture {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	options = append([]ferrymq.Option{ferrymq.WithRetryDelay(time.Millisecond)}, options...)
	client := must(ferrymq.Connect(ctx, url, options...))
	t.Cleanup(client.Dispose)
	queue := "go." + rand.Text()
	return fixture{t, ctx, client, queue, must(client.Producer(ctx, queue))}
}

func (f fixture) consumer(options ...ferrymq.Option) *ferrymq.Consumer {
	consumer := must(f.client.Consumer(f.ctx, f.queue, options...))
	f.Cleanup(func() { runtime.KeepAlive(consumer) })
	return consumer
}

func (f fixture) send(bodies ...string) {
	for _, body := range bodies {
		must(f.producer.SendNoWait(f.ctx, text(body)))
	}
	ok(f.T, f.producer.Flush(f.ctx))
}

func (f fixture) expect(consumer *ferrymq.Consumer, body string) ferrymq.InboundMessage {
	f.Helper()
	message := must(consumer.Receive(f.ctx))
	equal(f.T, bodyOf(message), body)
	return message
}

// holds checks all that a queue with no consumer has.
func (f fixture) holds(queue string, bodies ...string) {
	f.Helper()
	var found []string
	for message, err := range f.client.Browse(f.ctx, queue) {
		ok(f.T, err)
		found = append(found, bodyOf(message))
	}
	equal(f.T, found, bodies)
}

func (f fixture) within(limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(f.ctx, limit)
	f.Cleanup(cancel)
	return ctx
}

type capturedLog struct {
	mutex sync.Mutex
	text  bytes.Buffer
}

func captureLog(t *testing.T) *capturedLog {
	log := new(capturedLog)
	ferrymq.SetLogger(slog.New(slog.NewTextHandler(log, nil)))
	t.Cleanup(func() { ferrymq.SetLogger(nil) })
	return log
}

func (l *capturedLog) Write(data []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.Write(data)
}

func (l *capturedLog) has(words string) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return strings.Contains(l.text.String(), words)
}
