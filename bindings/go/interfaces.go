package ferrymq

import (
	"io"
	"time"
)

// Message is what received and built messages have in common. Getters give copies. Once the message
// is disposed they give empty values.
type Message interface {
	Disposable
	FieldGetters
	GraphGetters

	// GetField gives any field, or its default. Times and durations are int64 milliseconds.
	GetField(field Field) (value any, ok bool)
	// HasField tells whether a field is set, as opposed to reading as its default.
	HasField(field Field) bool

	// GetApplicationMessageID gives the id as text.
	GetApplicationMessageID() (id string, ok bool)
	// GetCorrelationID gives the correlation id as text. GetCorrelationIDValue keeps its type.
	GetCorrelationID() (id string, ok bool)
	// GetApplicationMessageType is GetType.
	GetApplicationMessageType() (messageType string, ok bool)
	// GetHTTPContentType is GetContentType.
	GetHTTPContentType() (contentType string, ok bool)
	// GetHTTPContentEncoding is GetContentEncoding.
	GetHTTPContentEncoding() (contentEncoding string, ok bool)

	// GetProperties gives all the properties.
	GetProperties() Map
	// GetPropertyNames gives their names.
	GetPropertyNames() []string
	// GetProperty gives a property in its own type; [Property] converts. It can be present and nil.
	GetProperty(name string) (value any, ok bool)
	// HasProperty tells whether there is such a property, even a nil one.
	HasProperty(name string) bool
	// GetQualified gives user.NAME, which is a property, or one of the JMS* and SI_* names.
	GetQualified(name string) (value any, ok bool)

	// GetPayload gives the body as nil, a string, a []byte, a [Map], a [Stream] or a [JavaObject].
	GetPayload() any
	// GetPayloadAsBytes gives the body, if it can be had as bytes.
	GetPayloadAsBytes() (payload []byte, ok bool)
	// GetPayloadAsString gives the body, if it can be had as text.
	GetPayloadAsString() (payload string, ok bool)
	// GetPayloadAsMap gives the body, if it is a map. Another client's keys are given as text.
	GetPayloadAsMap() (payload Map, ok bool)
	// GetPayloadAsStream gives the body, if it is a stream.
	GetPayloadAsStream() (payload Stream, ok bool)
	// GetPayloadLength gives the length in bytes of any body but a map or a stream.
	GetPayloadLength() (length int, ok bool)
	// HasPayload tells whether there is a body, even an empty one.
	HasPayload() bool
	// PayloadReader reads any body but a map or a stream, with a position of its own.
	PayloadReader() (*io.SectionReader, error)

	// GetAttachment gives the second run of bytes, if there is one.
	GetAttachment() (attachment []byte, ok bool)
	// GetAttachmentLength gives its length.
	GetAttachmentLength() int
	// HasAttachment tells whether there is one, even an empty one.
	HasAttachment() bool
	// AttachmentReader reads it, with a position of its own.
	AttachmentReader() (*io.SectionReader, error)

	// IsReadOnly is true of a received message, and after SetReadOnly.
	IsReadOnly() bool
	// Clone makes an independent, writable copy. A large body is shared until one side writes.
	Clone() (OutboundMessage, error)
	// Reply makes a reply to this request, with any body that SetPayload takes: addressed to its
	// reply_to, correlated, and with what its reply fields ask for. An anonymous producer sends it.
	Reply(payload any) (OutboundMessage, error)
	// Encode gives the message in the AMQP 1.0 encoding, which [Decode] reads.
	Encode() ([]byte, error)
	// Dump describes all of the message, for people.
	Dump() string
	// String describes it on one line, cutting large values short.
	String() string

	native() *message
}

// InboundMessage is a received message. It is read-only, and can be sent on as it is. Disposing it
// does not settle it. None of the methods that settle it waits.
type InboundMessage interface {
	Message

	// Ack acknowledges it. A second call is harmless. Once its consumer has closed it fails, and the
	// message will be redelivered.
	Ack() error
	// Nack hands it back, to be tried again after the retry delay.
	Nack() error
	// Reject sends it to the dead-letter queue. The reason may be empty.
	Reject(reason string) error

	// GetDestinationName gives the name of its queue or topic, without the scheme.
	GetDestinationName() string
	// GetTimeStamp is GetReceiveTimestamp.
	GetTimeStamp() (timestamp time.Time, ok bool)
	// GetReplicationGroupMessageID is GetSystemID.
	GetReplicationGroupMessageID() (id ReplicationGroupMessageID, ok bool)
	// GetMessageDiscardNotification tells of messages that were dropped before it. It is never nil.
	GetMessageDiscardNotification() MessageDiscardNotification
}

// MessageDiscardNotification tells whether direct messages were dropped before a received one.
type MessageDiscardNotification interface {
	// HasBrokerDiscardIndication is true if the bus or broker dropped some.
	HasBrokerDiscardIndication() bool
	// HasInternalDiscardIndication is true if this client dropped some.
	HasInternalDiscardIndication() bool
}

// OutboundMessage is a message that was built, cloned or decoded. Setters copy what they are given,
// and a refused value leaves the message as it was.
type OutboundMessage interface {
	Message
	FieldSetters

	// SetField sets any field; nil clears it. A number for a time or duration is in milliseconds.
	SetField(field Field, value any) error
	// ClearField makes a field not set.
	ClearField(field Field) error
	// ClearReplyFields clears the discriminator, priority, reliability and time to live of a reply.
	ClearReplyFields() error

	// SetProperty adds or replaces a property, with any value that a [Map] can hold.
	SetProperty(name string, value any) error
	// DeleteProperty removes a property, if there is one.
	DeleteProperty(name string) error
	// SetProperties replaces all the properties.
	SetProperties(properties Map) error
	// ClearProperties removes all the properties.
	ClearProperties() error
	// SetQualified sets a name that GetQualified reads; nil deletes it.
	SetQualified(name string, value any) error
	// DeleteQualified deletes such a name.
	DeleteQualified(name string) error
	// ClearQualified deletes every property, and the qualified names that act as properties.
	ClearQualified() error

	// SetPayload replaces the body by a string, a []byte, a [Map], a [Stream] or a [JavaObject].
	SetPayload(payload any) error
	// AppendPayload adds to the end of the body; with none, it starts one of bytes.
	AppendPayload(data []byte) error
	// ClearPayload leaves the message with no body.
	ClearPayload() error
	// SetGraph replaces the body and the format by a tree, converted unless the format is empty.
	SetGraph(graph *Graph, format string) error

	// SetAttachment replaces the attachment.
	SetAttachment(data []byte) error
	// AppendAttachment adds to the end of the attachment, starting one if need be.
	AppendAttachment(data []byte) error
	// ClearAttachment leaves the message with no attachment.
	ClearAttachment() error

	// SetReadOnly refuses writes from now on. The message can still be sent, cloned and reset.
	SetReadOnly() error
	// Reset makes the message empty and writable, for reuse.
	Reset() error
}
