package ferrymq.jms.spec;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.DUPS_OK_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.BytesMessage;
import jakarta.jms.ExceptionListener;
import jakarta.jms.IllegalStateRuntimeException;
import jakarta.jms.InvalidClientIDRuntimeException;
import jakarta.jms.InvalidDestinationRuntimeException;
import jakarta.jms.InvalidSelectorRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageFormatRuntimeException;
import jakarta.jms.MessageListener;
import jakarta.jms.ObjectMessage;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@link JMSContext} and {@link JMSConsumer}. */
abstract class ContextRules extends Rules {
  private JMSContext context(int mode) {
    return own(factory.createContext(mode));
  }

  private JMSContext namedContext() {
    JMSContext named = own(factory.createContext());
    named.setClientID(name);
    return named;
  }

  private static String body(JMSConsumer consumer) {
    return consumer.receiveBody(String.class, PATIENCE);
  }

  @Test
  void aContextHasTheModeThatWasAskedFor() {
    JMSContext plain = own(factory.createContext(ConnectionRules.USER, ConnectionRules.PASSWORD));
    assertEquals(AUTO_ACKNOWLEDGE, plain.getSessionMode());
    for (int mode :
        List.of(AUTO_ACKNOWLEDGE, CLIENT_ACKNOWLEDGE, DUPS_OK_ACKNOWLEDGE, SESSION_TRANSACTED)) {
      for (JMSContext made :
          List.of(
              own(plain.createContext(mode)),
              own(factory.createContext(ConnectionRules.USER, ConnectionRules.PASSWORD, mode)))) {
        assertEquals(
            List.of(mode, mode == SESSION_TRANSACTED),
            List.of(made.getSessionMode(), made.getTransacted()));
      }
    }
    assertEachThrows(
        JMSRuntimeException.class, () -> factory.createContext(-1), () -> plain.createContext(-1));
  }

  @Test
  void contextsShareAConnectionUntilTheLastCloses() throws JMSException {
    JMSContext first = namedContext();
    ExceptionListener listener = failure -> {};
    first.setExceptionListener(listener);
    TemporaryQueue temporary = first.createTemporaryQueue();
    JMSContext second = own(first.createContext(AUTO_ACKNOWLEDGE));
    first.close();
    assertEquals(name, second.getClientID());
    assertSame(listener, second.getExceptionListener());
    assertEquals(
        connection.getMetaData().getJMSProviderName(), second.getMetaData().getJMSProviderName());
    send(temporary, "still there");
    assertEquals("still there", body(second.createConsumer(temporary)));
    assertThrows(InvalidClientIDRuntimeException.class, this::namedContext);
    second.close();
    assertEquals(name, namedContext().getClientID());
  }

  @Test
  @QpidDeparts("the second close closes the connection that they share")
  void closingAContextTwiceLeavesTheOthersOpen() throws JMSException {
    JMSContext first = context(AUTO_ACKNOWLEDGE);
    JMSContext second = own(first.createContext(AUTO_ACKNOWLEDGE));
    first.close();
    first.close();
    second.createProducer().send(queue, "a");
    assertHolds(queue, "a");
  }

  @Test
  void aConsumerStartsTheConnectionUnlessToldNotTo() throws JMSException {
    JMSContext context = context(AUTO_ACKNOWLEDGE);
    assertTrue(context.getAutoStart());
    context.setAutoStart(false);
    assertFalse(context.getAutoStart());
    JMSConsumer consumer = context.createConsumer(context.createQueue(queue.getQueueName()));
    send(queue, "a", "b");
    assertNull(consumer.receive(MOMENT));
    context.start();
    assertEquals("a", body(consumer));
    context.stop();
    assertNull(consumer.receiveBody(String.class, MOMENT));
    context.setAutoStart(true);
    context.createConsumer(topic);
    assertEquals("b", body(consumer));
  }

  @Test
  void aContextMakesEachKindOfMessage() throws JMSException {
    JMSContext context = context(AUTO_ACKNOWLEDGE);
    assertNull(roundTrip(context.createMessage(), Message.class).getBody(Object.class));
    assertNull(roundTrip(context.createTextMessage(), TextMessage.class).getText());
    assertEquals("a", roundTrip(context.createTextMessage("a"), TextMessage.class).getText());
    assertNull(roundTrip(context.createObjectMessage(), ObjectMessage.class).getObject());
    assertEquals(1, roundTrip(context.createObjectMessage(1), ObjectMessage.class).getObject());
    assertEquals(0, roundTrip(context.createBytesMessage(), BytesMessage.class).getBodyLength());
    assertEquals(
        Set.of(), namesIn(roundTrip(context.createMapMessage(), MapMessage.class).getMapNames()));
    assertThrows(
        MessageEOFException.class,
        roundTrip(context.createStreamMessage(), StreamMessage.class)::readObject);
  }

  @Test
  void eachFormOfReceiveGivesTheNextMessage() throws Exception {
    JMSConsumer consumer = context(AUTO_ACKNOWLEDGE).createConsumer(queue);
    assertNull(consumer.receiveNoWait());
    assertNull(consumer.receiveBodyNoWait(String.class));
    sendNumbers(queue, 7);
    assertEquals(
        List.of("1", "2", "3", "4", "5", "6"),
        List.of(
            text(consumer.receive()),
            text(consumer.receive(0)),
            text(consumer.receiveNoWait()),
            consumer.receiveBody(String.class),
            consumer.receiveBody(String.class, 0),
            consumer.receiveBodyNoWait(String.class)));
    BlockingQueue<Message> heard = new LinkedBlockingQueue<>();
    MessageListener listener = heard::add;
    consumer.setMessageListener(listener);
    assertSame(listener, consumer.getMessageListener());
    assertEquals("7", text(take(heard)));
    consumer.close();
    assertHolds(queue);
  }

  private JMSConsumer afterARefusedBody(JMSContext context) throws JMSException {
    send(queue, "a", "b");
    JMSConsumer consumer = context.createConsumer(queue);
    assertThrows(
        MessageFormatRuntimeException.class, () -> consumer.receiveBody(Map.class, PATIENCE));
    return consumer;
  }

  @ParameterizedTest
  @ValueSource(ints = {AUTO_ACKNOWLEDGE, DUPS_OK_ACKNOWLEDGE})
  void aRefusedBodyComesAgainUnmarked(int mode) throws JMSException {
    JMSConsumer consumer = afterARefusedBody(context(mode));
    assertThrows(
        MessageFormatRuntimeException.class, () -> consumer.receiveBodyNoWait(byte[].class));
    assertDelivery("a", 1, consumer.receive(PATIENCE));
    assertEquals("b", body(consumer));
  }

  @Test
  void aRefusedBodyWasNeverDelivered() throws JMSException {
    JMSContext context = context(AUTO_ACKNOWLEDGE);
    JMSConsumer consumer = afterARefusedBody(context);
    context.stop();
    assertNull(consumer.receiveNoWait());
    consumer.close();
    assertDelivery("a", 1, receive());
  }

  @Test
  void aRefusedBodyCountsAsDeliveredInClientMode() throws JMSException {
    JMSContext context = context(CLIENT_ACKNOWLEDGE);
    JMSConsumer consumer = afterARefusedBody(context);
    assertEquals("b", body(consumer));
    context.recover();
    assertDelivery("a", 2, consumer.receive(PATIENCE));
  }

  @Test
  void aRefusedBodyCountsAsDeliveredInATransaction() throws JMSException {
    JMSContext context = context(SESSION_TRANSACTED);
    JMSConsumer consumer = afterARefusedBody(context);
    assertEquals("b", body(consumer));
    context.rollback();
    assertDelivery("a", 2, consumer.receive(PATIENCE));
  }

  private void checkHasNoBodyToReceive(Message message) {
    JMSContext context = context(AUTO_ACKNOWLEDGE);
    context.createProducer().send(queue, message);
    try (JMSConsumer consumer = context.createConsumer(queue)) {
      assertThrows(
          MessageFormatRuntimeException.class, () -> consumer.receiveBody(Object.class, PATIENCE));
      assertNotNull(consumer.receive(PATIENCE));
    }
  }

  @Test
  void aStreamHasNoBodyToReceive() throws JMSException {
    StreamMessage stream = session.createStreamMessage();
    stream.writeInt(1);
    checkHasNoBodyToReceive(stream);
  }

  @Test
  @QpidDeparts("receiveBody consumes the message, and gives null")
  void anEmptyMessageHasNoBodyToReceive() throws JMSException {
    checkHasNoBodyToReceive(session.createMessage());
    checkHasNoBodyToReceive(session.createTextMessage());
  }

  @ParameterizedTest
  @ValueSource(ints = {CLIENT_ACKNOWLEDGE, SESSION_TRANSACTED})
  void aContextSettlesAsASessionDoes(int mode) throws JMSException {
    send(queue, "a", "b");
    try (JMSContext context = context(mode)) {
      Runnable undo = context.getTransacted() ? context::rollback : context::recover;
      JMSConsumer consumer = context.createConsumer(queue);
      assertEquals("a", body(consumer));
      undo.run();
      assertEquals("a", body(consumer));
      context.acknowledge();
      if (context.getTransacted()) {
        context.commit();
      }
      assertEquals("b", body(consumer));
    }
    assertHolds(queue, "b");
  }

  @Test
  void aContextSelectsAndBrowses() throws JMSException {
    sendNumbers(queue, 2);
    JMSContext context = context(AUTO_ACKNOWLEDGE);
    context.start();
    assertEquals(List.of("1", "2"), browse(context.createBrowser(queue)));
    assertEquals(List.of("2"), browse(context.createBrowser(queue, "n = 2")));
    JMSConsumer consumer = context.createConsumer(queue, "n = 2");
    assertEquals(List.of("n = 2", "2"), List.of(consumer.getMessageSelector(), body(consumer)));
  }

  @Test
  void aContextHasEachKindOfSubscription() throws JMSException {
    JMSContext context = namedContext();
    Topic same = context.createTopic(topic.getTopicName());
    List<JMSConsumer> all =
        List.of(
            context.createDurableConsumer(same, "a"),
            context.createSharedConsumer(same, "b"),
            context.createSharedDurableConsumer(same, "c"));
    List<JMSConsumer> some =
        List.of(
            context.createConsumer(same, "n = 2", true),
                context.createDurableConsumer(same, "d", "n = 2", true),
            context.createSharedConsumer(same, "e", "n = 2"),
                context.createSharedDurableConsumer(same, "f", "n = 2"));
    sendNumbers(topic, 2);
    all.forEach(consumer -> assertEquals("1", body(consumer)));
    some.forEach(consumer -> assertEquals("2", body(consumer)));
    all.forEach(JMSConsumer::close);
    context.unsubscribe("a");
    assertNull(context.createDurableConsumer(same, "a").receiveNoWait());
    assertEquals("2", body(context.createSharedDurableConsumer(same, "c")));

    TemporaryTopic temporary = context.createTemporaryTopic();
    JMSConsumer listening = context.createConsumer(temporary);
    send(temporary, "brief");
    assertEquals("brief", body(listening));
  }

  @Test
  void eachMisuseHasItsUncheckedException() {
    JMSContext context = context(AUTO_ACKNOWLEDGE);
    assertEachThrows(
        IllegalStateRuntimeException.class,
        context::commit,
        context::rollback,
        context(SESSION_TRANSACTED)::recover,
        () -> context.createDurableConsumer(topic, name),
        () -> context.setClientID(name));
    assertEachThrows(
        InvalidDestinationRuntimeException.class,
        () -> context.createConsumer(null),
        () -> context.createBrowser(null),
        () -> context.createSharedConsumer(null, name),
        () -> context.createSharedDurableConsumer(null, name),
        () -> context.unsubscribe(name));
    assertEachThrows(
        InvalidSelectorRuntimeException.class,
        () -> context.createConsumer(queue, "=n"),
        () -> context.createBrowser(queue, "=n"),
        () -> context.createSharedConsumer(topic, name, "=n"));
  }

  @Test
  void noListenerCanEndItsOwnContext() throws Exception {
    JMSContext context = context(SESSION_TRANSACTED);
    BlockingQueue<Object> outcomes = new LinkedBlockingQueue<>();
    context
        .createProducer()
        .setAsync(
            new Completed(
                message ->
                    List.<Executable>of(context::commit, context::rollback, context::close)
                        .forEach(call -> outcomes.add(outcomeOf(call)))))
        .send(queue, "a");
    for (int i = 0; i < 3; i++) {
      assertInstanceOf(IllegalStateRuntimeException.class, take(outcomes));
    }
    context.commit();
    context
        .createConsumer(queue)
        .setMessageListener(
            message ->
                List.<Executable>of(context::stop, context::close)
                    .forEach(call -> outcomes.add(outcomeOf(call))));
    for (int i = 0; i < 2; i++) {
      assertInstanceOf(IllegalStateRuntimeException.class, take(outcomes));
    }
  }
}
