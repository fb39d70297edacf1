package ferrymq_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"ferrymq.invalid/ferrymq"
	"ferrymq.invalid/ferrymq/internal/cases"
)

func fieldCases() []cases.Case { return must(cases.Load("../../tests/cases/fields.jsonl")) }

func checkCase(t *testing.T, c cases.Case, message ferrymq.Message, err error) {
	t.Helper()
	switch c.Expected {
	case "refused":
		fails(t, err, ferrymq.ErrInvalidArgument, c.Set.String())
	case "read_only":
		fails(t, err, ferrymq.ErrReadOnly, c.Set.String())
	default:
		ok(t, err)
		ok(t, c.Check(message))
	}
	if err != nil && message != nil {
		equal(t, must(message.Encode()), must(empty().Encode()))
	}
}

func TestFieldCases(t *testing.T) {
	for _, c := range fieldCases() {
		t.Run(fmt.Sprint("line ", c.Line), func(t *testing.T) {
			message, value := empty(), must(cases.Parse(c.Value))
			checkCase(t, c, message, message.SetField(c.Set, value))
		})
	}
}

// method finds a generated method by the name of its field.
func method(receiver any, field ferrymq.Field, prefixes ...string) reflect.Value {
	value := reflect.ValueOf(receiver)
	for _, prefix := range prefixes {
		name := strings.Replace(prefix+strings.ReplaceAll(field.String(), "_", ""), "isis", "is", 1)
		name = strings.NewReplacer("gettimestamp", "getsendertimestamp", "getcorrelationid", "getcorrelationidvalue").Replace(name)
		for i := range value.NumMethod() {
			if strings.EqualFold(value.Type().Method(i).Name, name) {
				return value.Method(i)
			}
		}
	}
	return reflect.Value{}
}

// typed gives a case's value as an accessor's type, if that can express it.
func typed(text string, as reflect.Type) (reflect.Value, bool) {
	value := must(cases.Parse(text))
	switch v := value.(type) {
	case nil:
		return reflect.Value{}, false
	case ferrymq.Stream:
		path := []string{}
		for _, destination := range v {
			path = append(path, string(destination.(ferrymq.Destination)))
		}
		value = path
	case int64:
		switch as {
		case reflect.TypeFor[int]():
			value = int(v)
		case reflect.TypeFor[time.Time]():
			return reflect.ValueOf(time.UnixMilli(v)), v != 0
		case reflect.TypeFor[time.Duration]():
			return reflect.ValueOf(time.Duration(v) * time.Millisecond), math.Abs(float64(v)) < 9e12
		}
	}
	if reflect.TypeOf(value).Kind() != as.Kind() && as.Kind() != reflect.Interface || !reflect.ValueOf(value).CanConvert(as) {
		return reflect.Value{}, false
	}
	return reflect.ValueOf(value).Convert(as), true
}

func TestFieldCasesThroughTypedMethods(t *testing.T) {
	all, expressed := fieldCases(), 0
	for _, c := range all {
		t.Run(fmt.Sprint("line ", c.Line), func(t *testing.T) {
			message, builder := empty(), ferrymq.NewMessageBuilder()
			setter, getter := method(message, c.Set, "set"), method(message, c.Read, "get", "is")
			equal(t, []bool{setter.IsValid(), getter.IsValid()}, []bool{c.Expected != "read_only", true})
			if !setter.IsValid() {
				expressed++
				return
			}
			value, can := typed(c.Value, setter.Type().In(0))
			if !can {
				return
			}
			expressed++
			method(builder, c.Set, "with").Call([]reflect.Value{value})
			built, err := builder.Build()
			checkCase(t, c, built, err)
			err, _ = setter.Call([]reflect.Value{value})[0].Interface().(error)
			if checkCase(t, c, message, err); err != nil {
				return
			}
			got := getter.Call(nil)
			if len(got) == 2 {
				equal(t, got[1].Bool(), c.Expected != "none")
			}
			if want, can := typed(c.Expected, got[0].Type()); can {
				equal(t, got[0].Interface(), want.Interface())
			}
		})
	}
	equal(t, expressed > len(all)*2/3, true)
}

func TestFieldCasesTravel(t *testing.T) {
	f := onBroker(t)
	consumer := f.consumer()
	for _, c := range fieldCases() {
		if c.Travels {
			builder := ferrymq.NewMessageBuilder().WithField(c.Set, must(cases.Parse(c.Value)))
			must(f.producer.Send(f.ctx, must(builder.Build())))
			message := must(consumer.Receive(f.ctx))
			ok(t, c.Check(message))
			ok(t, message.Ack())
		}
	}
}

type typedJSON struct {
	Type  string
	Value json.RawMessage
}

func (j typedJSON) value() any {
	target := reflect.New(reflect.TypeOf(map[string]any{
		"boolean": false, "byte": int8(0), "short": int16(0), "int": int32(0), "long": int64(0),
		"float": float32(0), "double": 0.0, "string": "",
	}[j.Type]))
	must(0, json.Unmarshal(j.Value, target.Interface()))
	return target.Elem().Interface()
}

func TestSelectorCases(t *testing.T) {
	lines := bytes.Split(bytes.TrimSpace(must(os.ReadFile("../../tests/cases/selectors.jsonl"))), []byte("\n"))
	for _, line := range lines {
		var c struct {
			Selector, Expect string
			Properties       map[string]typedJSON
			Headers          map[string]any
		}
		ok(t, json.Unmarshal(line, &c))
		selector, err := ferrymq.NewSelector(c.Selector)
		if c.Expect == "invalid" {
			fails(t, err, ferrymq.ErrInvalidArgument, "")
			continue
		}
		ok(t, err)
		message := empty()
		for name, property := range c.Properties {
			ok(t, message.SetProperty(name, property.value()))
		}
		for name, value := range c.Headers {
			if number, is := value.(float64); is {
				value = int(number)
			}
			ok(t, message.SetField(map[string]ferrymq.Field{"type": ferrymq.FieldType, "priority": ferrymq.FieldPriority,
				"correlation_id": ferrymq.FieldCorrelationID, "persistent": ferrymq.FieldPersistent}[name], value))
		}
		if must(selector.Matches(message)) != (c.Expect == "match") {
			t.Errorf("wrong result for %s", line)
		}
		selector.Dispose()
		equal(t, selector.IsDisposed(), true)
		fails(t, failure(selector.Matches(message)), ferrymq.ErrDisposed, "")
	}
}
