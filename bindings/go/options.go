package ferrymq

// #include <ferrymq.h>
import "C"

import (
	"strconv"
	"time"
)

// Option is a setting of a client, a producer or a consumer. A client's options are the defaults of
// its producers and consumers.
//
// It is a function, so that printing one never shows a password.
type Option func() setting

type setting struct {
	name, value string
	tokens      TokenProvider
}

// WithOption gives any option by its name and text, such as native.NAME.
func WithOption(name, value string) Option {
	return func() setting { return setting{name: name, value: value} }
}

// WithReplayFrom is [WithReplay] from a time.
func WithReplayFrom(start time.Time) Option {
	return WithReplay(strconv.FormatInt(start.UnixMilli(), 10))
}

func durationText(duration time.Duration) string {
	return strconv.FormatInt(milliseconds(duration), 10) + "ms"
}

// nativeOptions gives a handle to dispose, even with an error.
func nativeOptions(options []Option) (C.ferry_options, error) {
	if len(options) == 0 {
		return 0, nil
	}
	var (
		native C.ferry_options
		cause  C.ferry_error
	)
	if err := check(C.ferry_options_create(nil, &native, &cause), &cause); err != nil {
		return 0, err
	}
	for _, option := range options {
		if option == nil {
			return native, errorf(ErrInvalidArgument, "an option is nil")
		}
		chosen := option()
		name, value := chosen.name, chosen.value
		if name == tokenOption && chosen.tokens == nil {
			return native, errorf(ErrInvalidArgument, "%s needs a function, given to WithTokenProvider", name)
		}
		cName, err := cString("the name of an option", name)
		if err != nil {
			return native, err
		}
		cValue, err := cString("the option "+name, value)
		if err != nil {
			return native, err
		}
		if err := check(C.ferry_options_set(native, cName, cValue, &cause), &cause); err != nil {
			return native, err
		}
	}
	return native, nil
}
