// Command features times the features from Go: see ../../README.md.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"ferrymq.invalid/ferrymq"
	"ferrymq/benches/workload"
)

const queue = "features"

var (
	ctx  = context.Background()
	must = workload.Must
)

// run is one request.
type run struct {
	operation, url, body string
	size, count          int
	words                []string
	entries              ferrymq.Map
	items                ferrymq.Stream
	client               *ferrymq.Client
	producer             *ferrymq.Producer
}

var operations = map[string]func(*run){
	"map": (*run).mapBody, "stream": (*run).stream, "properties": (*run).properties, "text": (*run).text,
	"threads": (*run).threads, "transactions": (*run).transactions, "selector": (*run).selector,
	"requests": (*run).requests, "handlers": (*run).handlers, "listeners": (*run).listeners,
	"dispatch": (*run).dispatch, "queues": (*run).queues, "connections": (*run).connections,
}

func main() {
	input := bufio.NewScanner(os.Stdin)
	input.Buffer(nil, 1<<20)
	for input.Scan() {
		r := parse(strings.Fields(input.Text()))
		if r.operation == "reopen" {
			r.timed(r.reopen)
			continue
		}
		r.client = got(ferrymq.Connect(ctx, r.url))
		r.producer = got(r.client.Producer(ctx, queue))
		operations[r.operation](r)
		must(r.client.Close(ctx))
	}
	must(input.Err())
}

func parse(line []string) *run {
	r := &run{operation: line[0], url: line[1], size: workload.Number(line[2]), count: workload.Number(line[3])}
	r.words, r.body, r.entries = line[4:], strings.Join(line[4:], " "), ferrymq.Map{}
	for n, word := range r.words {
		r.entries[word] = []any{int32(n), word, float64(n) / 2}[len(word)%3]
		r.items = append(r.items, r.entries[word])
	}
	return r
}

func got[T any](value T, err error) T {
	must(err)
	return value
}

func require(holds bool) {
	if !holds {
		log.Fatal("a message has changed")
	}
}

func (r *run) timed(work func()) {
	workload.Measure(r.operation, r.count, func() error { work(); return nil })
}

func (r *run) message() ferrymq.OutboundMessage {
	return got(ferrymq.NewMessageBuilder().BuildWithStringPayload(r.body))
}

func (r *run) hasBody(message ferrymq.InboundMessage) bool {
	text, _ := message.GetPayloadAsString()
	return text == r.body
}

func (r *run) fill(create func(builder *ferrymq.OutboundMessageBuilder, n int) (ferrymq.OutboundMessage, error)) {
	builder := ferrymq.NewMessageBuilder()
	for n := range r.count {
		message := got(create(builder.Reset(), n))
		got(r.producer.SendNoWait(ctx, message))
		message.Dispose()
	}
	must(r.producer.Flush(ctx))
}

func take(consumer *ferrymq.Consumer, isIntact func(ferrymq.InboundMessage) bool) {
	message := got(consumer.Receive(ctx))
	require(isIntact(message))
	must(message.Ack())
	message.Dispose()
}

func (r *run) drain(count int, isIntact func(ferrymq.InboundMessage) bool, options ...ferrymq.Option) {
	consumer := got(r.client.Consumer(ctx, queue, options...))
	for range count {
		take(consumer, isIntact)
	}
	must(consumer.Close(ctx))
}

func (r *run) fillWith(body any) {
	r.fill(func(builder *ferrymq.OutboundMessageBuilder, _ int) (ferrymq.OutboundMessage, error) {
		return builder.BuildWithPayload(body)
	})
}

func (r *run) thereAndBack(body any, isIntact func(ferrymq.InboundMessage) bool) {
	r.timed(func() {
		r.fillWith(body)
		r.drain(r.count, isIntact)
	})
}

func (r *run) text() { r.thereAndBack(r.body, r.hasBody) }

func (r *run) mapBody() {
	r.thereAndBack(r.entries, func(message ferrymq.InboundMessage) bool {
		entries, _ := message.GetPayloadAsMap()
		return maps.Equal(entries, r.entries)
	})
}

func (r *run) stream() {
	r.thereAndBack(r.items, func(message ferrymq.InboundMessage) bool {
		items, _ := message.GetPayloadAsStream()
		return slices.Equal(items, r.items)
	})
}

func (r *run) properties() {
	r.timed(func() {
		r.fill(func(builder *ferrymq.OutboundMessageBuilder, _ int) (ferrymq.OutboundMessage, error) {
			return builder.WithProperties(r.entries).Build()
		})
		r.drain(r.count, func(message ferrymq.InboundMessage) bool {
			return maps.Equal(message.GetProperties(), r.entries)
		})
	})
}

// together shares count calls of work between size goroutines.
func (r *run) together(work func()) {
	var workers sync.WaitGroup
	for range r.size {
		workers.Go(func() {
			for range r.count / r.size {
				work()
			}
		})
	}
	workers.Wait()
}

func (r *run) threads() {
	message := r.message()
	r.timed(func() { r.together(func() { got(r.producer.Send(ctx, message)) }) })
	r.drain(r.count, r.hasBody)
}

func (r *run) transactions() {
	message := r.message()
	repeat := func(step func(*ferrymq.Transaction)) {
		must(r.client.Transaction(ctx, func(tx *ferrymq.Transaction) error {
			for range r.size {
				step(tx)
			}
			return nil
		}))
	}
	r.timed(func() {
		consumer := got(r.client.Consumer(ctx, queue))
		for range r.count / r.size {
			repeat(func(tx *ferrymq.Transaction) { got(tx.Send(ctx, r.producer, message)) })
			repeat(func(tx *ferrymq.Transaction) { require(r.hasBody(got(tx.Receive(ctx, consumer)))) })
		}
	})
}

func (r *run) selector() {
	r.fill(func(builder *ferrymq.OutboundMessageBuilder, n int) (ferrymq.OutboundMessage, error) {
		return builder.WithProperty("bucket", n%100).BuildWithStringPayload(r.body)
	})
	matches := func(message ferrymq.InboundMessage) bool { return got(ferrymq.Property[int](message, "bucket")) == 99 }
	r.timed(func() { r.drain(r.count/100, matches, ferrymq.WithSelector("bucket = 99"), ferrymq.WithPrefetch(1)) })
	r.drain(r.count-r.count/100, r.hasBody)
}

func (r *run) requests() {
	message := r.message()
	r.timed(func() {
		replies := got(r.client.AnonymousProducer(ctx))
		var service sync.WaitGroup
		service.Go(func() {
			r.drain(r.count, func(request ferrymq.InboundMessage) bool {
				reply := got(request.Reply(r.body))
				defer reply.Dispose()
				got(replies.SendNoWait(ctx, reply))
				return true
			})
		})
		r.together(func() { require(r.hasBody(got(r.producer.Request(ctx, message)))) })
		service.Wait()
	})
}

// counting gives a handler, and a context that ends when that has had every message.
func (r *run) counting(work ferrymq.Handler) (ferrymq.Handler, context.Context) {
	running, stop := context.WithCancel(ctx)
	var handled atomic.Int64
	return func(_ context.Context, message ferrymq.InboundMessage) error {
		must(work(ctx, message))
		message.Dispose()
		if handled.Add(1) == int64(r.count) {
			stop()
		}
		return nil
	}, running
}

func handle(running context.Context, consumer *ferrymq.Consumer, concurrency int, handler ferrymq.Handler) {
	if err := consumer.Handle(running, concurrency, handler); err != context.Canceled {
		log.Fatal("a handler loop ended early: ", err)
	}
}

func (r *run) handlers() {
	r.fillWith(r.body)
	handler, running := r.counting(r.checkBody)
	r.timed(func() { handle(running, got(r.client.Consumer(ctx, queue)), r.size, handler) })
}

func (r *run) dispatch() {
	r.fill(func(builder *ferrymq.OutboundMessageBuilder, n int) (ferrymq.OutboundMessage, error) {
		return builder.WithType(r.words[n%r.size]).BuildWithStringPayload(r.words[n%r.size])
	})
	var mux ferrymq.Mux
	for _, name := range r.words {
		ferrymq.On(&mux, name, func(_ context.Context, body string, _ ferrymq.Message) (any, error) {
			require(body == name)
			return nil, nil
		})
	}
	handler, running := r.counting(mux.Serve)
	r.timed(func() { handle(running, got(r.client.Consumer(ctx, queue)), 1, handler) })
}

func (r *run) checkBody(_ context.Context, message ferrymq.InboundMessage) error {
	require(r.hasBody(message))
	return nil
}

func (r *run) links() (producers []*ferrymq.Producer, consumers []*ferrymq.Consumer) {
	for n := range r.size {
		producers = append(producers, got(r.client.Producer(ctx, fmt.Sprint(queue, n))))
		consumers = append(consumers, got(r.client.Consumer(ctx, fmt.Sprint(queue, n))))
	}
	return producers, consumers
}

func (r *run) listeners() {
	producers, consumers := r.links()
	handler, running := r.counting(r.checkBody)
	var loops sync.WaitGroup
	for _, consumer := range consumers {
		loops.Go(func() { handle(running, consumer, 1, handler) })
	}
	message := r.message()
	r.timed(func() {
		for n := range r.count {
			got(producers[n%r.size].Send(ctx, message))
		}
		<-running.Done()
	})
	loops.Wait()
}

func (r *run) queues() {
	message := r.message()
	r.timed(func() {
		producers, consumers := r.links()
		for n, producer := range producers {
			got(producer.Send(ctx, message))
			take(consumers[n], r.hasBody)
		}
		for n, producer := range producers {
			must(producer.Close(ctx))
			must(consumers[n].Close(ctx))
		}
	})
}

func (r *run) connections() {
	message := r.message()
	r.timed(func() {
		clients := make([]*ferrymq.Client, r.count)
		for n := range clients {
			clients[n] = got(ferrymq.Connect(ctx, r.url))
			got(got(clients[n].Producer(ctx, queue)).Send(ctx, message))
		}
		for _, client := range clients {
			must(client.Close(ctx))
		}
	})
	r.drain(r.count, r.hasBody)
}

func (r *run) reopen() {
	client := got(ferrymq.Connect(ctx, r.url))
	got(got(client.Consumer(ctx, queue)).Receive(ctx))
	must(client.Close(ctx))
}
