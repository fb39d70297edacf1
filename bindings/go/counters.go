package ferrymq

// #include <ferrymq.h>
import "C"

func (o *object) counters() (all [C.FERRY_COUNTERS]uint64, err error) {
	err = o.call(func(cause *C.ferry_error) result {
		return C.ferry_counters(o.handle, (*C.uint64_t)(&all[0]), C.FERRY_COUNTERS, cause)
	})
	return all, err
}
