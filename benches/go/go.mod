module ferrymq/benches

go 1.25

require (
	ferrymq.invalid/ferrymq v0.0.0
	github.com/Azure/go-amqp v1.7.0
)

replace ferrymq.invalid/ferrymq => ../../bindings/go
