package ferrymq

// #include <ferrymq.h>
import "C"

import "context"

type temporary struct{ *object }

// TemporaryQueue is a queue that only its client can consume from. It is deleted when it or its
// client is closed, and not by collection, since its name may be all that the program keeps.
type TemporaryQueue struct{ temporary }

// TemporaryTopic is a topic that only its client can subscribe to. It lasts as a [TemporaryQueue]
// does.
type TemporaryTopic struct{ temporary }

// TemporaryQueue makes a temporary queue.
func (c *Client) TemporaryQueue(ctx context.Context) (*TemporaryQueue, error) {
	o := c.child()
	err := o.open(ctx, nil, func(_ C.ferry_options, out *C.ferry_handle, e *C.ferry_error) result {
		return C.ferry_temporary_queue_open(c.handle, out, e)
	})
	if err != nil {
		return nil, err
	}
	return &TemporaryQueue{temporary{o}}, nil
}

// TemporaryTopic makes a temporary topic.
func (c *Client) TemporaryTopic(ctx context.Context) (*TemporaryTopic, error) {
	o := c.child()
	err := o.open(ctx, nil, func(_ C.ferry_options, out *C.ferry_handle, e *C.ferry_error) result {
		return C.ferry_temporary_topic_open(c.handle, out, e)
	})
	if err != nil {
		return nil, err
	}
	return &TemporaryTopic{temporary{o}}, nil
}

// Destination names it to producers, consumers and the field reply_to. A reconnect gives it a new
// name, and its own client goes on understanding the old.
func (t temporary) Destination() string {
	name, _ := t.text(func(buffer *C.char, size C.size_t, e *C.ferry_error) result {
		return C.ferry_temporary_destination(t.handle, buffer, size, e)
	})
	return name
}
