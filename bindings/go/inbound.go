package ferrymq

/*
#cgo noescape ferry_message_ack
#cgo nocallback ferry_message_ack
#cgo noescape ferry_message_handled
#cgo nocallback ferry_message_handled
#include <ferrymq.h>
*/
import "C"

import (
	"strings"
	"sync/atomic"
	"time"
)

type inbound struct {
	message
	// Until the message is settled, it keeps its consumer from being collected.
	consumer atomic.Pointer[object]
}

func newInbound(consumer *object, r *reception) *inbound {
	m := new(inbound)
	m.consumer.Store(consumer)
	var footprint packed
	if size := r.answered.size; size > 0 && size <= smallAnswer {
		footprint = packed(r.answers[:size])
		m.preview.id = footprint.skip()
		m.preview.properties = m.preview.id.skip()
		m.preview.body = m.preview.properties.skip()
	} else {
		footprint, _ = query(r.answered.message, []byte{'p', 'z'})
	}
	m.adopt(r.answered.message, first(readInteger[int64](footprint)))
	return m
}

func (m *inbound) Dispose() {
	m.message.Dispose()
	if m.state.Load()&isLent == 0 {
		m.consumer.Store(nil)
	}
}

// settle makes a call that fills cause.
func (m *inbound) settle(cause *C.ferry_error, call attempt) error {
	consumer := m.consumer.Load()
	if consumer == nil {
		return m.check(call(0), cause)
	}
	status := consumer.try(call)
	if status == C.FERRY_OK {
		m.consumer.Store(nil)
	}
	return m.check(status, cause)
}

func (m *inbound) Ack() error {
	var cause C.ferry_error
	return m.settle(&cause, func(C.int64_t) result { return C.ferry_message_ack(m.live(), &cause) })
}

func (m *inbound) Nack() error {
	var cause C.ferry_error
	return m.settle(&cause, func(C.int64_t) result { return C.ferry_message_nack(m.live(), &cause) })
}

func (m *inbound) Reject(reason string) (err error) {
	var text *C.char
	if reason != "" {
		if text, err = cString("the reason", reason); err != nil {
			return err
		}
	}
	var cause C.ferry_error
	return m.settle(&cause, func(C.int64_t) result {
		return C.ferry_message_reject(m.live(), text, &cause)
	})
}

func (m *inbound) handled(succeeded bool) error {
	var cause C.ferry_error
	return m.settle(&cause, func(C.int64_t) result {
		return C.ferry_message_handled(m.handle, C.bool(succeeded), &cause)
	})
}

func (m *inbound) GetDestinationName() string {
	_, name, _ := strings.Cut(first(m.GetDestination()), "://")
	return name
}

func (m *inbound) GetTimeStamp() (time.Time, bool)                { return m.GetReceiveTimestamp() }
func (m *inbound) GetReplicationGroupMessageID() (SystemID, bool) { return m.GetSystemID() }

func (m *inbound) GetMessageDiscardNotification() MessageDiscardNotification {
	return discards{m.IsBrokerDiscard(), m.IsInternalDiscard()}
}

type discards struct{ byBroker, byClient bool }

func (d discards) HasBrokerDiscardIndication() bool   { return d.byBroker }
func (d discards) HasInternalDiscardIndication() bool { return d.byClient }
