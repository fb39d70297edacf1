package ferrymq_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"ferrymq.invalid/ferrymq"
)

func TestClosingRacesOtherCalls(t *testing.T) {
	ferrymq.SetLogger(slog.New(slog.DiscardHandler))
	defer ferrymq.SetLogger(nil)
	random, url := rand.New(rand.NewPCG(1, 2)), memoryURL(t)
	for round := range 1000 {
		ctx, queue := context.Background(), fmt.Sprint("q", round)
		client := must(ferrymq.Connect(ctx, url))
		producer, consumer, shared := must(client.Producer(ctx, queue)), must(client.Consumer(ctx, queue)), text("a")
		receive := func() error {
			message, err := consumer.Receive(ctx)
			if err == nil {
				go message.Dispose()
				_ = message.String()
				return nil
			}
			return err
		}
		var group sync.WaitGroup
		for _, call := range []func() error{
			func() error { return failure(producer.Send(ctx, shared)) },
			func() error { return failure(producer.SendNoWait(ctx, shared)) },
			receive,
			receive,
		} {
			group.Go(func() {
				// A send that the closing overtook reports that, and the next one that it is closed.
				for !errors.Is(call(), ferrymq.ErrDisposed) {
					runtime.Gosched()
				}
			})
		}
		time.Sleep(time.Duration(random.IntN(2000)) * time.Microsecond)
		all := []ferrymq.Disposable{client, producer, consumer, shared}
		for range 2 {
			for _, i := range random.Perm(len(all)) {
				group.Go(all[i].Dispose)
			}
		}
		_ = client.Close(ctx)
		group.Wait()
		for _, disposable := range all {
			equal(t, disposable.IsDisposed(), true)
		}
		fails(t, producer.Flush(ctx), ferrymq.ErrDisposed, "")
	}
}

// callEveryMethod calls each with zero values, except Dispose.
func callEveryMethod(target any) (err error) {
	value := reflect.ValueOf(target)
	for i := range value.NumMethod() {
		method := value.Method(i)
		var arguments []reflect.Value
		for j := range method.Type().NumIn() {
			arguments = append(arguments, reflect.Zero(method.Type().In(j)))
		}
		if value.Type().Method(i).Name == "Dispose" {
			continue
		}
		for _, result := range method.Call(arguments) {
			if cause, isError := result.Interface().(error); isError {
				err = errors.Join(err, cause)
			}
		}
	}
	return err
}

func TestDisposeRacesEveryOtherCall(t *testing.T) {
	captureLog(t)
	random, ctx, mux := rand.New(rand.NewPCG(3, 4)), context.Background(), new(ferrymq.Mux)
	ok(t, naming[string](mux, "handleText"))
	for round := range 50 {
		queue, bus := fmt.Sprint("q", round), must(ferrymq.NewBus())
		client := must(ferrymq.Connect(ctx, bus.URL(), ferrymq.WithRetryDelay(0)))
		producer := must(client.Producer(ctx, queue, ferrymq.WithReportOutcomes(true)))
		consumer, inbox := must(client.Consumer(ctx, queue)), must(client.TemporaryQueue(ctx))
		own := must(ferrymq.NewMessageBuilder().WithReplyTo(inbox.Destination()).BuildWithStringPayload("a"))
		must(producer.Send(ctx, own))
		received, selector := must(consumer.Receive(ctx)), must(ferrymq.NewSelector("n > 1"))
		mediation, graph := must(client.Mediation(ctx, queue, "out")), must(ferrymq.NewGraph("JSON:"))
		spare := text("{}")
		all := []ferrymq.Disposable{client, producer, consumer, inbox, own, received, selector, mediation, graph, spare, bus}
		var group sync.WaitGroup
		for _, call := range []func() error{
			func() error { return failure(client.Producer(ctx, queue)) },
			func() error { return failure(client.AnonymousProducer(ctx)) },
			func() error { return failure(client.Consumer(ctx, "topic://t", ferrymq.WithSubscription(queue))) },
			func() error { return client.Unsubscribe(ctx, queue) },
			func() error { return failure(client.TemporaryTopic(ctx)) },
			func() error { return client.Reply(ctx, received, client.Name()+inbox.Destination()) },
			func() error { return errors.Join(client.SetStopped(false), client.Wait(ctx)) },
			func() error { return failure(client.NextChange(ctx)) },
			func() error { return errors.Join(failure(producer.SendNoWait(ctx, own)), producer.Flush(ctx)) },
			func() error { return failure(producer.NextOutcome(ctx)) },
			func() error { return failure(producer.Request(ctx, own)) },
			func() error { return failure(consumer.ReceiveBatch(ctx, 3)) },
			func() error { return errors.Join(failure(consumer.ReceiveIfAny(ctx)), consumer.Recover()) },
			func() error {
				return consumer.Handle(ctx, 2, func(_ context.Context, m ferrymq.InboundMessage) error { return m.Nack() })
			},
			func() error {
				return client.Transaction(ctx, func(tx *ferrymq.Transaction) error {
					return errors.Join(failure(tx.Receive(ctx, consumer)), failure(tx.Send(ctx, producer, own)))
				})
			},
			func() error { return errors.Join(received.Ack(), received.Nack(), received.Reject("why")) },
			func() error { return errors.Join(failure(received.Clone()), failure(received.Encode())) },
			func() error {
				return errors.Join(own.SetProperty("n", received.Dump()), own.AppendPayload([]byte("b")))
			},
			func() error { return failure(selector.Matches(own)) },
			func() error { return errors.Join(failure(mux.Dispatch(ctx, own)), mux.Serve(ctx, received)) },
			func() error { return consumer.Handle(ctx, 1, mux.Serve) },
			func() error { return mediation.Run(ctx, signing("m")) },
			func() error { return failure(client.Bridge(ctx, "idle", client, fmt.Sprint(mediation.Totals()))) },
			func() error {
				return errors.Join(failure(client.Counters()), failure(producer.Counters()), failure(consumer.Counters()))
			},
			func() error {
				for _, err := range client.Browse(ctx, queue) {
					return err
				}
				return client.Err()
			},
			func() error {
				return errors.Join(failure(bus.Listen()), failure(bus.CutConnections()), bus.SetRefusing(bus.URL() == ""))
			},
			func() error {
				return errors.Join(spare.SetGraph(graph, ""), callEveryMethod(graph), callEveryMethod(received), callEveryMethod(spare))
			},
		} {
			group.Go(func() {
				for slices.ContainsFunc(all, func(each ferrymq.Disposable) bool { return !each.IsDisposed() }) {
					if err := call(); errors.Is(err, ferrymq.ErrInternal) {
						t.Error(err)
					}
					time.Sleep(100 * time.Microsecond)
				}
			})
		}
		time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
		for _, i := range random.Perm(2 * len(all)) {
			group.Go(all[i%len(all)].Dispose)
		}
		group.Wait()
	}
}

func TestChildrenKeepTheirParentsAlive(t *testing.T) {
	f := on(t, memoryURL(t))
	url := memoryURL(t)
	collect()
	handles := ferrymq.LiveHandles()
	producer := must(must(ferrymq.Connect(f.ctx, url)).Producer(f.ctx, "q"))
	collect()
	must(producer.Send(f.ctx, text("a")))
	message := must(must(must(ferrymq.Connect(f.ctx, url)).Consumer(f.ctx, "q")).Receive(f.ctx))
	collect()
	ok(t, message.Ack())
	eventually(t, "all but the message is collected", func() bool {
		runtime.GC()
		return ferrymq.LiveHandles() <= handles+1
	})
	equal(t, bodyOf(message), "a")
	on(t, url).holds("q")
}

func TestWarningsReachSlog(t *testing.T) {
	f, log := onBroker(t), captureLog(t)
	f.send("a")
	f.expect(f.consumer(), "a")
	eventually(t, "the dropped message is logged", func() bool {
		runtime.GC()
		return log.has(`level=WARN msg="ferrymq: a message from \"` + f.queue)
	})
}

const childVariable = "FERRYMQ_TEST_CHILD"

// thisTest runs the test in a process of its own, with a value in childVariable.
func thisTest(t *testing.T, value string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	t.Cleanup(cancel)
	child := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childVariable+"="+value, "GORACE=atexit_sleep_ms=0")
	return child
}

// isAlone is true in a process that runs only this test. Otherwise it runs one, and checks it.
func isAlone(t *testing.T) bool {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	if os.Getenv(childVariable) != "" {
		return true
	}
	output, err := thisTest(t, "alone").CombinedOutput()
	t.Logf("%s", output)
	ok(t, err)
	return false
}

func processStatus(name string) (number int) {
	_, rest, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), name+":")
	must(fmt.Sscan(rest, &number))
	return number
}

func TestProgramEndsWithEverythingOpen(t *testing.T) {
	if url, end, isChild := strings.Cut(os.Getenv(childVariable), " "); isChild {
		ctx := context.Background()
		client := must(ferrymq.Connect(ctx, url))
		go must(client.Consumer(ctx, "idle")).Handle(ctx, 2, func(context.Context, ferrymq.InboundMessage) error { return nil })
		must(must(client.Producer(ctx, "q")).Send(ctx, text(end)))
		if end == "panic" {
			panic("broken")
		}
		return
	}
	url := serve(t).url
	equal(t, string(must(thisTest(t, url+" return").CombinedOutput())), "PASS\n")
	child := thisTest(t, url+" panic")
	output, _ := child.CombinedOutput()
	equal(t, []any{child.ProcessState.ExitCode(), strings.Contains(string(output), "ferrymq:")}, []any{2, false})
	on(t, url).holds("q", "return", "panic")
}

func TestWaitingConsumersCostNoThreads(t *testing.T) {
	if !isAlone(t) {
		return
	}
	// Go itself starts a thread for each processor.
	runtime.GOMAXPROCS(min(4, runtime.GOMAXPROCS(0)))
	f := on(t, memoryURL(t))
	var opened, received sync.WaitGroup
	for _, name := range numbers(1000) {
		opened.Add(1)
		received.Go(func() {
			consumer := must(f.client.Consumer(f.ctx, name))
			defer consumer.Dispose()
			opened.Done()
			must(0, must(consumer.Receive(f.ctx)).Ack())
		})
	}
	opened.Wait()
	for _, name := range numbers(1000) {
		producer := must(f.client.Producer(f.ctx, name))
		must(producer.Send(f.ctx, text("a")))
		producer.Dispose()
	}
	received.Wait()
	// Go never ends a thread, so this is the most that there have been.
	threads := processStatus("Threads")
	fmt.Println(threads, "threads")
	equal(t, threads < 20, true)
}
