package ferrymq.jms.spec;

import static jakarta.jms.DeliveryMode.NON_PERSISTENT;
import static jakarta.jms.DeliveryMode.PERSISTENT;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ferrymq.jms.Calls;
import jakarta.jms.BytesMessage;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageNotWriteableException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.UUID;
import org.junit.jupiter.api.Test;

/** Header fields, properties, and other providers' messages. */
abstract class HeaderRules extends Rules {
  private static List<Object> stamps(Message message) throws JMSException {
    return List.of(
        message.getJMSMessageID(),
        message.getJMSTimestamp(),
        message.getJMSExpiration(),
        message.getJMSDeliveryTime(),
        message.getJMSDeliveryMode(),
        message.getJMSPriority(),
        message.getJMSDestination());
  }

  private Message withFalseStamps() throws JMSException {
    Message message = session.createMessage();
    message.setJMSMessageID("ID:mine");
    message.setJMSTimestamp(1);
    message.setJMSExpiration(2);
    message.setJMSDeliveryTime(3);
    message.setJMSDeliveryMode(NON_PERSISTENT);
    message.setJMSPriority(9);
    message.setJMSDestination(topic);
    message.setJMSRedelivered(true);
    return message;
  }

  @Test
  void eachFieldGivesBackWhatWasSet() throws JMSException {
    Message message = withFalseStamps();
    assertEquals(List.of("ID:mine", 1L, 2L, 3L, NON_PERSISTENT, 9, topic), stamps(message));
    assertTrue(message.getJMSRedelivered());
  }

  @Test
  void aSendReplacesWhatOnlyProvidersSet() throws JMSException {
    Message sent = withFalseStamps();
    long before = System.currentTimeMillis();
    Message received = roundTrip(sent, Message.class);
    long time = sent.getJMSTimestamp();
    assertTrue(before <= time && time <= System.currentTimeMillis());
    assertTrue(sent.getJMSMessageID().startsWith("ID:"));
    assertNotEquals("ID:mine", sent.getJMSMessageID());
    assertEquals(
        List.of(sent.getJMSMessageID(), time, 0L, time, PERSISTENT, 4, queue), stamps(sent));
    assertEquals(stamps(sent), stamps(received));
    assertFalse(received.getJMSRedelivered());

    String first = sent.getJMSMessageID();
    assertNotEquals(first, roundTrip(sent, Message.class).getJMSMessageID());
  }

  @Test
  void theApplicationsFieldsTravel() throws JMSException {
    Message message = session.createMessage();
    Message bare = roundTrip(message, Message.class);
    assertNull(bare.getJMSCorrelationID());
    assertNull(bare.getJMSCorrelationIDAsBytes());
    assertNull(bare.getJMSReplyTo());
    assertNull(bare.getJMSType());
    for (Destination replyTo :
        List.of(queue, topic, session.createTemporaryQueue(), session.createTemporaryTopic())) {
      String id = replyTo instanceof Queue ? "chosen" : bare.getJMSMessageID();
      message.setJMSCorrelationID(id);
      message.setJMSReplyTo(replyTo);
      message.setJMSType("order");
      Message received = roundTrip(message, Message.class);
      assertEquals(
          List.of(id, replyTo, "order"),
          List.of(received.getJMSCorrelationID(), received.getJMSReplyTo(), received.getJMSType()));
    }
    message.setJMSCorrelationID(null);
    message.setJMSReplyTo(null);
    message.setJMSType(null);
    assertNull(message.getJMSCorrelationID());
    assertNull(message.getJMSReplyTo());
    assertNull(message.getJMSType());
  }

  @Test
  void aCorrelationIdOfBytesIsCopied() throws JMSException {
    Message message = session.createMessage();
    byte[] id = {1, 0, -1};
    message.setJMSCorrelationIDAsBytes(id);
    id[0] = 9;
    assertArrayEquals(
        new byte[] {1, 0, -1}, roundTrip(message, Message.class).getJMSCorrelationIDAsBytes());
  }

  @Test
  void aReceivedMessagesPropertiesAreReadOnlyUntilCleared() throws JMSException {
    Message sent = session.createTextMessage("body");
    sent.setJMSType("kept");
    sent.setIntProperty("old", 1);
    sent.setStringProperty("nothing", null);
    TextMessage received = roundTrip(sent, TextMessage.class);
    assertTrue(received.propertyExists("nothing"));
    assertFalse(received.propertyExists("OLD"));
    assertTrue(
        namesIn(received.getPropertyNames())
            .containsAll(List.of("old", "nothing", "JMSXDeliveryCount")));
    assertFalse(namesIn(received.getPropertyNames()).contains("JMSType"));
    assertThrows(MessageNotWriteableException.class, () -> received.setIntProperty("fresh", 2));
    received.setJMSCorrelationID("header fields are never read-only");

    received.clearProperties();
    received.setIntProperty("fresh", 2);
    assertFalse(received.propertyExists("old"));
    assertEquals(List.of("body", "kept"), List.of(received.getText(), received.getJMSType()));
    assertThrows(MessageNotWriteableException.class, () -> received.setText("other"));
    assertEquals(2, roundTrip(received, Message.class).getIntProperty("fresh"));
  }

  @Test
  void aPropertysNameIsAnIdentifier() throws JMSException {
    Message message = session.createMessage();
    for (String bad :
        Arrays.asList(null, "", "two words", "1st", "a-b", "NULL", "AND", "BETWEEN")) {
      assertThrows(IllegalArgumentException.class, () -> message.setIntProperty(bad, 1), bad);
    }
    for (String good : List.of("$a", "_b", "né", "€uro", "order1")) {
      message.setIntProperty(good, 1);
      assertTrue(roundTrip(message, Message.class).propertyExists(good));
    }
  }

  @Test
  @QpidDeparts("it refuses only the upper case, though selectors ignore the case of these words")
  void aPropertysNameIsNoKeywordInAnyCase() throws JMSException {
    Message message = session.createMessage();
    assertThrows(IllegalArgumentException.class, () -> message.setIntProperty("Between", 1));
  }

  @Test
  void aPropertyHoldsOnlyPrimitivesAndStrings() throws JMSException {
    Message message = session.createMessage();
    for (Object bad : List.of(new Object(), new byte[1], List.of(), UUID.randomUUID())) {
      assertThrows(MessageFormatException.class, () -> message.setObjectProperty("bad", bad));
    }
    assertFalse(message.propertyExists("bad"));
  }

  @Test
  @QpidDeparts("it takes a Character, which is not among the types of properties")
  void aPropertyHoldsNoCharacter() throws JMSException {
    Message message = session.createMessage();
    assertThrows(MessageFormatException.class, () -> message.setObjectProperty("bad", 'c'));
  }

  @Test
  void theGroupTravels() throws JMSException {
    Message message = session.createMessage();
    message.setStringProperty("JMSXGroupID", "basket");
    message.setIntProperty("JMSXGroupSeq", 2);
    Message received = roundTrip(message, Message.class);
    assertEquals("basket", received.getStringProperty("JMSXGroupID"));
    assertEquals(2, received.getIntProperty("JMSXGroupSeq"));
    assertTrue(
        namesIn(received.getPropertyNames()).containsAll(List.of("JMSXGroupID", "JMSXGroupSeq")));
  }

  /** The same message, as a class that the provider has never seen. */
  private static <T extends Message> T foreign(Class<T> type, T message) {
    return type.cast(
        Proxy.newProxyInstance(
            type.getClassLoader(),
            new Class<?>[] {type},
            (self, method, arguments) ->
                Calls.invoke(Recorder.unwrap(message), method, arguments)));
  }

  @Test
  void aForeignMessageIsSentAndStamped() throws JMSException {
    Message sent = foreign(Message.class, withFalseStamps());
    sent.setJMSType("order");
    sent.setJMSCorrelationID("basket");
    sent.setJMSReplyTo((Destination) Recorder.unwrap(topic));
    sent.setShortProperty("qty", (short) 3);
    session.createProducer(queue).send(sent, PERSISTENT, 7, 600_000);
    Message received = receive();
    assertEquals(stamps(received), stamps(sent));
    assertEquals(7, sent.getJMSPriority());
    assertEquals(
        List.of("order", "basket", topic, (short) 3),
        List.of(
            received.getJMSType(),
            received.getJMSCorrelationID(),
            received.getJMSReplyTo(),
            received.getObjectProperty("qty")));
  }

  @Test
  void eachKindOfForeignBodyTravels() throws JMSException {
    assertEquals(
        "a",
        text(roundTrip(foreign(TextMessage.class, session.createTextMessage("a")), Message.class)));
    assertEquals(
        7L,
        roundTrip(
                foreign(ObjectMessage.class, session.createObjectMessage(7L)), ObjectMessage.class)
            .getObject());
    MapMessage map = foreign(MapMessage.class, session.createMapMessage());
    map.setChar("c", 'c');
    assertEquals(Map.of("c", 'c'), roundTrip(map, MapMessage.class).getBody(Map.class));
    StreamMessage stream = foreign(StreamMessage.class, session.createStreamMessage());
    stream.writeInt(1);
    stream.writeString("two");
    StreamMessage received = roundTrip(stream, StreamMessage.class);
    assertEquals(List.of(1, "two"), List.of(received.readObject(), received.readObject()));
    BytesMessage bytes = foreign(BytesMessage.class, session.createBytesMessage());
    byte[] content = new byte[20_000];
    new Random(1).nextBytes(content);
    bytes.writeBytes(content);
    assertArrayEquals(content, roundTrip(bytes, BytesMessage.class).getBody(byte[].class));
  }
}
