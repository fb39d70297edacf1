package ferrymq.jms;

import static io.opentelemetry.api.common.AttributeKey.longKey;
import static io.opentelemetry.api.common.AttributeKey.stringKey;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanContext;
import io.opentelemetry.api.trace.SpanKind;
import io.opentelemetry.api.trace.StatusCode;
import io.opentelemetry.sdk.testing.junit5.OpenTelemetryExtension;
import io.opentelemetry.sdk.trace.data.SpanData;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import java.util.List;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.logging.Level;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class ObservabilityTest extends OnBus {
  @RegisterExtension static final OpenTelemetryExtension SDK = OpenTelemetryExtension.create();

  private OpenTelemetryTracing tracing;

  @BeforeEach
  void install() {
    tracing = OpenTelemetryTracing.install(SDK.getOpenTelemetry());
  }

  @AfterEach
  void uninstall() {
    tracing.close();
  }

  private static List<SpanData> spans(String verb) {
    return SDK.getSpans().stream().filter(span -> span.getName().startsWith(verb)).toList();
  }

  @Test
  void framesAreLoggedInOrderAtTheLevelTrace() throws Exception {
    Logger logger = Logger.getLogger("ferrymq");
    var records = new LinkedBlockingQueue<LogRecord>();
    logger.setLevel(Level.FINER);
    logger.setFilter(record -> !records.add(record));
    try (FerryConnection traced = factory.setOption("client_id", "traced").createConnection()) {
      traced.createSession().createProducer(queue);
      for (String frame : List.of("-> open(", "-> begin(", "-> attach(", "<- attach(")) {
        LogRecord record;
        do {
          record = take(records);
        } while (!record.getMessage().startsWith("traced [0] " + frame));
        assertEquals(Level.FINER, record.getLevel());
      }
    } finally {
      logger.setLevel(null);
      logger.setFilter(null);
    }
  }

  @Test
  void countersFollowMessages() throws JMSException {
    send("a", "b");
    try (FerryConsumer consumer = session.createConsumer(queue)) {
      text(consumer);
      assertEquals(1, consumer.getCounters().getReceived());
      assertEquals(1L, consumer.getCounters().asMap().get("acknowledged"));
    }
    ClientCounters totals = connection.getCounters();
    assertEquals(
        List.of(2L, 1L, 1L),
        List.of(totals.getConfirmed(), totals.getReceived(), totals.getConnected()));
  }

  @Test
  void aProducerWithNoDestinationCountsOverLinksThatItHasClosed() throws JMSException {
    FerryProducer producer = session.createProducer(null);
    assertEquals(0, producer.getCounters().getSent());
    for (int count = 0; count < 70; count++) {
      producer.send(newQueue(), session.createTextMessage("a"));
    }
    assertEquals(70, producer.getCounters().getConfirmed());
  }

  @Test
  void aSendCarriesItsSpanAndLeavesTheMessageAlone() throws JMSException {
    Message sent = session.createTextMessage("a");
    Message received = roundTrip(sent, Message.class);
    SpanData send = spans("send").get(0);
    SpanData receive = spans("receive").get(0);

    assertFalse(sent.propertyExists("traceparent"));
    assertEquals("a", received.getBody(String.class));
    assertEquals("send " + queue.getQueueName(), send.getName());
    assertEquals(SpanKind.PRODUCER, send.getKind());
    for (SpanData span : List.of(send, receive)) {
      assertEquals(
          sent.getJMSMessageID(), span.getAttributes().get(stringKey("messaging.message.id")));
    }
    SpanContext carried = Span.fromContext(tracing.extract(received)).getSpanContext();
    assertEquals(send.getSpanId(), carried.getSpanId());
    assertEquals(carried, receive.getLinks().get(0).getSpanContext());
  }

  @Test
  void aBatchHasOneSpanWithALinkForEachMessage() throws JMSException {
    send("a", "b", "c");
    try (FerryConsumer consumer = session.createConsumer(queue)) {
      while (consumer.getCounters().getPrefetched() < 3) {
        Thread.onSpinWait();
      }
      consumer.receiveBatch(3, PATIENCE);
    }
    assertEquals(1, spans("receive").size());
    SpanData batch = spans("receive").get(0);
    assertEquals(3L, batch.getAttributes().get(longKey("messaging.batch.message_count")));
    assertEquals(
        spans("send").stream().map(SpanData::getSpanId).toList(),
        batch.getLinks().stream().map(link -> link.getSpanContext().getSpanId()).toList());
  }

  @Test
  void aListenerWorksWithinASpanThatRecordsItsFailure() throws Exception {
    send("a");
    var current = new LinkedBlockingQueue<String>();
    List<String> seen;
    try (FerryConsumer consumer = session.createConsumer(queue)) {
      consumer.setMessageListener(
          listener(
              message -> {
                current.add(Span.current().getSpanContext().getSpanId());
                assertTrue(message.getJMSRedelivered(), "the first try fails");
              }));
      seen = List.of(take(current), take(current));
    }
    assertEquals(seen, spans("process").stream().map(SpanData::getSpanId).toList());
    assertEquals(
        List.of(StatusCode.ERROR, StatusCode.UNSET),
        spans("process").stream().map(span -> span.getStatus().getStatusCode()).toList());
    assertEquals(spans("send").get(0).getSpanId(), spans("process").get(1).getParentSpanId());
    assertEquals(List.of(), spans("receive"));
  }

  @Test
  void nothingIsTracedOnceItIsClosed() throws JMSException {
    tracing.close();
    Message received = roundTrip(session.createMessage(), Message.class);
    assertNull(received.getStringProperty("traceparent"));
    assertEquals(List.of(), SDK.getSpans());
  }
}
