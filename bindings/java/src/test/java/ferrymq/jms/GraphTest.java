package ferrymq.jms;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.MessageFormatException;
import jakarta.jms.ObjectMessage;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class GraphTest extends OnBus {
  private static final String ENVELOPE =
      "<s:Envelope xmlns:s=\"http://schemas.xmlsoap.org/soap/envelope/\">"
          + "<s:Body><qty>1</qty></s:Body></s:Envelope>";

  @BeforeAll
  static void register() throws JMSException {
    Graph.registerSchema("java-order", "{\"properties\": {\"qty\": {\"type\": \"integer\"}}}");
  }

  private static FerryMessage formatted(String format, Object body) throws JMSException {
    FerryMessage message = FerryMessage.of(body);
    message.setFormat(format);
    return message;
  }

  private void change(
      String format, Object body, String path, Object before, Object after, String serialized)
      throws JMSException {
    FerryMessage received = roundTrip(formatted(format, body), FerryMessage.class);
    try (Graph graph = received.getGraph()) {
      assertTrue(received.isWellFormed());
      assertEquals(format, graph.getFormat());
      assertArrayEquals(new Object[] {before}, new Object[] {graph.get(path)});
      graph.set(path, after);
      assertFails("READ_ONLY", "read-only", () -> received.setGraph(graph, null));
      FerryMessage message = received.copy();
      message.setGraph(graph, null);
      FerryMessage changed = roundTrip(message, received.getClass());
      assertEquals(serialized, new String(changed.getGraphBytes(), UTF_8));
      assertEquals(serialized, new String(graph.toBytes(), UTF_8));
    }
  }

  @Test
  void everyFormatIsReadAndWritten() throws JMSException {
    change("JMS:text", "a", "", "a", "b", "b");
    change("JMS:bytes", new byte[] {1}, "", new byte[] {1}, new byte[] {'b'}, "b");
    change("JMS:map", Map.of("a", Map.of("b", 1)), "a/b", 1, 2.5, "{\"a\":{\"b\":2.5}}");
    change("JMS:stream", List.of(1, "two"), "[2]", "two", null, "[1,null]");
    change("JSON:", "{\"a\": [\"é\"]}", "a[1]", "é", Map.of("b", true), "{\"a\":[{\"b\":true}]}");
    change("JSON:java-order", "{\"qty\": 1}".getBytes(UTF_8), "qty", 1, 2, "{\"qty\":2}");
    change("XML:", "<a id=\"1\">x</a>", "a/@id", "1", "<", "<a id=\"&lt;\">x</a>");
    change("SOAP:", ENVELOPE, "Envelope/Body/qty", "1", 2, ENVELOPE.replace(">1<", ">2<"));

    Graph object = ((FerryMessage) session.createObjectMessage("kept")).getGraph();
    assertEquals("JMS:object", object.getFormat());
    FerryMessage copy = FerryMessage.of(null).withGraph(object, null);
    assertEquals("kept", roundTrip(copy, ObjectMessage.class).getObject());
    assertNull(copy.withGraph(null, null).getGraph());
  }

  @Test
  void conversionsAndPaths() throws JMSException {
    FerryMessage message = FerryMessage.of("{\"order\": {\"sku\": \"A\", \"note\": null}}");
    message.setProperty("kept", 3);
    Graph graph = message.newGraph("JSON:");
    Graph untouched = graph.convert(null);
    assertFalse(graph.delete("order/note").has("order/note"));
    assertTrue(untouched.has("order/note"));
    assertFails("INVALID_ARGUMENT", "order[x]", () -> graph.get("order[x]"));
    assertEquals("<order><sku>A</sku></order>", new String(graph.convert("XML:").toBytes(), UTF_8));
    assertFails("CONVERSION", "withGraph", () -> message.setGraph(graph, "JMS:map"));
    MapMessage map = assertInstanceOf(MapMessage.class, message.withGraph(graph, "JMS:map"));
    assertEquals(Map.of("sku", "A"), map.getObject("order"));
    assertEquals(3, map.getIntProperty("kept"));

    Graph built = Graph.create("JSON:").set("a/b", "x".repeat(5000));
    assertEquals("x".repeat(5000), Graph.parse("JSON:", built.toBytes()).get("a/b"));
    built.close();
    assertFails("DISPOSED", "closed", built::toBytes);
  }

  @Test
  void bytesThatAreWrittenAfterATreeAreCheckedAgain() throws JMSException {
    FerryMessage message = FerryMessage.of(new byte[0]).withGraph(Graph.parse("JSON:", "[]"), null);
    ((BytesMessage) message).writeByte((byte) ']');
    assertFails("UNPARSABLE", "not well formed", () -> session.createProducer(queue).send(message));
  }

  @ParameterizedTest
  @CsvSource({
    "Bean:, {}, UNSUPPORTED_FORMAT",
    "JSON:never-registered, {}, SCHEMA_NOT_FOUND",
    "JSON:java-order, {\"qty\": true}, FORMAT_MISMATCH",
    "SOAP:, <a/>, FORMAT_MISMATCH",
    "JSON:, {, UNPARSABLE",
    "XML:, <a>, UNPARSABLE"
  })
  void eachErrorIsDistinctAndStopsASend(String format, String body, String code)
      throws JMSException {
    FerryMessage message = formatted(format, body);
    assertFalse(message.isWellFormed());
    List<Executable> calls =
        List.of(
            message::getGraph,
            message::checkFormat,
            message::getGraphBytes,
            () -> FerryMessage.of(body).newGraph(format),
            () -> Graph.parse(format, body),
            () -> session.createProducer(queue).send(message));
    for (Executable call : calls) {
      assertInstanceOf(MessageFormatException.class, assertFails(code, "", call));
    }
  }
}
