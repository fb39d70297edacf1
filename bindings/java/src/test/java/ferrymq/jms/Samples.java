package ferrymq.jms;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** One message of each JMS type, with a property of each type, for any provider. */
final class Samples {
  static final String TEXT = "naïve café 🚀 𠮷 a\0b";
  static final Map<String, Object> PROPERTIES =
      Map.of(
          "yes",
          true,
          "tiny",
          (byte) -1,
          "small",
          (short) -2,
          "one",
          1,
          "large",
          1L << 40,
          "single",
          1.5f,
          "real",
          1.0,
          "digit",
          "1",
          "text",
          TEXT);
  static final List<Object> ITEMS =
      List.of(true, (byte) 1, (short) 2, 'é', 3, 4L, 5.5f, 6.5, TEXT, new byte[] {0, -1});

  private Samples() {}

  static List<BodyType> types() {
    return List.of(BodyType.values());
  }

  static Message make(Session session, BodyType type) throws JMSException {
    return make(session, type, ITEMS);
  }

  static Message make(Session session, BodyType type, List<Object> items) throws JMSException {
    Message message =
        switch (type) {
          case NONE -> session.createMessage();
          case TEXT -> session.createTextMessage(TEXT);
          case OBJECT -> session.createObjectMessage(new ArrayList<>(List.of(TEXT, 7)));
          case BYTES -> session.createBytesMessage();
          case MAP -> session.createMapMessage();
          case STREAM -> session.createStreamMessage();
        };
    for (int i = 0; i < items.size(); i++) {
      if (message instanceof MapMessage map) {
        map.setObject("item" + i, items.get(i));
      } else if (message instanceof StreamMessage stream) {
        stream.writeObject(items.get(i));
      }
    }
    if (message instanceof BytesMessage bytes) {
      bytes.writeBytes(TEXT.getBytes(UTF_8));
    }
    for (var property : PROPERTIES.entrySet()) {
      message.setObjectProperty(property.getKey(), property.getValue());
    }
    message.setJMSType("sample");
    message.setJMSCorrelationID("order-7");
    message.setJMSReplyTo(session.createQueue("replies"));
    return message;
  }

  static void check(Message message, BodyType type) throws JMSException {
    check(message, type, ITEMS);
  }

  static void check(Message message, BodyType type, List<Object> items) throws JMSException {
    assertNotNull(message);
    assertEquals(type, Messages.bodyTypeOf(message));
    for (int i = 0; i < items.size(); i++) {
      if (message instanceof MapMessage map) {
        assertArrayEquals(new Object[] {items.get(i)}, new Object[] {map.getObject("item" + i)});
      } else if (message instanceof StreamMessage stream) {
        assertArrayEquals(new Object[] {items.get(i)}, new Object[] {stream.readObject()});
      }
    }
    if (message instanceof TextMessage text) {
      assertEquals(TEXT, text.getText());
    } else if (message instanceof BytesMessage) {
      assertArrayEquals(TEXT.getBytes(UTF_8), message.getBody(byte[].class));
    } else if (message instanceof ObjectMessage object) {
      assertEquals(List.of(TEXT, 7), object.getObject());
    }
    for (var property : PROPERTIES.entrySet()) {
      assertEquals(property.getValue(), message.getObjectProperty(property.getKey()));
    }
    assertEquals("sample", message.getJMSType());
    assertEquals("order-7", message.getJMSCorrelationID());
    assertEquals("replies", ((Queue) message.getJMSReplyTo()).getQueueName());
  }
}
