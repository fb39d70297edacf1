package ferrymq_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"ferrymq.invalid/ferrymq"
)

func numbers(count int) (bodies []string) {
	for n := range count {
		bodies = append(bodies, strconv.Itoa(n))
	}
	return bodies
}

// onSmallBus has queues that fill after a few messages of 1,000 bytes.
func onSmallBus(t *testing.T, options ...ferrymq.Option) fixture {
	config := filepath.Join(t.TempDir(), "bus.toml")
	ok(t, os.WriteFile(config, []byte("[[queue]]\nname = \"*\"\nmax_bytes = 4000\n"), 0o600))
	return on(t, memoryURL(t), append(options, ferrymq.WithBusConfig(config))...)
}

func TestReceiptDescribesWhatArrives(t *testing.T) {
	f := onBroker(t)
	sent := must(ferrymq.NewMessageBuilder().WithTTL(time.Hour).BuildWithStringPayload("a"))
	receipt := must(f.producer.Send(f.ctx, sent))
	equal(t, sent.HasField(ferrymq.FieldID), false)
	ok(t, sent.SetPayload("changed"))

	got := f.expect(f.consumer(), "a")
	equal(t, present(got.GetApplicationMessageID()), receipt.ID)
	equal(t, present(got.GetSenderTimestamp()), receipt.Timestamp)
	equal(t, got.GetExpiration(), receipt.Timestamp.Add(time.Hour))
	equal(t, receipt.Expiration, got.GetExpiration())
	equal(t, got.GetDestinationName(), f.queue)
	equal(t, got.IsReadOnly(), true)
	equal(t, got.GetMessageDiscardNotification().HasBrokerDiscardIndication(), false)
	equal(t, present(got.GetTimeStamp()).(time.Time).IsZero(), false)

	ok(t, sent.SetID("mine"))
	receipt = must(f.producer.Send(f.ctx, sent))
	equal(t, []any{receipt.ID, receipt.Sequence}, []any{"mine", uint64(2)})
}

func TestBodiesAndPropertiesOfEverySizeArrive(t *testing.T) {
	f := onBroker(t)
	consumer := f.consumer()
	// Some fit in what comes with the receive, and some do not.
	for _, size := range []int{0, 1, 450, 900, 950, 1000, 1100, 70_000, 3 << 20} {
		body := strings.Repeat("x", size)
		for _, property := range []string{"", body[:min(size, 2000)]} {
			for _, payload := range []any{body, []byte(body)} {
				builder := ferrymq.NewMessageBuilder().WithProperty("p", property)
				must(f.producer.Send(f.ctx, must(builder.BuildWithPayload(payload))))
				got := must(consumer.Receive(f.ctx))
				equal(t, got.GetPayload(), payload)
				equal(t, got.GetProperties(), ferrymq.Map{"p": property})
				equal(t, must(ferrymq.Property[string](got, "p")), property)
				equal(t, got.HasProperty("q"), false)
				clone := must(got.Clone())
				equal(t, present(got.GetPayloadAsString()), present(clone.GetPayloadAsString()))
				if copied, _ := got.GetPayloadAsBytes(); len(copied) > 0 {
					copied[0]++
				}
				equal(t, present(got.GetPayloadAsBytes()), present(clone.GetPayloadAsBytes()))
				ok(t, got.Ack())
			}
		}
	}
}

func TestPipelinedSendsArriveInOrderInBatches(t *testing.T) {
	f := onBroker(t, ferrymq.WithSendWindow(10))
	f.send(numbers(2500)...)
	consumer := f.consumer()
	var got []string
	for len(got) < 2500 {
		batch := must(consumer.ReceiveBatch(f.ctx, 64))
		equal(t, len(batch) <= 64, true)
		for _, message := range batch {
			got = append(got, bodyOf(message))
			ok(t, message.Ack())
		}
	}
	equal(t, got, numbers(2500))
	fails(t, failure(consumer.ReceiveIfAny(f.ctx)), ferrymq.ErrEmpty, "")
	ok(t, consumer.Close(f.ctx))
	f.holds(f.queue)
}

func TestSettling(t *testing.T) {
	f := on(t, memoryURL(t))
	f.send("a", "b", "c")
	consumer := f.consumer()
	a, b, c := f.expect(consumer, "a"), f.expect(consumer, "b"), f.expect(consumer, "c")
	ok(t, errors.Join(a.Ack(), a.Ack(), b.Nack(), c.Reject("no such item")))
	again := f.expect(consumer, "b")
	equal(t, []any{again.IsRedelivered(), again.GetRedeliveryCount()}, []any{true, int64(1)})
	ok(t, consumer.Recover())
	again = f.expect(consumer, "b")
	ok(t, consumer.Close(f.ctx))
	fails(t, again.Ack(), ferrymq.ErrDisposed, "redelivered")
	equal(t, bodyOf(again), "b")
	f.holds(f.queue, "b")

	dead := f.expect(must(f.client.Consumer(f.ctx, "DLQ")), "c")
	equal(t, present(dead.GetDeadLetterReason()), "no such item")
}

func TestAcknowledgementModes(t *testing.T) {
	for mode, left := range map[ferrymq.Acknowledge][]string{
		ferrymq.AcknowledgeExplicit:     {"a", "c", "d"},
		ferrymq.AcknowledgeClient:       {"c", "d"},
		ferrymq.AcknowledgeAuto:         {"d"},
		ferrymq.AcknowledgeDuplicatesOk: {"d"},
	} {
		t.Run(string(mode), func(t *testing.T) {
			f := onBroker(t)
			f.send("a", "b", "c", "d")
			consumer := f.consumer(ferrymq.WithAcknowledge(mode))
			f.expect(consumer, "a")
			ok(t, f.expect(consumer, "b").Ack())
			f.expect(consumer, "c")
			ok(t, consumer.Close(f.ctx))
			f.holds(f.queue, left...)
		})
	}
}

func TestSelectorsFilterConsumers(t *testing.T) {
	f := onBroker(t)
	builder := ferrymq.NewMessageBuilder()
	for n, body := range numbers(4) {
		must(f.producer.Send(f.ctx, must(builder.WithProperty("n", n).BuildWithStringPayload(body))))
	}
	consumer := f.consumer(ferrymq.WithSelector("n IN ('x', 'y') OR n > 2"))
	f.expect(consumer, "3")
}

func TestMessagesEndsWithTheConsumerOrTheContext(t *testing.T) {
	f := onBroker(t)
	f.send("a", "b")
	consumer := f.consumer()
	var got []string
	for message, err := range consumer.Messages(f.ctx) {
		ok(t, err)
		if got = append(got, bodyOf(message)); len(got) == 2 {
			go consumer.Dispose()
		}
	}
	equal(t, got, []string{"a", "b"})

	idle := f.consumer(ferrymq.WithSelector("missing = 1"))
	for consumer, kind := range map[*ferrymq.Consumer]error{consumer: ferrymq.ErrDisposed, idle: context.DeadlineExceeded} {
		var ends []error
		for _, err := range consumer.Messages(f.within(50 * time.Millisecond)) {
			ends = append(ends, err)
		}
		equal(t, len(ends), 1)
		fails(t, ends[0], kind, "")
	}
}

func TestTemporaryQueueOutlivesItsGoValue(t *testing.T) {
	f := onBroker(t)
	name := must(f.client.TemporaryQueue(f.ctx)).Destination()
	collect()
	replies := must(f.client.Consumer(f.ctx, name))
	must(f.producer.Send(f.ctx, must(ferrymq.NewMessageBuilder().WithReplyTo(name).Build())))
	replyTo, _ := must(f.consumer().Receive(f.ctx)).GetReplyTo()
	must(must(f.client.Producer(f.ctx, replyTo)).Send(f.ctx, text("reply")))
	ok(t, f.expect(replies, "reply").Ack())
}

func TestStoppedClientHoldsMessagesBack(t *testing.T) {
	f := onBroker(t)
	f.send("a")
	consumer := f.consumer()
	ok(t, f.client.SetStopped(true))
	fails(t, failure(consumer.Receive(f.within(30*time.Millisecond))), context.DeadlineExceeded, "")
	ok(t, f.client.SetStopped(false))
	f.expect(consumer, "a")
}

func TestOutcomesCarryTheCorrelationKey(t *testing.T) {
	f := onSmallBus(t, ferrymq.WithWhenFull(ferrymq.WhenFullFail))
	producer := must(f.client.Producer(f.ctx, f.queue, ferrymq.WithReportOutcomes(true)))
	keys := map[uint64]any{}
	for n := range 10 {
		key := fmt.Sprint("key ", n)
		message := must(ferrymq.NewMessageBuilder().WithCorrelationKey(key).BuildWithPayload(make([]byte, 1000)))
		keys[must(producer.SendNoWait(f.ctx, message)).Sequence] = key
	}
	refused := 0
	for range 10 {
		outcome := must(producer.NextOutcome(f.ctx))
		equal(t, outcome.CorrelationKey, keys[outcome.Sequence])
		if outcome.Err != nil {
			fails(t, outcome.Err, ferrymq.ErrFull, "")
			refused++
		}
	}
	equal(t, 0 < refused && refused < 10, true)

	must(f.producer.SendNoWait(f.ctx, text(strings.Repeat("x", 1000))))
	fails(t, f.producer.Flush(f.ctx), ferrymq.ErrFull, "")
}

func TestCancelledSendIsNotStoredUnlessInDoubt(t *testing.T) {
	f := onSmallBus(t)
	var stored []string
	for n := 0; ; n++ {
		body := fmt.Sprintf("%1000d", n)
		_, err := f.producer.Send(f.within(200*time.Millisecond), text(body))
		if err != nil {
			fails(t, err, context.DeadlineExceeded, "")
			if !errors.Is(err, ferrymq.ErrInDoubt) {
				break
			}
		}
		stored = append(stored, body)
	}
	consumer := f.consumer()
	for _, body := range stored {
		ok(t, f.expect(consumer, body).Ack())
	}
	must(f.producer.Send(f.ctx, text("last")))
	f.expect(consumer, "last")
}

func TestCancelledReceivesLoseNothing(t *testing.T) {
	f := onBroker(t)
	consumer := f.consumer()
	var sender sync.WaitGroup
	defer sender.Wait()
	sender.Go(func() {
		for n, body := range numbers(300) {
			time.Sleep(time.Duration(n%7) * time.Millisecond)
			must(f.producer.SendNoWait(f.ctx, text(body)))
		}
	})
	var got []string
	cancelled := 0
	for len(got) < 300 && f.ctx.Err() == nil {
		message, err := consumer.Receive(f.within(3 * time.Millisecond))
		if err != nil {
			fails(t, err, context.DeadlineExceeded, "")
			cancelled++
			continue
		}
		got = append(got, bodyOf(message))
	}
	equal(t, got, numbers(300))
	equal(t, cancelled > 0, true)
}

func TestIDsKeepTheirTypeInAReply(t *testing.T) {
	f := onBroker(t)
	consumer, uuid := f.consumer(), ferrymq.UUID{1, 2, 15: 16}
	for _, id := range []any{uint64(7), ^uint64(0), uuid, uuid[:], uuid.String()} {
		must(f.producer.Send(f.ctx, must(ferrymq.NewMessageBuilder().WithID(id).Build())))
		received, _ := must(consumer.Receive(f.ctx)).GetID()
		must(f.producer.Send(f.ctx, must(ferrymq.NewMessageBuilder().WithCorrelationID(received).Build())))
		equal(t, present(must(consumer.Receive(f.ctx)).GetCorrelationIDValue()), id)
	}
}

func TestPropertiesKeepTheirTypeWhenForwarded(t *testing.T) {
	f := onBroker(t)
	consumer := f.consumer()
	want := everyValue()
	builder := ferrymq.NewMessageBuilder().WithProperties(want).
		WithProperties(ferrymq.Map{"one": 1, "minus one": -1, "large": 1 << 40})
	want["one"], want["minus one"], want["large"] = int32(1), int32(-1), int64(1<<40)
	var message ferrymq.Message = must(builder.BuildWithMapPayload(want))
	for range 2 {
		must(f.producer.Send(f.ctx, message))
		message = must(consumer.Receive(f.ctx))
		equal(t, message.GetProperties(), want)
		equal(t, present(message.GetPayloadAsMap()), want)
		for name, value := range want {
			equal(t, present(message.GetProperty(name)), value)
		}
	}
}

func TestTextThatIsNotUTF8IsRefusedEverywhere(t *testing.T) {
	f := onBroker(t)
	f.send("kept")
	received := must(f.consumer().Receive(f.ctx))
	for _, bad := range []string{"a\xff", "\xed\xa0\x80"} {
		for _, err := range []error{
			failure(ferrymq.NewMessageBuilder().BuildWithStringPayload(bad)),
			failure(ferrymq.NewMessageBuilder().BuildWithMapPayload(ferrymq.Map{bad: 1})),
			failure(ferrymq.NewMessageBuilder().WithProperty(bad, 1).Build()),
			failure(ferrymq.NewMessageBuilder().WithType(bad).Build()),
			failure(ferrymq.NewSelector("a = '" + bad + "'")),
			failure(ferrymq.Connect(f.ctx, "mem://"+bad)),
			failure(f.client.Consumer(f.ctx, "topic://t", ferrymq.WithSubscription(bad))),
			received.Reject(bad),
		} {
			fails(t, err, ferrymq.ErrInvalidArgument, "UTF-8")
		}
	}
	ok(t, received.Ack())
}

func TestBadInputNamesItsCause(t *testing.T) {
	f := onBroker(t)
	consumer := f.consumer()
	for words, err := range map[string]error{
		"scheme":        failure(ferrymq.Connect(f.ctx, "ftp://localhost")),
		"the URL holds": failure(ferrymq.Connect(f.ctx, "mem://a\x00b")),
		"destination":   failure(f.client.Producer(f.ctx, "a\x00b")),
		"UTF-8":         failure(f.client.Producer(f.ctx, "\xff")),
		"prefetch":      failure(f.client.Consumer(f.ctx, "q", ferrymq.WithOption("prefech", "1"))),
		"send_timeout":  failure(f.client.Producer(f.ctx, "q", ferrymq.WithSendTimeout(-time.Second))),
		"selector":      failure(f.client.Producer(f.ctx, "q", ferrymq.WithSelector("a = 1"))),
		"expected":      failure(f.client.Consumer(f.ctx, "q", ferrymq.WithSelector("a ="))),
		"option is nil": failure(f.client.Consumer(f.ctx, "q", nil)),
		"message is":    failure(f.producer.Send(f.ctx, nil)),
		"batch":         failure(consumer.ReceiveBatch(f.ctx, 0)),
		"concurrency":   consumer.Handle(f.ctx, 0, nil),
	} {
		fails(t, err, ferrymq.ErrInvalidArgument, words)
	}
	f.send("still works")
	f.expect(consumer, "still works")
}
