package ferrymq.jms.spec;

import static jakarta.jms.DeliveryMode.NON_PERSISTENT;
import static jakarta.jms.DeliveryMode.PERSISTENT;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.BytesMessage;
import jakarta.jms.InvalidDestinationRuntimeException;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageFormatRuntimeException;
import jakarta.jms.MessageNotWriteableRuntimeException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.TextMessage;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** {@link JMSProducer}. */
abstract class ContextProducerRules extends Rules {
  private JMSContext context;
  private JMSProducer producer;

  @BeforeEach
  void createProducer() {
    context = own(factory.createContext());
    producer = context.createProducer();
  }

  private static List<Object> settings(JMSProducer of) {
    return Arrays.asList(
        of.getDeliveryMode(),
        of.getPriority(),
        of.getTimeToLive(),
        of.getDeliveryDelay(),
        of.getDisableMessageID(),
        of.getDisableMessageTimestamp(),
        of.getAsync(),
        of.getJMSType(),
        of.getJMSCorrelationID(),
        of.getJMSReplyTo(),
        Set.copyOf(of.getPropertyNames()));
  }

  @Test
  void eachProducerHasItsOwnSettings() throws Exception {
    Completed completed = new Completed();
    assertSame(
        producer,
        producer
            .setDeliveryMode(NON_PERSISTENT)
            .setPriority(7)
            .setTimeToLive(LIFETIME)
            .setDeliveryDelay(1)
            .setAsync(completed)
            .setJMSType("order")
            .setJMSCorrelationID("basket")
            .setJMSReplyTo(topic)
            .setProperty("n", 1)
            .send(queue, "a"));
    assertUrgent(receive());
    assertEquals("a", text(take(completed.messages)));
    producer.setDisableMessageID(true).setDisableMessageTimestamp(true);
    assertEquals(
        List.of(
            NON_PERSISTENT,
            7,
            LIFETIME,
            1L,
            true,
            true,
            completed,
            "order",
            "basket",
            topic,
            Set.of("n")),
        settings(producer));
    assertEquals(
        Arrays.asList(PERSISTENT, 4, 0L, 0L, false, false, null, null, null, null, Set.of()),
        settings(context.createProducer()));
    assertNull(producer.setAsync(null).getAsync());
  }

  @Test
  void whatTheProducerSetsBeatsTheMessagesOwn() throws JMSException {
    Message message = context.createMessage();
    message.setJMSType("theirs");
    message.setJMSCorrelationID("kept");
    message.setIntProperty("beaten", 1);
    message.setIntProperty("kept", 2);
    producer
        .setJMSType("order")
        .setJMSReplyTo(topic)
        .setProperty("beaten", "three")
        .send(queue, message);
    Message received = receive();
    assertEquals(
        List.of("order", "kept", topic, "three", 2),
        List.of(
            received.getJMSType(),
            received.getJMSCorrelationID(),
            received.getJMSReplyTo(),
            received.getObjectProperty("beaten"),
            received.getObjectProperty("kept")));
    assertThrows(MessageNotWriteableRuntimeException.class, () -> producer.send(queue, received));

    assertTrue(producer.propertyExists("beaten"));
    assertFalse(producer.clearProperties().propertyExists("beaten"));
    producer.setJMSCorrelationIDAsBytes(new byte[] {1, 2}).send(queue, received);
    assertArrayEquals(new byte[] {1, 2}, producer.getJMSCorrelationIDAsBytes());
    assertArrayEquals(new byte[] {1, 2}, receive().getJMSCorrelationIDAsBytes());
  }

  @Test
  @QpidDeparts("the set can be changed")
  void thePropertyNamesCannotBeChanged() {
    Set<String> names = producer.setProperty("n", 1).getPropertyNames();
    assertEachThrows(
        UnsupportedOperationException.class,
        names::clear,
        () -> names.remove("n"),
        () -> names.iterator().remove());
  }

  @Test
  @QpidDeparts("the set is a copy")
  void thePropertyNamesAreALiveView() {
    Set<String> names = producer.getPropertyNames();
    producer.setProperty("n", 1);
    assertEquals(Set.of("n"), names);
    producer.clearProperties();
    assertEquals(Set.of(), names);
  }

  @Test
  void eachKindOfBodyBecomesItsKindOfMessage() throws JMSException {
    producer
        .send(queue, "a")
        .send(queue, new byte[] {1})
        .send(queue, Map.of("n", 1))
        .send(queue, (Serializable) 1L);
    producer
        .send(queue, (String) null)
        .send(queue, (byte[]) null)
        .send(queue, (Map<String, Object>) null)
        .send(queue, (Serializable) null);
    MessageConsumer consumer = session.createConsumer(queue);
    List<Object> bodies = new ArrayList<>();
    for (int i = 0; i < 8; i++) {
      Class<? extends Message> kind =
          List.of(TextMessage.class, BytesMessage.class, MapMessage.class, ObjectMessage.class)
              .get(i % 4);
      bodies.add(assertInstanceOf(kind, next(consumer)).getBody(Object.class));
    }
    assertArrayEquals(
        new Object[] {"a", new byte[] {1}, Map.of("n", 1), 1L, null, null, null, null},
        bodies.toArray());
  }

  @Test
  void eachMisuseHasItsException() {
    assertEachThrows(
        MessageFormatRuntimeException.class,
        () -> producer.send(queue, (Message) null),
        () -> producer.send(queue, Map.of("bad", List.of())),
        () -> producer.setProperty("bad", List.of()));
    assertEachThrows(
        InvalidDestinationRuntimeException.class,
        () -> producer.send(null, "a"),
        () -> producer.send(null, new byte[1]),
        () -> producer.send(null, context.createMessage()));
    assertEachThrows(
        IllegalArgumentException.class,
        () -> producer.setProperty(null, 1),
        () -> producer.setProperty("", 1));
    assertEachThrows(
        JMSRuntimeException.class,
        () -> producer.setDeliveryMode(-1),
        () -> producer.setPriority(10));
  }
}
