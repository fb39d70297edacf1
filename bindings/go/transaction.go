package ferrymq

// #include <ferrymq.h>
import "C"

import (
	"context"
	"sync"
	"sync/atomic"
)

// Transaction is the work of one call of [Client.Transaction], with any of that client's producers
// and consumers. It cannot be used after that call.
type Transaction struct {
	session *object
	// A consumer that was collected before the commit would hand its messages back.
	members sync.Map
	isOver  atomic.Bool
}

// Transaction commits what work sends and receives through tx if work returns nil. If work fails or
// panics, or the context ends first, it rolls back: nothing is sent, and the received messages come
// again. After [ErrInDoubt] either all of it or none has taken effect.
//
// Several goroutines may each run one on the same client.
func (c *Client) Transaction(ctx context.Context, work func(tx *Transaction) error) error {
	session := c.child()
	options := []Option{WithOption("acknowledge", "transacted")}
	err := session.open(ctx, options, func(n C.ferry_options, out *C.ferry_handle, e *C.ferry_error) result {
		return C.ferry_session_open(c.handle, n, out, e)
	})
	if err != nil {
		return err
	}
	tx, isCommitting := &Transaction{session: session}, false
	defer func() {
		// Disposal rolls back too, so a rollback that fails or is not waited for loses nothing.
		if !isCommitting && tx.end(false) == nil {
			_ = session.awaitAnswer(ctx)
		}
		if ctx.Err() == nil {
			session.Dispose()
		} else {
			disposeLater(session.handle)
		}
		tx.isOver.Store(true)
		tx.members.Clear()
	}()
	if err := work(tx); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	isCommitting = true
	if err := tx.end(true); err != nil {
		return err
	}
	if err = session.awaitAnswer(ctx); isCancellation(ctx, err) {
		return inDoubt("commit", err)
	}
	return err
}

func (tx *Transaction) end(commit bool) error {
	return tx.session.call(func(e *C.ferry_error) result {
		return C.ferry_session_end_transaction(tx.session.handle, C.bool(commit), e)
	})
}

func (tx *Transaction) admit(member *object) error {
	if tx.isOver.Load() {
		return errorf(ErrDisposed, "the transaction has ended")
	}
	tx.members.LoadOrStore(member, nil)
	return nil
}

// Send sends as part of the transaction, without waiting for the broker. The commit reports a failure.
func (tx *Transaction) Send(ctx context.Context, producer *Producer, message Message) (Receipt, error) {
	if err := tx.admit(producer.object); err != nil {
		return Receipt{}, err
	}
	return producer.pipeline(ctx, message, C.ferry_send_options{transaction: tx.session.handle})
}

// Receive receives as part of the transaction, whose commit acknowledges the message. While another
// transaction has received from the same consumer, it waits for that one to end.
func (tx *Transaction) Receive(ctx context.Context, consumer *Consumer) (InboundMessage, error) {
	if err := tx.admit(consumer.object); err != nil {
		return nil, err
	}
	return consumer.pull(ctx, C.ferry_receive_options{transaction: tx.session.handle})
}

// ReceiveBatch is [Consumer.ReceiveBatch] as part of the transaction.
func (tx *Transaction) ReceiveBatch(ctx context.Context, consumer *Consumer, limit int) ([]InboundMessage, error) {
	if err := tx.admit(consumer.object); err != nil {
		return nil, err
	}
	return consumer.receiveBatch(ctx, limit, C.ferry_receive_options{transaction: tx.session.handle})
}
