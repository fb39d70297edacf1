package ferrymq

// #include <ferrymq.h>
import "C"

import "context"

// Request sends a request and waits for its reply, which needs no Ack. Many goroutines may each have
// one in flight. If the context ends first, the request may still be acted on, and its reply is
// dropped.
func (p *Producer) Request(ctx context.Context, message Message) (InboundMessage, error) {
	return traceSend(ctx, p, message, func(m Message) (InboundMessage, error) { return p.request(ctx, m) })
}

func (p *Producer) request(ctx context.Context, message Message) (InboundMessage, error) {
	if message == nil {
		return nil, errNilMessage
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var (
		handle C.ferry_request
		reply  reception
	)
	m := message.native()
	status := p.try(func(C.int64_t) result {
		return C.ferry_producer_start_request(p.handle, m.live(), &handle, &reply.cause)
	})
	if err := m.check(status, &reply.cause); err != nil {
		return nil, err
	}
	request := p.child()
	request.handle = handle
	defer C.ferry_dispose(handle)
	err := request.await(ctx, C.FERRY_EVENT_READY, new(C.uint64_t), &reply.cause, func(ms C.int64_t) result {
		return C.ferry_request_reply(handle, ms, &reply.answered.message, &reply.cause)
	})
	if err != nil {
		return nil, err
	}
	return newInbound(nil, &reply), nil
}

func (m *message) Reply(payload any) (OutboundMessage, error) {
	var (
		handle C.ferry_message
		cause  C.ferry_error
	)
	if err := m.check(C.ferry_message_reply(m.live(), &handle, &cause), &cause); err != nil {
		return nil, err
	}
	reply := newOutbound(handle, messageOverhead)
	if err := reply.SetPayload(payload); err != nil {
		reply.Dispose()
		return nil, err
	}
	return reply, nil
}

// AnonymousProducer opens a producer that sends each message to its own destination, as a reply has.
func (c *Client) AnonymousProducer(ctx context.Context, options ...Option) (*Producer, error) {
	o := c.child()
	err := o.open(ctx, options, func(n C.ferry_options, out *C.ferry_handle, e *C.ferry_error) result {
		return C.ferry_producer_open_anonymous(c.handle, n, out, e)
	})
	if err != nil {
		return nil, err
	}
	return &Producer{o.disposeOnCollection()}, nil
}

// Reply sends request.Reply(payload) as [Producer.Send] does. It does not settle the request.
func (c *Client) Reply(ctx context.Context, request Message, payload any) error {
	if request == nil {
		return errNilMessage
	}
	reply, err := request.Reply(payload)
	if err != nil {
		return err
	}
	defer reply.Dispose()
	if known := c.replier.Load(); known == nil || known.hasFailed() {
		replier, err := c.AnonymousProducer(ctx)
		if err != nil {
			return err
		}
		// Whichever is left over is collected.
		c.replier.CompareAndSwap(known, replier)
	}
	_, err = c.replier.Load().Send(ctx, reply)
	return err
}

// hasFailed tells whether the broker has ended it for good.
func (p *Producer) hasFailed() bool {
	status := p.try(func(ms C.int64_t) result { return C.ferry_wait(p.handle, ms, nil) })
	return status != C.FERRY_OK && status != C.FERRY_TIMEOUT
}

// ReplyPrefix gives the topic under which a message's reply_to_suffix names this client's reply
// topics.
func (c *Client) ReplyPrefix() string {
	prefix, _ := c.text(func(buffer *C.char, size C.size_t, e *C.ferry_error) result {
		return C.ferry_client_reply_prefix(c.handle, buffer, size, e)
	})
	return prefix
}
