package ferrymq

// #include <ferrymq.h>
import "C"

import (
	"context"
	"fmt"
	"weak"
)

// TokenProvider gives a bearer token. Its context ends when the client does. After an error or a
// panic the client fails with [ErrUnauthorized] and that text.
type TokenProvider func(ctx context.Context) (token string, err error)

const tokenOption = "token_provider"

// WithTokenProvider has a client ask for a token before each attempt to connect, on a goroutine of
// its own.
func WithTokenProvider(provider TokenProvider) Option {
	return func() setting { return setting{tokenOption, "true", provider} }
}

// serveTokens answers the client's requests until it ends, if the options have a provider.
func (f *family) serveTokens(handle C.ferry_client, options []Option) {
	for _, option := range options {
		if provider := option().tokens; provider != nil {
			f.tokens = &provider
		}
	}
	if f.tokens == nil {
		return
	}
	// The goroutines own neither the client nor the provider, which may refer to the client.
	client, provider := &object{handle: handle, family: &family{poller: f.poller}}, weak.Make(f.tokens)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		_ = client.watch(ctx, C.FERRY_EVENT_FAILURE, 0)
	}()
	go func() {
		defer cancel()
		for client.awaitTokenRequest(ctx) == nil {
			client.provideToken(ask(ctx, provider.Value()))
		}
	}()
}

func (o *object) awaitTokenRequest(ctx context.Context) error {
	var cause C.ferry_error
	return o.await(ctx, C.FERRY_EVENT_TOKEN, new(C.uint64_t), &cause, func(ms C.int64_t) result {
		return C.ferry_client_await_token_request(o.handle, ms, &cause)
	})
}

func (o *object) provideToken(token *C.char, err error) {
	var failure *C.char
	if err != nil {
		failure = failureText(err)
	}
	err = o.call(func(e *C.ferry_error) result { return C.ferry_client_provide_token(o.handle, token, failure, e) })
	if err != nil && token != nil {
		// The library refused the token itself, as it does one that is not UTF-8.
		o.provideToken(nil, err)
	}
}

func ask(ctx context.Context, provider *TokenProvider) (token *C.char, err error) {
	if provider == nil {
		return nil, errorf(ErrDisposed, "the client has been collected")
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	text, err := (*provider)(ctx)
	if err != nil {
		return nil, err
	}
	return cString("the token", text)
}
