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
	// It is encoded before SendWithReceipt returns, so one serves for all.
	message                    *amqp.Message
	lastSentID, lastReceivedID uint64
}

var (
	ctx             = context.Background()
	queueCapability = []string{"queue"}
)

func (c *client) newSender(queue string) *amqp.Sender {
	sender, err := c.session.NewSender(ctx, queue, &amqp.SenderOptions{
		TargetCapabilities: queueCapability,
		SettlementMode:     amqp.SenderSettleModeUnsettled.Ptr(),
	})
	workload.Must(err)
	return sender
}

func (c *client) newReceiver(queue string) *amqp.Receiver {
	receiver, err := c.session.NewReceiver(ctx, queue, &amqp.ReceiverOptions{
		SourceCapabilities: queueCapability,
		Credit:             int32(c.work.Window),
	})
	workload.Must(err)
	return receiver
}

func (c *client) sendOne(sender *amqp.Sender, sequence int) amqp.SendReceipt {
	c.lastSentID++
	c.message.Properties.MessageID = c.lastSentID
	c.message.ApplicationProperties["region"] = workload.Region
	c.message.ApplicationProperties["sequence"] = int32(sequence)
	c.message.ApplicationProperties["urgent"] = workload.IsUrgent(sequence)
	c.message.Data[0] = c.work.Body
	receipt, err := sender.SendWithReceipt(ctx, c.message, nil)
	workload.Must(err)
	return receipt
}

func confirm(receipt *amqp.SendReceipt) error {
	state, err := receipt.Wait(ctx)
	if _, accepted := state.(*amqp.StateAccepted); !accepted {
		return fmt.Errorf("a message was not accepted: state %v, error %v", state, err)
	}
	return nil
}

func (c *client) receiveOne(receiver *amqp.Receiver, sequence int) error {
	message, err := receiver.Receive(ctx, nil)
	if err != nil {
		return err
	}
	id := message.Properties.MessageID.(uint64)
	workload.Must(c.work.Verify(sequence, workload.Received{
		IDIsNew:  id != c.lastReceivedID,
		Body:     message.GetData(),
		Region:   message.ApplicationProperties["region"].(string),
		Sequence: int(message.ApplicationProperties["sequence"].(int32)),
		Urgent:   message.ApplicationProperties["urgent"].(bool),
	}))
	c.lastReceivedID = id
	return receiver.AcceptMessage(ctx, message)
}

func (c *client) send(queue string, count int) error {
	sender, window := c.newSender(queue), c.work.Window
	receipts := make([]amqp.SendReceipt, window)
	for sequence := 0; sequence < count+window; sequence++ {
		receipt := &receipts[sequence%window]
		if sequence >= window {
			workload.Must(confirm(receipt))
		}
		if sequence < count {
			*receipt = c.sendOne(sender, sequence)
		}
	}
	return sender.Close(ctx)
}

func (c *client) receive(queue string, count int) error {
	receiver := c.newReceiver(queue)
	for sequence := range count {
		workload.Must(c.receiveOne(receiver, sequence))
	}
	return receiver.Close(ctx)
}

func (c *client) echo() {
	sender, receiver := c.newSender(c.work.Queue), c.newReceiver(c.work.Queue)
	c.work.Echo(func(sequence int) error {
		receipt := c.sendOne(sender, sequence)
		workload.Must(c.receiveOne(receiver, sequence))
		return confirm(&receipt)
	})
	workload.Must(receiver.Close(ctx))
}

func main() {
	work := workload.Parse()
	connection, err := amqp.Dial(ctx, work.URL, &amqp.ConnOptions{
		SASLType:     amqp.SASLTypeAnonymous(),
		MaxFrameSize: 1 << 20,
	})
	workload.Must(err)
	session, err := connection.NewSession(ctx, nil)
	workload.Must(err)
	c := &client{work: work, session: session, message: &amqp.Message{
		Header:                &amqp.MessageHeader{Durable: true, Priority: 4},
		Properties:            &amqp.MessageProperties{},
		ApplicationProperties: map[string]any{},
		Data:                  make([][]byte, 1),
	}}
	if work.Direction == "echo" {
		c.echo()
	} else {
		work.Run(c.send, c.receive)
	}
	workload.Must(connection.Close())
}
