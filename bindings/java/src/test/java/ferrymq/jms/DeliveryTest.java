package ferrymq.jms;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.IllegalStateException;
import jakarta.jms.IllegalStateRuntimeException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidSelectorRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageFormatRuntimeException;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DeliveryTest extends OnBus {
  @Test
  void explicitModeSettlesEachMessageByItself() throws JMSException {
    String rejected = UUID.randomUUID().toString();
    send("acked", "nacked", rejected, "left", "five", "six");
    FerryConsumer consumer =
        connection.createSession(FerrySession.EXPLICIT_ACKNOWLEDGE).createConsumer(queue);
    List<FerryMessage> all = new ArrayList<>();
    while (all.size() < 6) {
      all.addAll(consumer.receiveBatch(6 - all.size(), PATIENCE));
    }
    assertFails("ILLEGAL_STATE", "copy", all.get(0).copy()::ack);
    for (int i : new int[] {0, 0, 4, 5}) {
      all.get(i).ack();
    }
    all.get(2).reject("no use");
    all.get(1).nack();
    FerryMessage again = consumer.receive(PATIENCE);
    assertEquals(1, again.getRedeliveryCount());
    again.acknowledge();
    consumer.close();
    assertFails("DISPOSED", "redelivered", all.get(3)::ack);
    assertEquals(List.of("left"), drain(queue));
    assertTrue(drain(session.createQueue("DLQ")).contains(rejected));
  }

  @Test
  void aScopedTransactionCommitsOrRollsBack() throws JMSException {
    send("a", "b");
    Queue results = newQueue();
    FerrySession transacted = connection.createSession(Session.SESSION_TRANSACTED);
    FerryConsumer consumer = transacted.createConsumer(queue);
    FerryProducer producer = transacted.createProducer(results);
    assertThrows(
        IOException.class,
        () ->
            transacted.inTransaction(
                () -> {
                  producer.send(consumer.receive(PATIENCE));
                  throw new IOException("the work failed");
                }));
    assertEquals(List.of(), drain(results));
    transacted.inTransaction(() -> producer.send(consumer.receive(PATIENCE)));
    producer.send(consumer.receive(PATIENCE));
    assertThrows(IllegalStateException.class, transacted::recover);
    transacted.close();
    assertEquals(List.of("a"), drain(results));
    assertEquals(List.of("b"), drain(queue));
  }

  @Test
  void selectorsAndBrowsers() throws JMSException {
    FerryProducer producer = session.createProducer(queue);
    for (int number = 1; number <= 3; number++) {
      Message message = session.createTextMessage("n" + number);
      message.setIntProperty("n", number);
      producer.sendNoWait(message);
    }
    producer.flush();
    try (QueueBrowser browser = session.createBrowser(queue, "n > 1")) {
      Enumeration<?> messages = browser.getEnumeration();
      assertEquals(2, Collections.list(messages).size());
    }
    try (FerryConsumer second = session.createConsumer(queue, "n = 2")) {
      assertEquals("n2", text(second));
    }
    assertEquals(List.of("n1", "n3"), drain(queue));
  }

  @Test
  void aReplyGoesToATemporaryQueue() throws JMSException {
    TemporaryQueue replies = session.createTemporaryQueue();
    Message request = session.createMessage();
    request.setJMSReplyTo(replies);
    session
        .createProducer(null)
        .send(
            roundTrip(request, Message.class).getJMSReplyTo(), session.createTextMessage("reply"));
    try (FerryConsumer consumer = session.createConsumer(replies)) {
      assertEquals("reply", text(consumer));
      assertThrows(IllegalStateException.class, replies::delete);
    }
    replies.delete();
    assertThrows(InvalidDestinationException.class, () -> session.createConsumer(replies));
  }

  @Test
  void anAnonymousProducerReachesMoreDestinationsThanItKeepsOpen() throws JMSException {
    FerrySession transacted = connection.createSession(Session.SESSION_TRANSACTED);
    FerryProducer producer = transacted.createProducer(null);
    producer.send(queue, session.createTextMessage("first"));
    for (int i = 0; i < 70; i++) {
      producer.send(newQueue(), session.createMessage());
    }
    producer.send(queue, session.createTextMessage("last"));
    transacted.commit();
    assertEquals(List.of("first", "last"), drain(queue));
    assertThrows(UnsupportedOperationException.class, () -> producer.send(session.createMessage()));
  }

  @ParameterizedTest
  @ValueSource(ints = {Session.AUTO_ACKNOWLEDGE, Session.SESSION_TRANSACTED})
  void completionsComeInOrderAndBeforeTheEnd(int mode) throws JMSException {
    Outcomes outcomes = new Outcomes(new LinkedBlockingQueue<>());
    FerrySession sending = connection.createSession(mode);
    FerryProducer producer = sending.createProducer(queue, Map.of("send_window", 50));
    for (int key = 0; key < 2000; key++) {
      FerryMessage message = FerryMessage.of("x");
      message.setCorrelationKey(key);
      producer.send(message, outcomes);
    }
    if (sending.getTransacted()) {
      sending.commit();
    } else {
      sending.close();
    }
    assertEquals(IntStream.range(0, 2000).boxed().toList(), List.copyOf(outcomes.seen()));
  }

  @Test
  void aFullQueueFailsEachKindOfSend(@TempDir Path folder) throws Exception {
    try (FerryConnection small =
        new FerryConnectionFactory(smallBus(folder))
            .setOption("when_full", "fail")
            .createConnection()) {
      FerryProducer producer = small.createSession().createProducer(queue);
      Message large = FerryMessage.of(new byte[2000]);
      producer.send(large);
      assertThrows(ResourceAllocationException.class, () -> producer.send(large));
      Outcomes outcomes = new Outcomes(new LinkedBlockingQueue<>());
      producer.sendAsIs(large, outcomes);
      assertEquals("FULL", take(outcomes.seen()));
      producer.sendNoWait(large);
      assertFails("FULL", "1 send", producer::flush);
    }
  }

  @Test
  void theSimplifiedApi() throws JMSException {
    try (JMSContext context = factory.createContext()) {
      context.setClientID("id-" + UUID.randomUUID());
      assertTrue(context.getClientID().startsWith("id-"));
      context
          .createProducer()
          .setProperty("qty", 3)
          .setJMSType("order")
          .setPriority(8)
          .send(queue, "text")
          .send(queue, Map.of("a", 1))
          .send(queue, new byte[] {1});
      try (JMSContext second = context.createContext(JMSContext.AUTO_ACKNOWLEDGE)) {
        JMSConsumer consumer =
            second.createConsumer(queue, "qty = 3 AND JMSType = 'order' AND JMSPriority = 8");
        assertThrows(
            MessageFormatRuntimeException.class,
            () -> consumer.receiveBody(byte[].class, PATIENCE));
        assertEquals("text", consumer.receive(PATIENCE).getBody(String.class));
        assertEquals(Map.of("a", 1), consumer.receiveBody(Map.class, PATIENCE));
        assertArrayEquals(new byte[] {1}, consumer.receiveBodyNoWait(byte[].class));
      }
      assertThrows(IllegalStateRuntimeException.class, context::commit);
      assertThrows(IllegalStateRuntimeException.class, () -> context.setClientID("again"));
      assertThrows(
          InvalidSelectorRuntimeException.class, () -> context.createConsumer(queue, "a ="));
    }
    assertEquals(List.of(), drain(queue));
  }

  @Test
  void badInputGetsItsCause() throws Exception {
    assertFails(
        "INVALID_ARGUMENT",
        "unknown scheme",
        new FerryConnectionFactory("nonsense://x")::createConnection);
    assertFails(
        "INVALID_ARGUMENT", "U+0000", new FerryConnectionFactory("mem://a\0b")::createConnection);
    assertFails(
        "INVALID_ARGUMENT",
        "prefetch",
        new FerryConnectionFactory("mem://").setOption("prefech", 1)::createConnection);
    assertFails("INVALID_ARGUMENT", "session mode", () -> connection.createSession(9));
    assertFails(
        "INVALID_ARGUMENT", "priority", () -> session.createProducer(queue).setPriority(10));
    assertFails(
        "INVALID_ARGUMENT",
        "delivery_mode",
        () -> session.createProducer(queue).setDeliveryMode(0));
    assertFails("UNSUPPORTED", "not supported", () -> session.setMessageListener(message -> {}));
    assertThrows(InvalidDestinationException.class, () -> session.createQueue(""));
    assertThrows(InvalidDestinationException.class, () -> session.createQueue("topic://a"));
    assertThrows(InvalidDestinationException.class, () -> session.createConsumer(null));
    assertThrows(MessageFormatException.class, () -> session.createProducer(queue).send(null));
    session.close();
    assertFails("DISPOSED", "closed", session::createMessage);
  }

  @Test
  void aLostConnectionReachesTheExceptionListener() throws Exception {
    String url = "mem://" + UUID.randomUUID();
    BlockingQueue<JMSException> heard = new LinkedBlockingQueue<>();
    try (Connection doomed =
        new FerryConnectionFactory(url).setOption("reconnect", false).createConnection()) {
      doomed.setExceptionListener(heard::add);
      FerryConnectionFactory.destroyBus(url);
      assertEquals("CONNECTION", take(heard).getErrorCode());
    }
  }
}
