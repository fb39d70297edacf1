package ferrymq.jms.spec;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import ferrymq.jms.Calls;
import jakarta.jms.JMSProducer;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageFormatRuntimeException;
import jakarta.jms.StreamMessage;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.Function;
import org.junit.jupiter.api.Test;

/** The tables of conversions, in properties, maps, streams and {@link JMSProducer}. */
abstract class ValueRules extends Rules {
  /** A type as methods name it, a value of it, how a string becomes one, and what it widens to. */
  private record Type(
      String name,
      Class<?> parameter,
      Object sample,
      Function<String, Object> parse,
      String wider) {
    boolean isForProperties() {
      return parse != null;
    }
  }

  private static final List<Type> TYPES =
      List.of(
          new Type("Boolean", boolean.class, true, Boolean::valueOf, "String"),
          new Type("Byte", byte.class, (byte) -1, Byte::valueOf, "Short Int Long String"),
          new Type("Short", short.class, (short) -300, Short::valueOf, "Int Long String"),
          new Type("Char", char.class, 'é', null, "String"),
          new Type("Int", int.class, 7, Integer::valueOf, "Long String"),
          new Type("Long", long.class, 1L << 40, Long::valueOf, "String"),
          new Type("Float", float.class, 1.5f, Float::valueOf, "Double String"),
          new Type("Double", double.class, 1e-7, Double::valueOf, "String"),
          new Type("String", String.class, "7", text -> text, ""),
          new Type("Bytes", byte[].class, new byte[] {0, -1}, null, ""));

  private static final List<Type> PROPERTY_TYPES =
      TYPES.stream().filter(Type::isForProperties).toList();

  /** Strings, which convert as each type's {@code valueOf} does. */
  private static final List<String> TEXTS =
      Arrays.asList(
          null, "", "tea", "TRUE", "+5", " 5", "128", "1.5", "1e3f", "NaN", "9223372036854775808");

  private interface Reader {
    Object read() throws Throwable;
  }

  /** A value, or the class of what is thrown. Bytes are made comparable. */
  private static Object attempt(Reader reader) {
    try {
      Object value = reader.read();
      return value instanceof byte[] bytes ? Arrays.toString(bytes) : value;
    } catch (MessageFormatRuntimeException unchecked) {
      return MessageFormatException.class;
    } catch (Throwable failure) {
      return failure.getClass();
    }
  }

  private static Object expected(String text, Type to) {
    if (to.parse != null) {
      return attempt(() -> to.parse.apply(text));
    } else if (text == null) {
      return to.name.equals("Char") ? NullPointerException.class : null;
    }
    return MessageFormatException.class;
  }

  private static Object expected(Type from, Type to) {
    if (from.equals(to)) {
      return attempt(from::sample);
    } else if (from.sample instanceof String || from.wider.contains(to.name)) {
      return expected(from.sample.toString(), to);
    }
    return MessageFormatException.class;
  }

  private interface Getter {
    Object get(String key, String type) throws Throwable;
  }

  /** Each sample is under its type's name, and again with "Object"; each text under its index. */
  private static void checkTable(List<Type> types, Getter getter) {
    for (Type from : types) {
      assertEquals(
          attempt(from::sample), attempt(() -> getter.get(from.name + "Object", "Object")));
      for (Type to : types) {
        assertEquals(
            expected(from, to),
            attempt(() -> getter.get(from.name, to.name)),
            from.name + " as " + to.name);
      }
    }
    for (Type to : types) {
      for (String text : TEXTS) {
        assertEquals(
            expected(text, to),
            attempt(() -> getter.get("text" + TEXTS.indexOf(text), to.name)),
            text + " as " + to.name);
      }
    }
  }

  private interface Setter {
    void set(String key, String type, Class<?> parameter, Object value) throws Throwable;
  }

  private static void fill(List<Type> types, Setter setter) throws Throwable {
    for (Type type : types) {
      setter.set(type.name, type.name, type.parameter, type.sample);
      setter.set(type.name + "Object", "Object", Object.class, type.sample);
    }
    for (String text : TEXTS) {
      setter.set("text" + TEXTS.indexOf(text), "String", String.class, text);
    }
  }

  /** Fills what has setters and getters by name, and checks what {@code carry} makes of it. */
  private static <T> void checkByName(
      List<Type> types, Class<T> kind, String setter, String getter, T target, Callable<T> carry)
      throws Throwable {
    fill(
        types,
        (key, type, parameter, value) ->
            Calls.invoke(
                target,
                kind.getMethod(setter.replace("*", type), String.class, parameter),
                key,
                value));
    for (T holder : List.of(target, carry.call())) {
      Getter read =
          (key, type) ->
              Calls.invoke(holder, kind.getMethod(getter.replace("*", type), String.class), key);
      checkTable(types, read);
      for (Type to : types) {
        assertEquals(
            expected((String) null, to),
            attempt(() -> read.get("missing", to.name)),
            "missing " + to.name);
      }
      assertNull(read.get("missing", "Object"));
    }
  }

  @Test
  void propertiesConvertByTheTable() throws Throwable {
    Message message = session.createMessage();
    checkByName(
        PROPERTY_TYPES,
        Message.class,
        "set*Property",
        "get*Property",
        message,
        () -> roundTrip(message, Message.class));
  }

  @Test
  void aProducersPropertiesConvertByTheTable() throws Throwable {
    JMSProducer producer = own(factory.createContext()).createProducer();
    checkByName(
        PROPERTY_TYPES,
        JMSProducer.class,
        "setProperty",
        "get*Property",
        producer,
        () -> producer.send(queue, "a"));
    Message received = receive();
    for (Type type : PROPERTY_TYPES) {
      assertEquals(type.sample, received.getObjectProperty(type.name));
    }
  }

  @Test
  void aMapConvertsByTheTable() throws Throwable {
    MapMessage message = session.createMapMessage();
    checkByName(
        TYPES,
        MapMessage.class,
        "set*",
        "get*",
        message,
        () -> roundTrip(message, MapMessage.class));
  }

  @Test
  void aStreamConvertsByTheTableAndStaysInPlaceAfterAFailure() throws Throwable {
    StreamMessage sent = session.createStreamMessage();
    List<String> keys = new ArrayList<>();
    fill(
        TYPES,
        (key, type, parameter, value) -> {
          keys.add(key);
          Calls.invoke(sent, StreamMessage.class.getMethod("write" + type, parameter), value);
        });
    StreamMessage received = roundTrip(sent, StreamMessage.class);
    List<Object> items = new ArrayList<>();
    while (items.size() < keys.size()) {
      items.add(attempt(received::readObject));
    }
    checkTable(
        TYPES,
        (key, type) -> {
          received.reset();
          for (int i = 0; i < keys.indexOf(key); i++) {
            received.readObject();
          }
          try {
            return read(received, type);
          } catch (MessageFormatException | NumberFormatException refusal) {
            assertEquals(items.get(keys.indexOf(key)), attempt(received::readObject));
            throw refusal;
          }
        });
  }

  private static Object read(StreamMessage stream, String type) throws Throwable {
    if (!type.equals("Bytes")) {
      return Calls.invoke(stream, StreamMessage.class.getMethod("read" + type));
    }
    byte[] buffer = new byte[8];
    int count = stream.readBytes(buffer);
    return count < 0 ? null : Arrays.copyOf(buffer, count);
  }
}
