package ferrymq.jms;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/** Reads the packed format of {@code docs/message-packed.md}. */
final class Unpacker {
  /** The answer for what is not there, which differs from null. */
  static final Object ABSENT = new Object();

  private final byte[] bytes;
  int position;

  Unpacker(byte[] bytes, int position) {
    this.bytes = bytes;
    this.position = position;
  }

  boolean hasMore() {
    return position < bytes.length;
  }

  private int pass(int count) {
    position += count;
    return position - count;
  }

  byte getByte() {
    return bytes[position++];
  }

  private short getShort() {
    return (short) Packer.SHORT.get(bytes, pass(2));
  }

  int getInt() {
    return (int) Packer.INT.get(bytes, pass(4));
  }

  long getLong() {
    return (long) Packer.LONG.get(bytes, pass(8));
  }

  String text() {
    int length = getInt();
    return new String(bytes, pass(length), length, UTF_8);
  }

  void skipRun() {
    pass(getInt());
  }

  private byte[] run() {
    int start = pass(getInt());
    return Arrays.copyOfRange(bytes, start, position);
  }

  Object value() {
    int tag = getByte();
    return switch (tag) {
      case 's' -> text();
      case 'i' -> getInt();
      case 'q' -> getLong();
      case '?' -> getByte() != 0;
      default -> rarerValue(tag);
    };
  }

  private Object rarerValue(int tag) {
    return switch (tag) {
      case '-' -> ABSENT;
      case 'n' -> null;
      case 'b' -> getByte();
      case 'h' -> getShort();
      case 'B' -> new Unsigned(8, Byte.toUnsignedLong(getByte()));
      case 'H' -> new Unsigned(16, Short.toUnsignedLong(getShort()));
      case 'I' -> new Unsigned(32, Integer.toUnsignedLong(getInt()));
      case 'Q' -> new Unsigned(64, getLong());
      case 'f' -> Float.intBitsToFloat(getInt());
      case 'd' -> Double.longBitsToDouble(getLong());
      case 'c' -> character(getInt());
      case 't' -> Instant.ofEpochMilli(getLong());
      case 'u' -> new UUID(Long.reverseBytes(getLong()), Long.reverseBytes(getLong()));
      case 'y' -> run();
      case 'D' -> FerryDestination.ofChecked(text());
      case 'o' -> OpaqueValue.ofJavaObject(run());
      case 'x' -> OpaqueValue.ofAmqp(run());
      case 'l' -> list();
      case 'm' -> map();
      default -> throw new AssertionError("the native library wrote the unknown tag " + tag);
    };
  }

  /** A {@code char} cannot hold an emoji. */
  private static Object character(int codePoint) {
    return Character.isBmpCodePoint(codePoint)
        ? (Object) (char) codePoint
        : Character.toString(codePoint);
  }

  private List<Object> list() {
    List<Object> list = new ArrayList<>();
    for (int left = getInt(); left > 0; left--) {
      list.add(value());
    }
    return list;
  }

  private Map<Object, Object> map() {
    Map<Object, Object> map = new LinkedHashMap<>();
    for (int left = getInt(); left > 0; left--) {
      map.putIfAbsent(value(), value());
    }
    return map;
  }
}
