package ferrymq

// #include <ferrymq.h>
import "C"

import "context"

// ChangeKind is what happened to a connection.
type ChangeKind string

// The values of [ChangeKind].
const (
	// ChangeInterrupted: the connection was lost, and is being made again.
	ChangeInterrupted ChangeKind = "interrupted"
	// ChangeRestored: the connection has been made again.
	ChangeRestored ChangeKind = "restored"
	// ChangeFailed: the client has given up.
	ChangeFailed ChangeKind = "failed"
)

// Change is a change in the state of a client's connection.
type Change struct {
	Kind ChangeKind
	// Err tells why it was interrupted or failed.
	Err error
	// Address tells where it was restored.
	Address string
}

// NextChange waits for the next change in the state of the connection. The latest 64 are kept. It
// fails once the client is over and all have been taken.
func (c *Client) NextChange(ctx context.Context) (Change, error) {
	var (
		change C.ferry_change
		cause  C.ferry_error
	)
	err := c.await(ctx, C.FERRY_EVENT_CHANGE, new(C.uint64_t), &cause, func(ms C.int64_t) result {
		return C.ferry_client_next_change(c.handle, ms, &change, &cause)
	})
	switch {
	case err != nil:
		return Change{}, err
	case change.kind == C.FERRY_CHANGE_RESTORED:
		return Change{Kind: ChangeRestored, Address: goString(change.detail.message[:])}, nil
	case change.kind == C.FERRY_CHANGE_INTERRUPTED:
		return Change{Kind: ChangeInterrupted, Err: check(change.detail.status, &change.detail)}, nil
	default:
		return Change{Kind: ChangeFailed, Err: check(change.detail.status, &change.detail)}, nil
	}
}
