package ferrymq

// #include <ferrymq.h>
import "C"

import (
	"context"
	"sync/atomic"
)

// Client is a connection to a bus or a broker. Closing it closes all that it made; received messages
// stay readable.
type Client struct {
	*object
	// The anonymous producer of Reply, made on first use.
	replier atomic.Pointer[Producer]
}

// Connect connects to mem://name, file:///folder, amqp://[user:password@]host[:port] and so on. With
// an empty URL, [WithHost] or [WithJndiPath] names the broker.
func Connect(ctx context.Context, url string, options ...Option) (*Client, error) {
	cURL, err := cString("the URL", url)
	if err != nil {
		return nil, err
	}
	poller, err := sharedPoller()
	if err != nil {
		return nil, err
	}
	o := &object{family: &family{poller: poller}}
	err = o.open(ctx, options, func(n C.ferry_options, out *C.ferry_handle, e *C.ferry_error) result {
		status := C.ferry_client_open(cURL, n, out, e)
		if status == C.FERRY_OK {
			o.family.serveTokens(*out, options)
		}
		return status
	})
	if err != nil {
		return nil, err
	}
	return &Client{object: o.disposeOnCollection()}, nil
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

// Unsubscribe deletes a durable subscription that has no consumer, with its messages. If the context
// ends first, it may still be deleted.
func (c *Client) Unsubscribe(ctx context.Context, subscription string) error {
	name, err := cString("the subscription", subscription)
	if err != nil {
		return err
	}
	o := c.child()
	err = o.open(ctx, nil, func(_ C.ferry_options, out *C.ferry_handle, e *C.ferry_error) result {
		return C.ferry_client_start_unsubscribe(c.handle, name, out, e)
	})
	if err == nil {
		o.Dispose()
	}
	return err
}
