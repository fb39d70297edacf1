// Package ferrymq sends and receives typed messages, on a bus inside the process or on any AMQP 1.0
// broker. It wraps the ferrymq C library, which it bundles or finds through pkg-config.
//
// [Connect] gives a [Client], which makes producers and consumers. [NewMessageBuilder] makes
// messages.
//
// Everything but a builder may be used from several goroutines at once. Every call that can wait
// takes a context, and waits without holding a thread. Errors can be told apart with [errors.Is]
// and the constants of [Status].
//
// Whatever is not disposed is released when it is collected. Close a client before the program ends,
// so that pipelined sends and acknowledgements reach the broker.
package ferrymq
