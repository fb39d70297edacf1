// The Go peer: Azure/go-amqp, with sends pipelined through SendWithReceipt.
package main

import (
	"context"
	"fmt"

	"ferrymq/benches/workload"

	"github.com/Azure/go-amqp"
)

type client struct {
	work    *workload.Workload
	session *amqp.Session
	lastID  uint64
}

var queueCapability = []string{"queue"}

func (c *client) send(queue string, count int) error {
	ctx := context.Background()
	sender, err := c.session.NewSender(ctx, queue, &amqp.SenderOptions{
		TargetCapabilities: queueCapability,
		SettlementMode:     amqp.SenderSettleModeUnsettled.Ptr(),
	})
	if err != nil {
		return err
	}
	// The message is encoded before SendWithReceipt returns, so one serves for all.
	message := &amqp.Message{
		Header:                &amqp.MessageHeader{Durable: true, Priority: 4},
		Properties:            &amqp.MessageProperties{},
		ApplicationProperties: map[string]any{},
		Data:                  make([][]byte, 1),
	}
	window := c.work.Window
	receipts := make([]amqp.SendReceipt, window)
	for sequence := 0; sequence < count+window; sequence++ {
		receipt := &receipts[sequence%window]
		if sequence >= window {
			state, err := receipt.Wait(ctx)
			if _, accepted := state.(*amqp.StateAccepted); !accepted {
				return fmt.Errorf("a message was not accepted: state %v, error %v", state, err)
			}
		}
		if sequence < count {
			c.lastID++
			message.Properties.MessageID = c.lastID
			message.ApplicationProperties["region"] = workload.Region
			message.ApplicationProperties["sequence"] = int32(sequence)
			message.ApplicationProperties["urgent"] = workload.IsUrgent(sequence)
			message.Data[0] = c.work.Body
			if *receipt, err = sender.SendWithReceipt(ctx, message, nil); err != nil {
				return err
			}
		}
	}
	return sender.Close(ctx)
}

func (c *client) receive(queue string, count int) error {
	ctx := context.Background()
	receiver, err := c.session.NewReceiver(ctx, queue, &amqp.ReceiverOptions{
		SourceCapabilities: queueCapability,
		Credit:             int32(c.work.Window),
	})
	if err != nil {
		return err
	}
	var lastID uint64
	for sequence := range count {
		message, err := receiver.Receive(ctx, nil)
		if err != nil {
			return err
		}
		id := message.Properties.MessageID.(uint64)
		workload.Must(c.work.Verify(sequence, workload.Received{
			IDIsNew:  id != lastID,
			Body:     message.GetData(),
			Region:   message.ApplicationProperties["region"].(string),
			Sequence: int(message.ApplicationProperties["sequence"].(int32)),
			Urgent:   message.ApplicationProperties["urgent"].(bool),
		}))
		lastID = id
		if err := receiver.AcceptMessage(ctx, message); err != nil {
			return err
		}
	}
	return receiver.Close(ctx)
}

func main() {
	work := workload.Parse()
	connection, err := amqp.Dial(context.Background(), work.URL, &amqp.ConnOptions{
		SASLType:     amqp.SASLTypeAnonymous(),
		MaxFrameSize: 1 << 20,
	})
	workload.Must(err)
	session, err := connection.NewSession(context.Background(), nil)
	workload.Must(err)
	c := &client{work: work, session: session}
	work.Run(c.send, c.receive)
	workload.Must(connection.Close())
}
