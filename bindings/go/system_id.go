package ferrymq

// #include <ferrymq.h>
import "C"

// SystemID is the id that the bus gave a message.
type SystemID string

// ReplicationGroupMessageID is Solace's name for a [SystemID].
type ReplicationGroupMessageID = SystemID

// String gives the text form, which converts back.
func (id SystemID) String() string { return string(id) }

// Compare gives -1, 0 or 1 as id is earlier than other, the same or later. The ids of different
// buses cannot be compared.
func (id SystemID) Compare(other SystemID) (int, error) {
	first, err := cString("the system id", string(id))
	if err != nil {
		return 0, err
	}
	second, err := cString("the system id", string(other))
	if err != nil {
		return 0, err
	}
	var (
		order C.int32_t
		cause C.ferry_error
	)
	err = check(C.ferry_system_id_compare(first, second, &order, &cause), &cause)
	return int(order), err
}
