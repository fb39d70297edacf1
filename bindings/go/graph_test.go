package ferrymq_test

import (
	"strings"
	"testing"

	"ferrymq.invalid/ferrymq"
)

const envelope = `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/">` +
	`<s:Body><qty>1</qty></s:Body></s:Envelope>`

func formatted(t *testing.T, format string, body any) ferrymq.OutboundMessage {
	ok(t, ferrymq.RegisterSchema("go-order", []byte(`{"properties": {"qty": {"type": "integer"}}}`)))
	return must(ferrymq.NewMessageBuilder().WithFormat(format).BuildWithPayload(body))
}

func at(graph *ferrymq.Graph, path string) any {
	value, found, err := graph.Get(path)
	return present(must(value, err), found)
}

func TestEveryFormatIsReadAndWritten(t *testing.T) {
	f := onBroker(t)
	consumer := f.consumer(ferrymq.WithAcknowledge("auto"))
	trip := func(message ferrymq.Message) ferrymq.Message {
		must(f.producer.Send(f.ctx, message))
		return must(consumer.Receive(f.ctx))
	}
	for _, c := range []struct {
		format, path                 string
		body, before, after, changed any
	}{
		{"JMS:text", "", "a", "a", "b", "b"},
		{"JMS:bytes", "", []byte{1}, []byte{1}, []byte{0}, []byte{0}},
		{"JMS:map", "a", ferrymq.Map{"a": true}, true, 2.5, ferrymq.Map{"a": 2.5}},
		{"JMS:stream", "[2]", ferrymq.Stream{true, "two"}, "two", nil, ferrymq.Stream{true, nil}},
		{"JMS:object", "", ferrymq.JavaObject{1}, []byte{1}, []byte{2}, ferrymq.JavaObject{2}},
		{"JSON:", "a[1]", `{"a": ["é"]}`, "é", ferrymq.Map{"b": true}, `{"a":[{"b":true}]}`},
		{"JSON:go-order", "qty", []byte(`{"qty": 1}`), int32(1), 2, []byte(`{"qty":2}`)},
		{"XML:", "a/@id", `<a id="1">x</a>`, "1", "<", `<a id="&lt;">x</a>`},
		{"SOAP:", "Envelope/Body/qty", envelope, "1", 2, strings.Replace(envelope, ">1<", ">2<", 1)},
	} {
		received := trip(formatted(t, c.format, c.body))
		graph := must(received.Graph())
		equal(t, []any{received.IsWellFormed(), graph.Format(), at(graph, c.path)}, []any{true, c.format, c.before})
		ok(t, graph.Set(c.path, c.after))
		message := must(received.Clone())
		ok(t, message.SetGraph(graph, ""))
		equal(t, trip(message).GetPayload(), c.changed)
		equal(t, must(message.GraphBytes()), must(graph.Bytes()))
	}
}

func TestConversionsAndPathsOfATree(t *testing.T) {
	message := text(`{"order": {"sku": "A", "note": null}}`)
	graph := must(message.NewGraph("JSON:"))
	untouched := must(graph.Convert(""))
	ok(t, graph.Delete("order/note"))
	equal(t, []any{at(graph, "order/note"), at(untouched, "order/note")}, []any{"not present", nil})
	fails(t, graph.Set("order[x]", 1), ferrymq.ErrInvalidArgument, "order[x]")
	equal(t, string(must(must(graph.Convert("XML:")).Bytes())), "<order><sku>A</sku></order>")
	ok(t, message.SetGraph(graph, "JMS:map"))
	equal(t, message.GetPayload(), ferrymq.Map{"order": ferrymq.Map{"sku": "A"}})
	ok(t, message.SetGraph(nil, ""))
	equal(t, must(message.Graph()) == nil, true)

	built, long := must(ferrymq.NewGraph("JSON:")), strings.Repeat("x", 5000)
	ok(t, built.Set("a/b", long))
	equal(t, at(must(ferrymq.ParseGraph("JSON:", must(built.Bytes()))), "a/b"), long)
	built.Dispose()
	equal(t, built.IsDisposed(), true)
	fails(t, failure(built.Bytes()), ferrymq.ErrDisposed, "disposed")
}

func TestEachTreeErrorIsDistinctAndStopsASend(t *testing.T) {
	f := onBroker(t)
	for _, c := range []struct {
		format, body string
		kind         error
	}{
		{"Bean:", "{}", ferrymq.ErrUnsupportedFormat},
		{"JSON:never-registered", "{}", ferrymq.ErrSchemaNotFound},
		{"JSON:go-order", `{"qty": "x"}`, ferrymq.ErrFormatMismatch},
		{"SOAP:", "<a/>", ferrymq.ErrFormatMismatch},
		{"JSON:", "", ferrymq.ErrUnparsable},
		{"XML:", "<a>", ferrymq.ErrUnparsable},
	} {
		message := formatted(t, c.format, c.body)
		equal(t, message.IsWellFormed(), false)
		for _, err := range []error{
			failure(message.Graph()), message.CheckFormat(), failure(message.GraphBytes()),
			failure(text(c.body).NewGraph(c.format)), failure(ferrymq.ParseGraph(c.format, []byte(c.body))),
			failure(f.producer.Send(f.ctx, message)),
		} {
			fails(t, err, c.kind, "")
		}
	}
}
