package ferrymq.jms;

import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import java.util.Arrays;
import java.util.Map;
import java.util.Objects;

/** Reads a value as another type, by JMS's rules, which the core applies. */
final class Conversions {
  /** The numbers of {@code FERRY_TYPE_*}. */
  private static final Map<Class<?>, Integer> TYPES =
      Map.of(
          Boolean.class,
          1,
          Byte.class,
          2,
          Short.class,
          3,
          Integer.class,
          4,
          Long.class,
          5,
          Float.class,
          10,
          Double.class,
          11,
          Character.class,
          12,
          String.class,
          13,
          byte[].class,
          14);

  private Conversions() {}

  static <T> T convert(Object value, Class<T> type) throws JMSException {
    return type.cast(type.isInstance(value) ? value : ask(value, type));
  }

  private static Object ask(Object value, Class<?> type) throws JMSException {
    Packer request = Packer.question('C').put(TYPES.get(type)).put('v').value(value);
    try {
      return MessageData.askNoMessage(request);
    } catch (JMSException failure) {
      if (Failures.isInvalidArgument(failure)) {
        throw new NumberFormatException(failure.getMessage());
      } else if (failure instanceof InvalidDestinationException) {
        throw new NullPointerException(failure.getMessage());
      }
      throw failure;
    }
  }

  /** A value as JMS's untyped getters give it. */
  static Object shown(Object value) {
    if (value instanceof byte[] bytes) {
      return bytes.clone();
    }
    return value instanceof Unsigned number ? number.widened() : value;
  }

  /** A copy of a value for a map or stream message, which the core sees only later. */
  static Object item(Object value) throws JMSException {
    if (value instanceof String || value instanceof Character) {
      Utf8.checked(value.toString());
    }
    return shown(ofJmsType(value));
  }

  static Object ofJmsType(Object value) throws JMSException {
    if (value != null && !TYPES.containsKey(value.getClass())) {
      throw new MessageFormatException(
          "a bytes, map or stream message cannot be given a " + value.getClass().getName(),
          "CONVERSION");
    }
    return value;
  }

  static byte[] slice(byte[] bytes, int offset, int length) {
    Objects.checkFromIndexSize(offset, length, bytes.length);
    return Arrays.copyOfRange(bytes, offset, offset + length);
  }

  static String checkedName(String name) {
    if (name == null || name.isEmpty()) {
      throw new IllegalArgumentException("a name cannot be null or empty");
    }
    return name;
  }
}
