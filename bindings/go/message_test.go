package ferrymq_test

import (
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"ferrymq.invalid/ferrymq"
)

func empty() ferrymq.OutboundMessage { return must(ferrymq.NewMessageBuilder().Build()) }

func everyValue() ferrymq.Map {
	return ferrymq.Map{
		"nil": nil, "true": true, "false": false, "string": "1", "emoji": "a\x00😀", "bytes": []byte{0, 255},
		"int8": int8(-8), "int16": int16(-300), "int32": int32(math.MinInt32), "int64": int64(1),
		"uint8": uint8(255), "uint16": uint16(65535), "uint32": uint32(math.MaxUint32), "uint64": ^uint64(0),
		"float32": float32(1.5), "float64": 1.0, "char": ferrymq.Char('😀'), "uuid": ferrymq.UUID{1, 15: 2},
		"time": time.UnixMilli(1700000000123), "destination": ferrymq.Destination("topic://a/b"),
		"object": ferrymq.JavaObject{0xac, 0xed}, "decimal": ferrymq.AMQPValue{0x74, 1, 2, 3, 4},
		"map": ferrymq.Map{"stream": ferrymq.Stream{"a", nil, ferrymq.Map{}}},
	}
}

func TestEveryBodySurvivesEncoding(t *testing.T) {
	for kind, payload := range map[ferrymq.BodyType]any{
		ferrymq.BodyTypeNone: nil, ferrymq.BodyTypeText: "a\x00😀", ferrymq.BodyTypeBytes: []byte{1},
		ferrymq.BodyTypeMap: everyValue(), ferrymq.BodyTypeStream: ferrymq.Stream{everyValue(), "b"},
		ferrymq.BodyTypeObject: ferrymq.JavaObject{0xac, 0xed},
	} {
		built := must(ferrymq.NewMessageBuilder().WithAttachment([]byte("extra")).BuildWithPayload(payload))
		decoded := must(ferrymq.Decode(must(built.Encode())))
		equal(t, decoded.GetBodyType(), kind)
		equal(t, decoded.GetPayload(), payload)
		equal(t, decoded.HasPayload(), payload != nil)
		equal(t, present(decoded.GetAttachment()), []byte("extra"))
		_, isMap := decoded.GetPayloadAsMap()
		_, isStream := decoded.GetPayloadAsStream()
		_, hasLength := decoded.GetPayloadLength()
		equal(t, []bool{isMap, isStream, hasLength},
			[]bool{kind == ferrymq.BodyTypeMap, kind == ferrymq.BodyTypeStream, !isMap && !isStream})
	}
	fails(t, failure(ferrymq.Decode([]byte{0, 0x53})), ferrymq.ErrMalformed, "")
}

func TestNamedAndTypedValuesAreTakenAsWhatTheyHold(t *testing.T) {
	type level int16
	message := must(ferrymq.NewMessageBuilder().BuildWithPayload(map[string][]level{"a": {1, 2}}))
	equal(t, message.GetPayload(), ferrymq.Map{"a": ferrymq.Stream{int16(1), int16(2)}})
}

func TestRefusedValuesLeaveTheMessageAsItWas(t *testing.T) {
	circle := ferrymq.Map{}
	circle["self"], circle["again"] = circle, circle
	message := text("kept")
	before := must(message.Encode())
	for _, value := range []any{circle, make(chan int), 1i, struct{}{}, map[int]int{}, [2]int{}, new(int),
		time.Second, "\xff", ferrymq.Char(0xd800), ferrymq.Destination("ftp://x"), ferrymq.AMQPValue{}} {
		for _, err := range []error{
			message.SetProperty("odd", value),
			message.SetProperties(ferrymq.Map{"a": 1, "odd": value}),
			message.SetQualified("user.odd", value),
			failure(ferrymq.NewMessageBuilder().WithProperty("odd", value).WithType("t").Build()),
		} {
			if err == nil || !strings.Contains(err.Error(), "odd") {
				t.Errorf("a %T gave %v", value, err)
			}
		}
		equal(t, message.SetPayload(ferrymq.Stream{value}) == nil, false)
	}
	fails(t, message.SetPayload(5), ferrymq.ErrInvalidArgument, "body")
	fails(t, message.SetTTL(-time.Nanosecond), ferrymq.ErrInvalidArgument, "ttl")
	fails(t, message.SetField(250, 1), ferrymq.ErrInvalidArgument, "250")
	equal(t, must(message.Encode()), before)
}

func TestTimesAndDurations(t *testing.T) {
	message := empty()
	ok(t, message.SetTTL(time.Microsecond))
	equal(t, present(message.GetTTL()), time.Millisecond)
	ok(t, message.SetField(ferrymq.FieldTTL, int64(9e18)))
	equal(t, present(message.GetTTL()), time.Duration(math.MaxInt64))
	message = empty()
	ok(t, errors.Join(message.SetExpiration(time.UnixMilli(5)), message.SetExpiration(time.Time{})))
	equal(t, []bool{message.GetExpiration().IsZero(), message.HasField(ferrymq.FieldExpiration)}, []bool{true, false})
}

func TestByteOperations(t *testing.T) {
	message := empty()
	equal(t, message.HasAttachment(), false)
	for _, piece := range []string{"hello", "", ", world"} {
		ok(t, errors.Join(message.AppendPayload([]byte(piece)), message.AppendAttachment([]byte(piece+"!"))))
	}
	ok(t, iotest.TestReader(must(message.PayloadReader()), []byte("hello, world")))
	ok(t, iotest.TestReader(must(message.AttachmentReader()), []byte("hello!!, world!")))
	ok(t, message.SetAttachment(nil))
	equal(t, []any{message.HasAttachment(), message.GetAttachmentLength()}, []any{true, 0})

	reader := must(message.PayloadReader())
	ok(t, errors.Join(message.ClearPayload(), message.ClearAttachment()))
	equal(t, []bool{message.HasPayload(), message.HasAttachment()}, []bool{false, false})
	equal(t, must(io.ReadAll(reader)), []byte{})
	ok(t, message.SetPayload(ferrymq.Map{}))
	fails(t, failure(message.PayloadReader()), ferrymq.ErrConversion, "map")
}

func TestBothViewsOfTheProperties(t *testing.T) {
	message := empty()
	ok(t, errors.Join(message.SetProperty("a", nil), message.SetQualified("user.b", "x"),
		message.SetQualified("JMSType", "order"), message.SetReplyPriority(7)))
	equal(t, message.GetPropertyNames(), []string{"a", "b"})
	equal(t, message.HasProperty("a"), true)
	equal(t, present(message.GetQualified("user.b")), "x")
	equal(t, present(message.GetApplicationMessageType()), "order")
	fails(t, message.SetQualified("JMSRedelivered", true), ferrymq.ErrReadOnly, "JMSRedelivered")
	ok(t, errors.Join(message.DeleteProperty("a"), message.DeleteQualified("user.b"), message.ClearReplyFields()))
	equal(t, []any{message.GetProperties(), message.GetReplyPriority()}, []any{ferrymq.Map{}, 4})
	for _, clearAll := range []func() error{message.ClearProperties, message.ClearQualified} {
		ok(t, message.SetProperties(ferrymq.Map{"c": true}))
		equal(t, message.GetProperties(), ferrymq.Map{"c": true})
		ok(t, clearAll())
		equal(t, message.GetProperties(), ferrymq.Map{})
	}
}

func TestConversionsLoseNothing(t *testing.T) {
	message := must(ferrymq.NewMessageBuilder().WithProperties(everyValue()).Build())
	equal(t, must(ferrymq.Property[int](message, "int16")), -300)
	equal(t, must(ferrymq.Property[int](message, "int32")), math.MinInt32)
	equal(t, must(ferrymq.Property[uint8](message, "int64")), uint8(1))
	equal(t, must(ferrymq.Property[float64](message, "float32")), 1.5)
	equal(t, must(ferrymq.Property[time.Time](message, "time")), time.UnixMilli(1700000000123))
	equal(t, must(ferrymq.Property[ferrymq.Char](message, "char")), ferrymq.Char('😀'))
	fails(t, failure(ferrymq.Property[int8](message, "int16")), ferrymq.ErrConversion, "int16")
	fails(t, failure(ferrymq.Property[int](message, "uint64")), ferrymq.ErrConversion, "uint64")
	fails(t, failure(ferrymq.Property[int](message, "missing")), ferrymq.ErrNotFound, "missing")
	equal(t, must(ferrymq.Convert[int16](200)), int16(200))
	fails(t, failure(ferrymq.Convert[int](1.5)), ferrymq.ErrConversion, "")
}

func TestReadOnlyCloneAndReset(t *testing.T) {
	message := text("line\n" + strings.Repeat("x", 5000))
	ok(t, message.SetReadOnly())
	fails(t, message.SetPriority(1), ferrymq.ErrReadOnly, "clone")
	clone := must(message.Clone())
	ok(t, clone.AppendPayload([]byte("!")))
	equal(t, bodyOf(clone), bodyOf(message)+"!")
	brief := fmt.Sprint(message)
	equal(t, strings.Contains(brief, `line\n`) && len(brief) < 1000 && len(message.Dump()) > 5000, true)
	ok(t, message.Reset())
	equal(t, []bool{message.IsReadOnly(), message.HasPayload()}, []bool{false, false})
}

func TestBuilderCanBeReused(t *testing.T) {
	builder := ferrymq.NewMessageBuilder().WithType("order").WithProperty("name", "kept")
	fails(t, failure(builder.WithPriority(300).Build()), ferrymq.ErrInvalidArgument, "priority")
	for n := range 3 {
		message := must(builder.WithProperty("n", 9).WithPriority(n).WithProperty("n", n).BuildWithStringPayload("a"))
		equal(t, message.GetProperties(), ferrymq.Map{"name": "kept", "n": int32(n)})
		equal(t, []any{present(message.GetPriority()), present(message.GetType())}, []any{n, "order"})
	}
	equal(t, must(builder.Build()).HasPayload(), false)
	equal(t, must(builder.WithProperty("bad", 1i).Reset().Build()).GetProperties(), ferrymq.Map{})
}

// Every method is called by reflection, so that a new one cannot be left out.
func TestDisposedMessagesGiveEmptyValuesAndErrors(t *testing.T) {
	f := on(t, memoryURL(t))
	built := must(ferrymq.NewMessageBuilder().WithProperty("x", 1).WithAttachment([]byte{1}).BuildWithStringPayload("a"))
	must(f.producer.Send(f.ctx, built))
	for _, message := range []ferrymq.Message{built, must(f.consumer().Receive(f.ctx))} {
		equal(t, message.IsDisposed(), false)
		message.Dispose()
		equal(t, message.IsDisposed(), true)
		fails(t, failure(f.producer.Send(f.ctx, message)), ferrymq.ErrDisposed, "message")
		fails(t, failure(ferrymq.Property[int](message, "x")), ferrymq.ErrDisposed, "message")
		value := reflect.ValueOf(message)
		for i := range value.NumMethod() {
			method, name := value.Method(i), value.Type().Method(i).Name
			if name == "IsDisposed" || name == "GetMessageDiscardNotification" {
				continue
			}
			var arguments []reflect.Value
			for j := range method.Type().NumIn() {
				argument := reflect.New(method.Type().In(j)).Elem()
				if argument.Kind() == reflect.String {
					argument.SetString("x")
				}
				arguments = append(arguments, argument)
			}
			for _, result := range method.Call(arguments) {
				if result.Type() == reflect.TypeFor[error]() {
					if err, _ := result.Interface().(error); !errors.Is(err, ferrymq.ErrDisposed) {
						t.Errorf("%s gave %v", name, err)
					}
				} else if !result.IsZero() {
					t.Errorf("%s gave %v", name, result)
				}
			}
		}
	}
}

func TestSystemIDsCompare(t *testing.T) {
	earlier := ferrymq.SystemID("rmid1:00001-00000000002-00000000-00000001")
	equal(t, must(earlier.Compare("rmid1:00001-00000000002-00000000-00000002")), -1)
	fails(t, failure(earlier.Compare("nonsense")), ferrymq.ErrInvalidArgument, "nonsense")
}
