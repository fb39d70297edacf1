// Package workload holds what every Go benchmark program shares: see ../../README.md.
package workload

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// Region is the value of every message's string property.
const Region = "eu-west"

// Workload is a parsed command line.
type Workload struct {
	Direction, URL, Queue string
	Count, Window, Warmup int
	Body                  []byte
}

// Pass opens a link to queue, sends or receives count messages, and closes the link.
type Pass func(queue string, count int) error

// Received is what a receiver has read from one message.
type Received struct {
	IDIsNew  bool
	Body     []byte
	Region   string
	Sequence int
	Urgent   bool
}

// Must ends the program if err is not nil.
func Must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Number parses a command-line argument.
func Number(argument string) int {
	number, err := strconv.Atoi(argument)
	Must(err)
	return number
}

// Parse reads the command line.
func Parse() *Workload {
	args := os.Args[1:]
	if len(args) != 7 || !slices.Contains([]string{"send", "receive", "echo"}, args[0]) {
		log.Fatal("usage: PROGRAM send|receive|echo URL QUEUE COUNT SIZE WINDOW WARMUP")
	}
	body := make([]byte, Number(args[4]))
	for i := range body {
		body[i] = byte(i % 251)
	}
	return &Workload{
		Direction: args[0], URL: args[1], Queue: args[2], Body: body,
		Count: Number(args[3]), Window: Number(args[5]), Warmup: Number(args[6]),
	}
}

// Run warms up, then measures and reports the pass that the command line asked for.
func (w *Workload) Run(send, receive Pass) {
	pass := receive
	if w.Direction == "send" {
		pass = send
	}
	Must(pass(w.Queue+"-warmup", w.Warmup))
	Measure(w.Direction, w.Count, func() error { return pass(w.Queue, w.Count) })
}

// Echo warms up, then prints how long each trip took.
func (w *Workload) Echo(trip func(sequence int) error) {
	times := make([]any, w.Warmup+w.Count)
	for sequence := range times {
		start := time.Now()
		Must(trip(sequence))
		times[sequence] = time.Since(start).Nanoseconds()
	}
	fmt.Println(times[w.Warmup:]...)
}

// Measure runs work and prints its result line.
func Measure(part string, items int, work func() error) {
	cpu, wall := cpuNanoseconds(), time.Now()
	Must(work())
	fmt.Println(part, items, cpuNanoseconds()-cpu, time.Since(wall).Nanoseconds())
}

func cpuNanoseconds() int64 {
	var usage syscall.Rusage
	Must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}

// IsUrgent gives the boolean property of a message.
func IsUrgent(sequence int) bool { return sequence%2 == 0 }

// Verify checks that got is the message that was sent at this place in the order.
func (w *Workload) Verify(sequence int, got Received) error {
	switch {
	case got.Sequence != sequence:
		return errors.New("a message is missing, repeated or out of order")
	case !got.IDIsNew:
		return errors.New("a message has no new id")
	case got.Region != Region || got.Urgent != IsUrgent(sequence):
		return errors.New("a property has changed")
	case !bytes.Equal(got.Body, w.Body):
		return errors.New("a body has changed")
	}
	return nil
}
