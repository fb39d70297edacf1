package ferrymq

// #include <ferrymq.h>
import "C"

import "context"

// Client is a connection to a bus or a broker. Closing it closes all that it made; received messages
// stay readable.
type Client struct{ *object }

// Connect connects to mem://name, file:///folder or amqp://[user:password@]host[:port].
func Connect(ctx context.Context, url string, options ...Option) (*Client, error) {
	cURL, err := cString("the URL", url)
	if err != nil {
		return nil, err
	}
	poller, err := sharedPoller()
	if err != nil {
		return nil, err
	}
	o := &object{family: &family{poller: poller, closers: make(chan struct{}, 4)}}
	err = o.open(ctx, options, func(n C.ferry_options, out *C.ferry_handle, e *C.ferry_error) result {
		return C.ferry_client_open(cURL, n, out, e)
	})
	if err != nil {
		return nil, err
	}
	return &Client{o.disposeOnCollection()}, nil
}

// DestroyBus removes the mem:// bus that url names, with its messages, and disconnects its clients.
func DestroyBus(url string) error {
	cURL, err := cString("the URL", url)
	if err != nil {
		return err
	}
	var cause C.ferry_error
	return check(C.ferry_bus_destroy(cURL, &cause), &cause)
}

// Name gives the option client_id, or the random name that the client was given.
func (c *Client) Name() string {
	name, _ := c.text(func(buffer *C.char, size C.size_t, e *C.ferry_error) result {
		return C.ferry_client_name(c.handle, buffer, size, e)
	})
	return name
}

// Err tells why the client can no longer be used, and is nil while it can.
func (c *Client) Err() error {
	return c.call(func(e *C.ferry_error) result { return C.ferry_client_check(c.handle, e) })
}

// Wait waits until the client fails or is closed, and tells why.
func (c *Client) Wait(ctx context.Context) error {
	if err := c.watch(ctx, C.FERRY_EVENT_FAILURE, 0); err != nil {
		return err
	}
	return c.Err()
}

// SetStopped holds back messages from every receive of the client, or lets them through again.
func (c *Client) SetStopped(stopped bool) error {
	return c.call(func(e *C.ferry_error) result {
		return C.ferry_client_set_stopped(c.handle, C.bool(stopped), e)
	})
}

// Producer opens a producer for a destination, such as "orders" or "topic://prices".
func (c *Client) Producer(ctx context.Context, destination string, options ...Option) (*Producer, error) {
	name, err := cString("the destination", destination)
	if err != nil {
		return nil, err
	}
	o := c.child()
	err = o.open(ctx, options, func(n C.ferry_options, out *C.ferry_handle, e *C.ferry_error) result {
		return C.ferry_producer_open(c.handle, name, n, out, e)
	})
	if err != nil {
		return nil, err
	}
	return &Producer{o.disposeOnCollection()}, nil
}

// Consumer opens a consumer of a destination.
func (c *Client) Consumer(ctx context.Context, destination string, options ...Option) (*Consumer, error) {
	name, err := cString("the destination", destination)
	if err != nil {
		return nil, err
	}
	o := c.child()
	err = o.open(ctx, options, func(n C.ferry_options, out *C.ferry_handle, e *C.ferry_error) result {
		return C.ferry_consumer_open(c.handle, name, n, out, e)
	})
	if err != nil {
		return nil, err
	}
	return &Consumer{o.disposeOnCollection()}, nil
}

// TemporaryQueue is a queue that only its client can consume from. It is deleted when it or its
// client is closed, and not by collection, since its name may be all that the program keeps.
type TemporaryQueue struct {
	*object
	destination string
}

// TemporaryQueue makes a temporary queue.
func (c *Client) TemporaryQueue(ctx context.Context) (*TemporaryQueue, error) {
	o := c.child()
	err := o.open(ctx, nil, func(_ C.ferry_options, out *C.ferry_handle, e *C.ferry_error) result {
		return C.ferry_temporary_queue_open(c.handle, out, e)
	})
	if err != nil {
		return nil, err
	}
	destination, err := o.text(func(buffer *C.char, size C.size_t, e *C.ferry_error) result {
		return C.ferry_temporary_destination(o.handle, buffer, size, e)
	})
	if err != nil {
		disposeLater(o.handle)
		return nil, err
	}
	return &TemporaryQueue{o, destination}, nil
}

// Destination names the queue to producers, consumers and the field reply_to.
func (q *TemporaryQueue) Destination() string { return q.destination }
