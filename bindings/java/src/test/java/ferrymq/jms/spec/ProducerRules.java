package ferrymq.jms.spec;

import static jakarta.jms.DeliveryMode.NON_PERSISTENT;
import static jakarta.jms.DeliveryMode.PERSISTENT;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotSame;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.BytesMessage;
import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@link MessageProducer}, and asynchronous sends. */
abstract class ProducerRules extends Rules {
  @Test
  void aProducerHasDefaultsThatItAppliesToEachSend() throws JMSException {
    MessageProducer producer = session.createProducer(queue);
    assertEquals(List.of(queue, PERSISTENT, 4, 0L, 0L, false, false), settings(producer));
    producer.setDeliveryMode(NON_PERSISTENT);
    producer.setPriority(7);
    producer.setTimeToLive(LIFETIME);
    producer.setDeliveryDelay(1);
    producer.send(session.createMessage());
    assertUrgent(receive());
    producer.setDisableMessageID(true);
    producer.setDisableMessageTimestamp(true);
    assertEquals(List.of(queue, NON_PERSISTENT, 7, LIFETIME, 1L, true, true), settings(producer));
    producer.send(session.createTextMessage("with hints"));
    assertEquals("with hints", text(receive()));
  }

  private static List<Object> settings(MessageProducer producer) throws JMSException {
    return List.of(
        producer.getDestination(),
        producer.getDeliveryMode(),
        producer.getPriority(),
        producer.getTimeToLive(),
        producer.getDeliveryDelay(),
        producer.getDisableMessageID(),
        producer.getDisableMessageTimestamp());
  }

  @Test
  void eachFormOfSendCarriesItsArguments() throws Exception {
    MessageProducer bound = session.createProducer(queue);
    MessageProducer free = session.createProducer(null);
    assertNull(free.getDestination());
    Completed completed = new Completed();
    MessageConsumer consumer = session.createConsumer(queue);
    for (Handler plain :
        List.<Handler>of(
            message -> bound.send(message), message -> bound.send(message, completed),
            message -> free.send(queue, message),
                message -> free.send(queue, message, completed))) {
      plain.handle(session.createMessage());
      assertOrdinary(next(consumer));
    }
    for (Handler urgent :
        List.<Handler>of(
            message -> bound.send(message, NON_PERSISTENT, 7, LIFETIME),
            message -> bound.send(message, NON_PERSISTENT, 7, LIFETIME, completed),
            message -> free.send(queue, message, NON_PERSISTENT, 7, LIFETIME),
            message -> free.send(queue, message, NON_PERSISTENT, 7, LIFETIME, completed))) {
      urgent.handle(session.createMessage());
      assertUrgent(next(consumer));
    }
    session.close();
    assertEquals(4, completed.messages.size());
  }

  @Test
  void eachMisuseHasItsException() throws JMSException {
    MessageProducer bound = session.createProducer(queue);
    MessageProducer free = session.createProducer(null);
    Message message = session.createMessage();
    Completed completed = new Completed();
    assertEachThrows(
        UnsupportedOperationException.class,
        () -> free.send(message),
        () -> free.send(message, PERSISTENT, 4, 0),
        () -> free.send(message, completed),
        () -> bound.send(queue, message),
        () -> bound.send(queue, message, PERSISTENT, 4, 0),
        () -> bound.send(queue, message, completed));
    assertEachThrows(
        InvalidDestinationException.class,
        () -> free.send(null, message),
        () -> free.send(null, message, completed));
    assertEachThrows(
        MessageFormatException.class,
        () -> bound.send(null),
        () -> free.send(queue, null, completed));
    assertEachThrows(
        IllegalArgumentException.class,
        () -> bound.send(message, null),
        () -> bound.send(message, PERSISTENT, 4, 0, null),
        () -> free.send(queue, message, null),
        () -> free.send(queue, message, PERSISTENT, 4, 0, null));
    assertEachThrows(
        JMSException.class,
        () -> bound.setDeliveryMode(-1),
        () -> bound.setPriority(-1),
        () -> bound.setPriority(10));
    assertHolds(queue);
    assertEquals(0, completed.messages.size() + completed.failures.size());
  }

  @Test
  void aSendRefusesABadModeOrPriority() throws JMSException {
    MessageProducer producer = session.createProducer(queue);
    Message message = session.createMessage();
    assertEachThrows(
        JMSException.class,
        () -> producer.send(message, -1, 4, 0),
        () -> producer.send(message, PERSISTENT, 10, 0));
  }

  @Test
  void anExpiredMessageIsNotDelivered() throws Exception {
    MessageProducer producer = session.createProducer(queue);
    producer.send(session.createTextMessage("stale"), PERSISTENT, 4, 1);
    producer.send(session.createTextMessage("fresh"), PERSISTENT, 4, LIFETIME);
    Thread.sleep(MOMENT);
    assertHolds(queue, "fresh");
  }

  @Test
  void aDelayedMessageWaitsForItsTime() throws JMSException {
    MessageProducer producer = session.createProducer(queue);
    producer.setDeliveryDelay(LIFETIME);
    producer.send(session.createTextMessage("much later"));
    assertFalse(session.createBrowser(queue).getEnumeration().hasMoreElements());
    producer.setDeliveryDelay(3 * MOMENT);
    Message sent = session.createTextMessage("later");
    producer.send(sent);
    assertEquals(sent.getJMSTimestamp() + 3 * MOMENT, sent.getJMSDeliveryTime());
    Message received = receive();
    assertTrue(System.currentTimeMillis() >= sent.getJMSDeliveryTime());
    assertEquals(sent.getJMSDeliveryTime(), received.getJMSDeliveryTime());
    assertHolds(queue);
  }

  @Test
  void aHigherPriorityGoesAhead() throws JMSException {
    MessageProducer producer = session.createProducer(queue);
    for (int priority : List.of(5, 9, 7)) {
      producer.send(session.createTextMessage("p" + priority), PERSISTENT, priority, 0);
    }
    assertHolds(queue, "p9", "p7", "p5");
  }

  @Test
  void completionsComeInOrderOnAnotherThread() throws Exception {
    Thread sender = Thread.currentThread();
    Completed completed = new Completed(message -> assertNotSame(sender, Thread.currentThread()));
    MessageProducer producer = session.createProducer(queue);
    String[] texts = IntStream.range(0, 50).mapToObj(String::valueOf).toArray(String[]::new);
    for (int i = 0; i < texts.length; i += 2) {
      producer.send(session.createTextMessage(texts[i]), completed);
      producer.send(session.createTextMessage(texts[i + 1]));
    }
    for (int i = 0; i < texts.length; i += 2) {
      Message message = take(completed.messages);
      assertEquals(texts[i], text(message));
      assertTrue(message.getJMSMessageID().startsWith("ID:"));
    }
    assertHolds(queue, texts);
  }

  @Test
  void aCompletionListenerCanReadItsBytes() throws Exception {
    BytesMessage message = session.createBytesMessage();
    message.writeInt(7);
    Completed completed = new Completed();
    session.createProducer(queue).send(message, completed);
    assertEquals(7, ((BytesMessage) take(completed.messages)).readInt());
  }

  /**
   * Gives the calls that must wait for a producer's completion listeners, and that those may not
   * make.
   */
  private Executable ending(String call, Session transacted, MessageProducer producer) {
    return Map.<String, Executable>of(
            "producer",
            producer::close,
            "session",
            transacted::close,
            "connection",
            connection::close,
            "commit",
            transacted::commit,
            "rollback",
            transacted::rollback)
        .get(call);
  }

  private void checkWaitsForCompletion(String call) throws Exception {
    Session transacted = connection.createSession(SESSION_TRANSACTED);
    MessageProducer producer = transacted.createProducer(queue);
    Gate gate = own(new Gate());
    producer.send(transacted.createMessage(), new Completed(gate));
    gate.assertHoldsUp(ending(call, transacted, producer));
  }

  @ParameterizedTest
  @ValueSource(strings = {"session", "connection"})
  void closingWaitsForCompletionListeners(String call) throws Exception {
    checkWaitsForCompletion(call);
  }

  @Test
  @QpidDeparts(value = "close returns while the listener is running", isRace = true)
  void closingAProducerWaitsForCompletionListeners() throws Exception {
    checkWaitsForCompletion("producer");
  }

  @Test
  @QpidDeparts(value = "commit returns while the listener is running", isRace = true)
  void aCommitWaitsForCompletionListeners() throws Exception {
    checkWaitsForCompletion("commit");
  }

  @Test
  @QpidDeparts(value = "rollback returns while the listener is running", isRace = true)
  void aRollbackWaitsForCompletionListeners() throws Exception {
    checkWaitsForCompletion("rollback");
  }

  @ParameterizedTest
  @ValueSource(strings = {"producer", "session", "connection", "commit", "rollback"})
  void aCompletionListenerCannotEndWhatItRunsIn(String call) throws Exception {
    Session transacted = connection.createSession(SESSION_TRANSACTED);
    MessageProducer producer = transacted.createProducer(queue);
    BlockingQueue<Object> outcomes = new LinkedBlockingQueue<>();
    producer.send(
        transacted.createTextMessage("a"),
        new Completed(message -> outcomes.add(outcomeOf(ending(call, transacted, producer)))));
    assertInstanceOf(IllegalStateException.class, take(outcomes));
    transacted.commit();
    assertHolds(queue, "a");
  }
}
