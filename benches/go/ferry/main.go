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
	client *ferrymq.Client
}

func main() {
	ctx, w := context.Background(), workload.Parse()
	client, err := ferrymq.Connect(ctx, w.URL, ferrymq.WithSendWindow(w.Window), ferrymq.WithPrefetch(w.Window))
	workload.Must(err)
	b := bench{w, client}
	w.Run(b.send, b.receive)
	workload.Must(client.Close(ctx))
}

func (b bench) send(queue string, count int) error {
	ctx := context.Background()
	producer, err := b.client.Producer(ctx, queue)
	if err != nil {
		return err
	}
	builder := ferrymq.NewMessageBuilder()
	for sequence := range count {
		message, err := builder.Reset().
			WithProperty("region", workload.Region).
			WithProperty("sequence", int32(sequence)).
			WithProperty("urgent", workload.IsUrgent(sequence)).
			BuildWithByteArrayPayload(b.Body)
		if err != nil {
			return err
		}
		if _, err := producer.SendNoWait(ctx, message); err != nil {
			return err
		}
		message.Dispose()
	}
	return errors.Join(producer.Flush(ctx), producer.Close(ctx))
}

func (b bench) receive(queue string, count int) error {
	ctx := context.Background()
	consumer, err := b.client.Consumer(ctx, queue)
	if err != nil {
		return err
	}
	var previousID string
	for sequence := range count {
		message, err := consumer.Receive(ctx)
		if err != nil {
			return err
		}
		var got workload.Received
		var regionErr, sequenceErr, urgentErr error
		id, hasID := message.GetApplicationMessageID()
		got.IDIsNew, previousID = hasID && id != previousID, id
		got.Body, _ = message.GetPayloadAsBytes()
		got.Region, regionErr = ferrymq.Property[string](message, "region")
		got.Sequence, sequenceErr = ferrymq.Property[int](message, "sequence")
		got.Urgent, urgentErr = ferrymq.Property[bool](message, "urgent")
		if err := errors.Join(regionErr, sequenceErr, urgentErr, b.Verify(sequence, got), message.Ack()); err != nil {
			return err
		}
		message.Dispose()
	}
	return consumer.Close(ctx)
}
