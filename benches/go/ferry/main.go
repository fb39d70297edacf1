// Command ferry sends or receives with ferrymq: see ../../README.md.
package main

import (
	"context"
	"errors"

	"ferrymq.invalid/ferrymq"
	"ferrymq/benches/workload"
)

type bench struct {
	*workload.Workload
	client  *ferrymq.Client
	builder *ferrymq.OutboundMessageBuilder
	lastID  string
	room    []byte
}

var ctx = context.Background()

func main() {
	w := workload.Parse()
	client, err := ferrymq.Connect(ctx, w.URL, ferrymq.WithSendWindow(w.Window), ferrymq.WithPrefetch(w.Window))
	workload.Must(err)
	b := &bench{Workload: w, client: client, builder: ferrymq.NewMessageBuilder(), room: make([]byte, len(w.Body))}
	if w.Direction == "echo" {
		b.echo()
	} else {
		w.Run(b.send, b.receive)
	}
	workload.Must(client.Close(ctx))
}

func (b *bench) send(queue string, count int) error {
	producer, err := b.client.Producer(ctx, queue)
	workload.Must(err)
	for sequence := range count {
		workload.Must(b.sendOne(producer, sequence))
	}
	return errors.Join(producer.Flush(ctx), producer.Close(ctx))
}

func (b *bench) receive(queue string, count int) error {
	consumer, err := b.client.Consumer(ctx, queue)
	workload.Must(err)
	for sequence := range count {
		workload.Must(b.receiveOne(consumer, sequence))
	}
	return consumer.Close(ctx)
}

func (b *bench) echo() {
	producer, err := b.client.Producer(ctx, b.Queue)
	workload.Must(err)
	consumer, err := b.client.Consumer(ctx, b.Queue)
	workload.Must(err)
	b.Echo(func(sequence int) error {
		workload.Must(b.sendOne(producer, sequence))
		return b.receiveOne(consumer, sequence)
	})
}

func (b *bench) sendOne(producer *ferrymq.Producer, sequence int) error {
	message, err := b.builder.Reset().
		WithProperty("region", workload.Region).
		WithProperty("sequence", int32(sequence)).
		WithProperty("urgent", workload.IsUrgent(sequence)).
		BuildWithByteArrayPayload(b.Body)
	if err != nil {
		return err
	}
	defer message.Dispose()
	_, err = producer.SendNoWait(ctx, message)
	return err
}

func (b *bench) receiveOne(consumer *ferrymq.Consumer, sequence int) error {
	message, err := consumer.Receive(ctx)
	if err != nil {
		return err
	}
	defer message.Dispose()
	var got workload.Received
	var regionErr, sequenceErr, urgentErr error
	id, hasID := message.GetApplicationMessageID()
	got.IDIsNew, b.lastID = hasID && id != b.lastID, id
	got.Body = b.payload(message)
	got.Region, regionErr = ferrymq.Property[string](message, "region")
	got.Sequence, sequenceErr = ferrymq.Property[int](message, "sequence")
	got.Urgent, urgentErr = ferrymq.Property[bool](message, "urgent")
	return errors.Join(regionErr, sequenceErr, urgentErr, b.Verify(sequence, got), message.Ack())
}

// payload reads a large body into the same memory each time, as docs/go.md advises.
func (b *bench) payload(message ferrymq.InboundMessage) []byte {
	if len(b.room) < 4096 {
		body, _ := message.GetPayloadAsBytes()
		return body
	}
	reader, err := message.PayloadReader()
	workload.Must(err)
	body := b.room[:reader.Size()]
	_, err = reader.ReadAt(body, 0)
	workload.Must(err)
	return body
}
