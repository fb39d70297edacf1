package ferrymq_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"ferrymq.invalid/ferrymq"
)

// server is a ferrymq serve, which `make test-go` puts on the path.
type server struct {
	url, address string
	arguments    []string
	process      *exec.Cmd
}

func serve(t *testing.T, arguments ...string) *server {
	return serveAt(t, "127.0.0.1:0", arguments...)
}

func serveAt(t *testing.T, url string, arguments ...string) *server {
	s := &server{url: url, arguments: arguments}
	s.start()
	t.Cleanup(s.stop)
	return s
}

func (s *server) start() {
	s.process = exec.Command("ferrymq", append([]string{"serve", "--memory", "--listen", s.url}, s.arguments...)...)
	output := must(s.process.StdoutPipe())
	must(0, s.process.Start())
	s.url = strings.TrimSpace(strings.TrimPrefix(must(bufio.NewReader(output).ReadString('\n')), "listening on "))
	_, s.address, _ = strings.Cut(s.url, "://")
}

func (s *server) stop() {
	_ = s.process.Process.Kill()
	_ = s.process.Wait()
}

// proxy passes one connection on. While it is locked it holds back the server's answers.
type proxy struct {
	sync.Mutex
	url    string
	client net.Conn
	server net.Conn
	// It is called when an answer is held back.
	onHolding atomic.Pointer[context.CancelFunc]
}

// untilHolding gives a context that ends once the server has answered in vain.
func (p *proxy) untilHolding(parent context.Context) context.Context {
	ctx, cancel := context.WithCancel(parent)
	p.onHolding.Store(&cancel)
	return ctx
}

func (p *proxy) Write(data []byte) (int, error) {
	if !p.TryLock() {
		if cancel := p.onHolding.Swap(nil); cancel != nil {
			(*cancel)()
		}
		p.Lock()
	}
	defer p.Unlock()
	return p.client.Write(data)
}

func throughProxy(t *testing.T, options ...ferrymq.Option) (fixture, *proxy) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	server := must(net.Dial("tcp", serve(t).address))
	p := &proxy{url: "amqp://" + listener.Addr().String(), server: server}
	go func() {
		defer listener.Close()
		p.client = must(listener.Accept())
		defer p.client.Close()
		go io.Copy(server, p.client)
		_, _ = io.Copy(p, server)
	}()
	return on(t, p.url, append(options, ferrymq.WithReconnect(false))...), p
}

func TestCancelledOpeningLeavesNothingBehind(t *testing.T) {
	f, proxy := throughProxy(t)
	collect()
	handles := ferrymq.LiveHandles()
	proxy.Lock()
	_, err := f.client.Consumer(f.within(100*time.Millisecond), f.queue, ferrymq.WithExclusive(true))
	proxy.Unlock()
	equal(t, err, context.DeadlineExceeded)
	eventually(t, "the handle is freed", func() bool { return ferrymq.LiveHandles() <= handles })
	f.send("a")
	f.expect(f.consumer(), "a")
}

func TestCancelledWaitsForTheBrokerAreInDoubt(t *testing.T) {
	f, proxy := throughProxy(t)
	f.send("a")
	ctx := proxy.untilHolding(f.ctx)
	proxy.Lock()
	_, err := f.producer.Send(ctx, text("b"))
	flushErr := f.producer.Flush(f.within(10 * time.Millisecond))
	proxy.Unlock()
	fails(t, err, ferrymq.ErrInDoubt, "send")
	fails(t, err, context.Canceled, "")
	equal(t, flushErr, context.DeadlineExceeded)

	ctx = proxy.untilHolding(f.ctx)
	err = f.client.Transaction(ctx, func(tx *ferrymq.Transaction) error {
		_, err := tx.Send(ctx, f.producer, text("c"))
		// This leaves no earlier answer to hold back.
		must(f.client.TemporaryQueue(ctx))
		proxy.Lock()
		return err
	})
	proxy.Unlock()
	fails(t, err, ferrymq.ErrInDoubt, "commit")
	fails(t, err, context.Canceled, "")
}

func TestCancellingEndsTheWaitForAReplyToBeConfirmed(t *testing.T) {
	f, proxy := throughProxy(t, ferrymq.WithSendTimeout(time.Hour), ferrymq.WithRequestTimeout(time.Hour))
	captureLog(t)
	mux := new(ferrymq.Mux)
	ok(t, naming[string](mux, "handleText"))
	consumer, request := f.consumer(), must(ferrymq.NewMessageBuilder().WithReplyTo("inbox").BuildWithStringPayload("a"))
	// The first is held up as its producer opens, and the last as it is sent.
	for _, isHeldUp := range []bool{true, false, true} {
		must(f.producer.Send(f.ctx, request))
		received := must(consumer.Receive(f.ctx))
		if !isHeldUp {
			ok(t, mux.Serve(f.ctx, received))
			continue
		}
		proxy.Lock()
		err := mux.Serve(f.within(10*time.Millisecond), received)
		proxy.Unlock()
		equal(t, err, context.DeadlineExceeded)
		ok(t, received.Reject("it is still unsettled"))
	}
}

func TestCloseReportsWhatItCouldNotFlush(t *testing.T) {
	f, proxy := throughProxy(t)
	proxy.Lock()
	defer proxy.Unlock()
	must(f.producer.SendNoWait(f.ctx, text("a")))
	equal(t, f.client.Close(f.within(50*time.Millisecond)) != nil, true)
	equal(t, []bool{f.client.IsDisposed(), f.producer.IsDisposed()}, []bool{true, true})
}

func TestLostConnectionWakesThoseWhoWait(t *testing.T) {
	f, proxy := throughProxy(t)
	consumer := f.consumer()
	ok(t, f.client.Err())
	time.AfterFunc(50*time.Millisecond, func() { proxy.server.Close() })
	err := consumer.Handle(f.ctx, 3, func(context.Context, ferrymq.InboundMessage) error { return nil })
	fails(t, err, ferrymq.ErrConnection, "")
	fails(t, f.client.Wait(f.ctx), ferrymq.ErrConnection, "")
}

func TestConnectingFailsWithItsCauseAndNoSecret(t *testing.T) {
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	url := "amqp://user:hunter2@" + silent.Addr().String()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	equal(t, failure(ferrymq.Connect(ctx, url)), context.DeadlineExceeded)
	ok(t, silent.Close())
	password := ferrymq.WithPassword("hunter2")
	_, err := ferrymq.Connect(t.Context(), url, password)
	fails(t, err, ferrymq.ErrConnection, "refused")
	equal(t, strings.Contains(fmt.Sprintf("%+v %#v", err, []ferrymq.Option{password}), "hunter2"), false)
}

func TestSilentPeerFailsAWaitingReceive(t *testing.T) {
	f, proxy := throughProxy(t, ferrymq.WithIdleTimeout(2*time.Second))
	consumer := f.consumer()
	proxy.Lock()
	defer proxy.Unlock()
	fails(t, failure(consumer.Receive(f.ctx)), ferrymq.ErrConnection, "idle")
	equal(t, must(f.client.NextChange(f.ctx)).Kind, ferrymq.ChangeFailed)
}

func TestClosesThatWaitCostNoThreads(t *testing.T) {
	if !isAlone(t) {
		return
	}
	runtime.GOMAXPROCS(min(4, runtime.GOMAXPROCS(0)))
	f, proxy := throughProxy(t, ferrymq.WithCloseTimeout(patience))
	var producers []*ferrymq.Producer
	for range 200 {
		producers = append(producers, must(f.client.Producer(f.ctx, f.queue)))
	}
	proxy.Lock()
	var closed sync.WaitGroup
	for _, producer := range producers {
		must(producer.SendNoWait(f.ctx, text("a")))
		closed.Go(producer.Dispose)
		closed.Go(func() { must(0, producer.Close(f.ctx)) })
	}
	// None waits its turn behind another.
	eventually(t, "all are closing", func() bool {
		return !slices.ContainsFunc(producers, func(p *ferrymq.Producer) bool { return !p.IsDisposed() })
	})
	cancelled, cancel := context.WithCancel(f.ctx)
	time.AfterFunc(50*time.Millisecond, cancel)
	equal(t, f.client.Close(cancelled), context.Canceled)
	proxy.Unlock()
	closed.Wait()
	f.client.Dispose()
	equal(t, processStatus("Threads") < 20, true)
	on(t, "amqp://"+proxy.server.RemoteAddr().String()).holds(f.queue, slices.Repeat([]string{"a"}, 200)...)
}
