package ferrymq.jms;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.util.Enumeration;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.Map;

/** Makes messages: from the core's data, from values, and from other providers' messages. */
final class Messages {
  private Messages() {}

  static BaseMessage wrap(MessageData data, AllowedClasses allowed) {
    return switch (data.bodyType) {
      case NONE -> new BaseMessage(data);
      case TEXT -> new TextBody(data);
      case BYTES -> new BytesBody(data);
      case MAP -> new MapBody(data);
      case STREAM -> new StreamBody(data);
      case OBJECT -> new ObjectBody(data, allowed);
    };
  }

  /** Wraps what has arrived, which JMS makes read-only. */
  static BaseMessage received(MessageData data, AllowedClasses allowed) {
    BaseMessage message = wrap(data, allowed);
    message.isBodyReadOnly = true;
    message.arePropertiesReadOnly = true;
    return message;
  }

  static BodyType bodyTypeOf(Message message) {
    if (message instanceof TextMessage) {
      return BodyType.TEXT;
    } else if (message instanceof BytesMessage) {
      return BodyType.BYTES;
    } else if (message instanceof MapMessage) {
      return BodyType.MAP;
    } else if (message instanceof StreamMessage) {
      return BodyType.STREAM;
    }
    return message instanceof ObjectMessage ? BodyType.OBJECT : BodyType.NONE;
  }

  static BaseMessage of(Object body) throws JMSException {
    return withBody(MessageData.empty(BodyType.NONE), body);
  }

  /** Gives a body to data that has none. */
  static BaseMessage withBody(MessageData data, Object body) throws JMSException {
    if (body instanceof String text) {
      data.setBody(BodyType.TEXT, Utf8.of(text));
    } else if (body instanceof OpaqueValue object && object.isJavaObject()) {
      data.setBody(BodyType.OBJECT, object.bytes());
    } else if (body instanceof byte[] bytes) {
      data.clearBody(BodyType.BYTES);
      data.append(bytes, 0, bytes.length);
    } else if (body != null) {
      data.change('b').value(body);
      data.commit();
      data.bodyType = body instanceof Map ? BodyType.MAP : BodyType.STREAM;
    }
    return wrap(data, AllowedClasses.DEFAULT);
  }

  static BaseMessage decode(byte[] encoded) throws JMSException {
    long key = MessageData.newKey();
    return wrap(MessageData.unpack(key, Native.decode(key, encoded)), AllowedClasses.DEFAULT);
  }

  /** A map from the core, with any key of another client's that is not a string as text. */
  static Map<String, Object> byName(Object map) {
    Map<String, Object> named = new LinkedHashMap<>();
    ((Map<?, ?>) map)
        .forEach(
            (key, value) ->
                named.put(
                    key instanceof byte[] bytes
                        ? HexFormat.of().formatHex(bytes)
                        : String.valueOf(key),
                    value));
    return named;
  }

  /** The message itself if it is this provider's, and otherwise a copy. */
  static BaseMessage own(Message message) throws JMSException {
    if (message instanceof BaseMessage own) {
      return own;
    } else if (message == null) {
      throw new MessageFormatException("the message is null", "INVALID_ARGUMENT");
    }
    BaseMessage copy = wrap(MessageData.empty(bodyTypeOf(message)), AllowedClasses.DEFAULT);
    copyBody(message, copy);
    copy.setJMSCorrelationID(message.getJMSCorrelationID());
    copy.setJMSReplyTo(message.getJMSReplyTo());
    copy.setJMSType(message.getJMSType());
    for (Enumeration<?> names = message.getPropertyNames(); names.hasMoreElements(); ) {
      String name = (String) names.nextElement();
      if (name.startsWith("JMSX")) {
        copy.setObjectProperty(name, message.getObjectProperty(name));
      } else {
        copy.setProperty(name, message.getObjectProperty(name));
      }
    }
    return copy;
  }

  private static void copyBody(Message from, BaseMessage to) throws JMSException {
    if (from instanceof TextMessage text) {
      ((TextMessage) to).setText(text.getText());
    } else if (from instanceof BytesMessage bytes) {
      bytes.reset();
      // Not every provider knows the length of a body that it has not sent.
      byte[] part = new byte[8192];
      for (int count = bytes.readBytes(part); count > 0; count = bytes.readBytes(part)) {
        ((BytesMessage) to).writeBytes(part, 0, count);
      }
    } else if (from instanceof MapMessage map) {
      for (Enumeration<?> names = map.getMapNames(); names.hasMoreElements(); ) {
        String name = (String) names.nextElement();
        ((MapMessage) to).setObject(name, map.getObject(name));
      }
    } else if (from instanceof StreamMessage stream) {
      copyStream(stream, (StreamMessage) to);
    } else if (from instanceof ObjectMessage object) {
      ((ObjectMessage) to).setObject(object.getObject());
    }
  }

  private static void copyStream(StreamMessage from, StreamMessage to) throws JMSException {
    from.reset();
    try {
      while (true) {
        to.writeObject(from.readObject());
      }
    } catch (MessageEOFException end) {
      // JMS has no other way to tell where a stream ends.
    }
  }

  /** Gives another provider's message the header fields that its copy got from a send. */
  static void copyStamps(Message from, Message to) throws JMSException {
    to.setJMSDestination(from.getJMSDestination());
    to.setJMSDeliveryMode(from.getJMSDeliveryMode());
    to.setJMSPriority(from.getJMSPriority());
    to.setJMSMessageID(from.getJMSMessageID());
    to.setJMSTimestamp(from.getJMSTimestamp());
    to.setJMSExpiration(from.getJMSExpiration());
    to.setJMSDeliveryTime(from.getJMSDeliveryTime());
  }
}
