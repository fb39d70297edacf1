package ferrymq_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"ferrymq.invalid/ferrymq"
)

func file(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	ok(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// onEachBus runs a test in memory and through a server. Topics below kept/ are cached and retained.
func onEachBus(t *testing.T, test func(fixture)) {
	config := file(t, "bus.toml", "[[topic]]\nname = 'kept/>'\ncache_messages = 2\nretain_age = '1h'\n")
	auto := ferrymq.WithAcknowledge(ferrymq.AcknowledgeAuto)
	t.Run("mem", func(t *testing.T) { test(on(t, memoryURL(t), ferrymq.WithBusConfig(config), auto)) })
	t.Run("serve", func(t *testing.T) { test(on(t, serve(t, "--config", config).url, auto)) })
}

func (f fixture) subscribe(topic string, options ...ferrymq.Option) *ferrymq.Consumer {
	return must(f.client.Consumer(f.ctx, topic, options...))
}

func (f fixture) publish(topic string, bodies ...string) {
	f.producer = must(f.client.Producer(f.ctx, topic))
	defer f.producer.Dispose()
	f.send(bodies...)
}

func TestSubscriptionKeepsMessagesUntilItIsDeleted(t *testing.T) {
	onEachBus(t, func(f fixture) {
		audit := func() *ferrymq.Consumer { return f.subscribe("topic://prices/>", ferrymq.WithSubscription("audit")) }
		audit().Dispose()
		f.publish("topic://other", "other")
		f.publish("topic://prices/eu", "kept", "deleted")
		resumed := audit()
		f.expect(resumed, "kept")
		resumed.Dispose()
		ok(f.T, f.client.Unsubscribe(f.ctx, "audit"))
		fails(f.T, f.client.Unsubscribe(f.ctx, "audit"), ferrymq.ErrNotFound, "audit")
		fresh := audit()
		f.publish("topic://prices/eu", "new")
		f.expect(fresh, "new")
	})
}

func TestSharedSubscriptionGivesEachMessageOnce(t *testing.T) {
	onEachBus(t, func(f fixture) {
		options := []ferrymq.Option{
			ferrymq.WithSubscription("work"), ferrymq.WithShared(true), ferrymq.WithDurable(false), ferrymq.WithPrefetch(0),
		}
		first, second := f.subscribe("topic://jobs", options...), f.subscribe("topic://jobs", options...)
		f.publish("topic://jobs", "a", "b")
		f.expect(first, "a")
		f.expect(second, "b")
	})
}

func TestCacheAndReplayStartInThePast(t *testing.T) {
	onEachBus(t, func(f fixture) {
		const topic = "topic://kept/a"
		f.publish(topic, "a")
		time.Sleep(20 * time.Millisecond)
		between := time.Now()
		f.publish(topic, "b")
		equal(f.T, f.expect(f.subscribe(topic, ferrymq.WithCacheLast(1)), "b").IsCached(), true)
		id, _ := f.expect(f.subscribe(topic, ferrymq.WithReplay("beginning")), "a").GetSystemID()
		f.expect(f.subscribe(topic, ferrymq.WithReplay(id.String())), "b")
		f.expect(f.subscribe(topic, ferrymq.WithReplayFrom(between)), "b")
	})
}

func TestTemporaryTopicReachesEachSubscriber(t *testing.T) {
	onEachBus(t, func(f fixture) {
		topic := must(f.client.TemporaryTopic(f.ctx)).Destination()
		first, second := f.subscribe(topic), f.subscribe(topic)
		f.publish(topic, "hello")
		f.expect(first, "hello")
		f.expect(second, "hello")
	})
}

func TestManyRequestsAreInFlightAtOnce(t *testing.T) {
	onEachBus(t, func(f fixture) {
		var calls sync.WaitGroup
		got, want := make([]string, 50), make([]string, 50)
		for i := range got {
			want[i] = fmt.Sprint("ITEM ", i)
			calls.Go(func() { got[i] = bodyOf(must(f.producer.Request(f.ctx, text(fmt.Sprint("item ", i))))) })
		}
		consumer, all := f.consumer(), make(chan struct{})
		for range got {
			request := must(consumer.Receive(f.ctx))
			calls.Go(func() {
				<-all
				must(0, f.client.Reply(f.ctx, request, strings.ToUpper(bodyOf(request))))
			})
		}
		close(all)
		calls.Wait()
		equal(f.T, got, want)
	})
}

func TestReplyGoesWhereItWasAskedTo(t *testing.T) {
	onEachBus(t, func(f fixture) {
		replies := make(chan ferrymq.InboundMessage)
		message := must(ferrymq.NewMessageBuilder().WithReplyToSuffix("quotes").WithReplyPriority(8).Build())
		go func() { replies <- must(f.producer.Request(f.ctx, message)) }()
		request := must(f.consumer().Receive(f.ctx))
		equal(f.T, present(request.GetReplyTo()), "topic://"+f.client.ReplyPrefix()+"/quotes")
		must(must(f.client.AnonymousProducer(f.ctx)).Send(f.ctx, must(request.Reply("!"))))
		reply := <-replies
		equal(f.T, []any{bodyOf(reply), reply.IsReply(), present(reply.GetPriority())}, []any{"!", true, 8})
		ok(f.T, reply.Ack())
		fails(f.T, f.client.Reply(f.ctx, text("?"), "!"), ferrymq.ErrInvalidArgument, "no reply_to")
	})
}

func TestCancelledRequestIsForgotten(t *testing.T) {
	onEachBus(t, func(f fixture) {
		message := text("?")
		ok(f.T, message.SetField(ferrymq.FieldCorrelationID, "same"))
		for range 2 {
			equal(f.T, failure(f.producer.Request(f.within(50*time.Millisecond), message)), context.DeadlineExceeded)
		}
	})
}
