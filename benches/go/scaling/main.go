// Command scaling times appends, properties and clones: see ../../README.md.
package main

import (
	"errors"
	"log"
	"os"
	"strconv"

	"ferrymq.invalid/ferrymq"
	"ferrymq/benches/workload"
)

func main() {
	operations := map[string]func(int) (func(), int){"append": appends, "properties": properties, "clone": clones}
	if len(os.Args) != 4 || operations[os.Args[1]] == nil {
		log.Fatal("usage: PROGRAM append|properties|clone N REPEATS")
	}
	once, items := operations[os.Args[1]](workload.Number(os.Args[2]))
	repeats := workload.Number(os.Args[3])
	work := func() error {
		for range repeats {
			once()
		}
		return nil
	}
	workload.Must(work())
	workload.Measure(os.Args[1], items*repeats, work)
}

func must(message ferrymq.OutboundMessage, err error) ferrymq.OutboundMessage {
	workload.Must(err)
	return message
}

func appends(n int) (once func(), items int) {
	piece := make([]byte, 16)
	return func() {
		message := must(ferrymq.NewMessageBuilder().Build())
		defer message.Dispose()
		for range n {
			workload.Must(message.AppendPayload(piece))
		}
		if length, _ := message.GetPayloadLength(); length != n*len(piece) {
			workload.Must(errors.New("the body has the wrong length"))
		}
	}, n
}

func properties(n int) (once func(), items int) {
	names := make([]string, n)
	for i := range names {
		names[i] = "p" + strconv.Itoa(i)
	}
	return func() {
		message := must(ferrymq.NewMessageBuilder().Build())
		defer message.Dispose()
		for i, name := range names {
			workload.Must(message.SetProperty(name, i))
		}
		if last, err := ferrymq.Property[int](message, names[n-1]); err != nil || last != n-1 {
			workload.Must(errors.New("the last property has the wrong value"))
		}
	}, n
}

func clones(n int) (once func(), items int) {
	original := must(ferrymq.NewMessageBuilder().BuildWithByteArrayPayload(make([]byte, n)))
	return func() { must(original.Clone()).Dispose() }, 1
}
