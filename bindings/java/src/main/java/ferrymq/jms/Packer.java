package ferrymq.jms;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/** Writes the packed format of {@code docs/message-packed.md}. */
final class Packer {
  static final VarHandle SHORT = view(short[].class);
  static final VarHandle INT = view(int[].class);
  static final VarHandle LONG = view(long[].class);
  static final byte[] NOTHING = {};

  /** Stops a list that holds itself. The core has the real limit, which is lower. */
  private static final int MAX_DEPTH = 100;

  private static final int FIRST_CAPACITY = 176;

  byte[] bytes = NOTHING;
  int length;

  private static VarHandle view(Class<?> arrayType) {
    return MethodHandles.byteArrayViewVarHandle(arrayType, ByteOrder.LITTLE_ENDIAN);
  }

  /** Starts a request with its first question. */
  static Packer question(char tag) {
    return new Packer().put('p').put(tag);
  }

  byte[] toArray() {
    return Arrays.copyOf(bytes, length);
  }

  /** Makes room, and gives where it starts. It may replace {@link #bytes}. */
  private int claim(int count) {
    int start = length;
    if (count > bytes.length - start) {
      int needed = Math.addExact(start, count);
      bytes = Arrays.copyOf(bytes, Math.max(needed, Math.max(FIRST_CAPACITY, 2 * start)));
    }
    length = start + count;
    return start;
  }

  Packer put(int octet) {
    int start = claim(1);
    bytes[start] = (byte) octet;
    return this;
  }

  Packer put(byte[] source, int offset, int count) {
    int start = claim(count);
    System.arraycopy(source, offset, bytes, start, count);
    return this;
  }

  private Packer putShort(short number) {
    int start = claim(2);
    SHORT.set(bytes, start, number);
    return this;
  }

  Packer putInt(int number) {
    int start = claim(4);
    INT.set(bytes, start, number);
    return this;
  }

  Packer putLong(long number) {
    int start = claim(8);
    LONG.set(bytes, start, number);
    return this;
  }

  Packer run(byte[] source, int offset, int count) {
    return putInt(count).put(source, offset, count);
  }

  private Packer run(byte[] source) {
    return run(source, 0, source.length);
  }

  Packer name(String text) throws JMSException {
    return run(Utf8.of(text));
  }

  Packer value(Object value) throws JMSException {
    if (value instanceof String text) {
      return put('s').name(text);
    } else if (value instanceof Integer number) {
      return put('i').putInt(number);
    } else if (value instanceof Boolean flag) {
      return put('?').put(flag ? 1 : 0);
    } else if (value instanceof Long number) {
      return put('q').putLong(number);
    }
    return rarerValue(value, 0);
  }

  private Packer rarerValue(Object value, int depth) throws JMSException {
    if (value == null) {
      return put('n');
    } else if (value instanceof Double number) {
      return put('d').putLong(Double.doubleToRawLongBits(number));
    } else if (value instanceof Float number) {
      return put('f').putInt(Float.floatToRawIntBits(number));
    } else if (value instanceof Byte number) {
      return put('b').put(number);
    } else if (value instanceof Short number) {
      return put('h').putShort(number);
    } else if (value instanceof Character character) {
      return put('c').putInt(character);
    } else if (value instanceof byte[] array) {
      return put('y').run(array);
    } else if (value instanceof Unsigned number) {
      return unsigned(number);
    } else if (value instanceof Instant time) {
      return put('t').putLong(time.toEpochMilli());
    } else if (value instanceof UUID id) {
      return put('u')
          .putLong(Long.reverseBytes(id.getMostSignificantBits()))
          .putLong(Long.reverseBytes(id.getLeastSignificantBits()));
    } else if (value instanceof Destination destination) {
      return put('D').name(FerryDestination.textOf(destination));
    } else if (value instanceof OpaqueValue opaque) {
      return put(opaque.isJavaObject() ? 'o' : 'x').run(opaque.bytes());
    } else if (value instanceof List<?> list) {
      put('l').putInt(list.size());
      for (Object item : list) {
        nested(item, depth);
      }
      return this;
    } else if (value instanceof Map<?, ?> map) {
      put('m').putInt(map.size());
      for (Map.Entry<?, ?> entry : map.entrySet()) {
        nested(entry.getKey(), depth).nested(entry.getValue(), depth);
      }
      return this;
    }
    throw new MessageFormatException(
        "a message cannot hold a " + value.getClass().getName(), "CONVERSION");
  }

  private Packer nested(Object item, int depth) throws JMSException {
    if (depth > MAX_DEPTH) {
      throw Failures.invalid("maps and lists are nested too deeply");
    }
    return item instanceof List || item instanceof Map ? rarerValue(item, depth + 1) : value(item);
  }

  private Packer unsigned(Unsigned number) {
    return switch (number.bits()) {
      case 8 -> put('B').put((int) number.value());
      case 16 -> put('H').putShort((short) number.value());
      case 32 -> put('I').putInt((int) number.value());
      default -> put('Q').putLong(number.value());
    };
  }
}
