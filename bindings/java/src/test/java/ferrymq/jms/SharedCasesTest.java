package ferrymq.jms;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class SharedCasesTest extends OnBus {
  static List<Cases.Case> fieldCases() throws IOException {
    return Cases.all();
  }

  static List<String> selectorCases() throws IOException {
    return Files.readAllLines(Path.of("tests/cases/selectors.jsonl"));
  }

  @ParameterizedTest
  @MethodSource("fieldCases")
  void field(Cases.Case each) throws Exception {
    if (List.of("refused", "read_only").contains(each.expected())) {
      FerryMessage message = FerryMessage.of(null);
      byte[] before = message.encode();
      assertFails(
          each.expected().equals("refused") ? "INVALID_ARGUMENT" : "READ_ONLY",
          each.set().name().toLowerCase(Locale.ROOT),
          () -> message.setField(each.set(), Cases.parse(each.value())));
      assertArrayEquals(before, message.encode());
    } else {
      FerryMessage message = each.message();
      assertTrue(each.holdsIn(message), message.dump());
      assertTrue(each.holdsIn(message.copy()), message.dump());
      readAndWriteEveryTypedAccessor(message);
    }
  }

  private static void readAndWriteEveryTypedAccessor(FerryMessage message) throws Exception {
    Map<String, Method> getters = new HashMap<>();
    for (Method method : MessageFields.class.getMethods()) {
      if (method.getParameterCount() == 0) {
        getters.put(method.getName().replaceFirst("^(get|is)", "set"), method);
      }
    }
    for (Method setter : MessageFields.class.getMethods()) {
      Method getter = getters.get(setter.getName());
      Object value = getter == null ? null : getter.invoke(message);
      // These views take less than they can show, or depend on the clock.
      if (value != null && !setter.getName().matches("set(Api.*|RemainingTtl)")) {
        FerryMessage other = FerryMessage.of(null);
        setter.invoke(other, value);
        assertTrue(Objects.deepEquals(value, getter.invoke(other)), setter.getName());
      }
    }
  }

  @Test
  void fieldsTravel() throws Exception {
    int sent = Cases.send(session.createProducer(queue));
    assertEquals(sent, Cases.receive(session.createConsumer(queue)));
  }

  @ParameterizedTest
  @MethodSource("selectorCases")
  void selector(String line) throws JMSException {
    JsonObject each = JsonParser.parseString(line).getAsJsonObject();
    String text = each.get("selector").getAsString();
    String expected = each.get("expect").getAsString();
    if (expected.equals("invalid")) {
      assertThrows(InvalidSelectorException.class, () -> new Selector(text).close());
      assertThrows(InvalidSelectorException.class, () -> session.createConsumer(queue, text));
      return;
    }
    FerryMessage message = FerryMessage.of(null);
    for (var property : each.getAsJsonObject("properties").entrySet()) {
      message.setProperty(property.getKey(), typed(property.getValue().getAsJsonObject()));
    }
    for (var header : each.getAsJsonObject("headers").entrySet()) {
      JsonElement value = header.getValue();
      switch (header.getKey()) {
        case "priority" -> message.setPriority(value.getAsInt());
        case "persistent" -> message.setPersistent(value.getAsBoolean());
        default ->
            message.setField(
                Field.valueOf(header.getKey().toUpperCase(Locale.ROOT)), value.getAsString());
      }
    }
    try (Selector selector = new Selector(text)) {
      assertEquals(expected.equals("match"), selector.matches(message));
    }
  }

  private static Object typed(JsonObject property) {
    JsonElement value = property.get("value");
    return switch (property.get("type").getAsString()) {
      case "boolean" -> value.getAsBoolean();
      case "byte" -> value.getAsByte();
      case "short" -> value.getAsShort();
      case "int" -> value.getAsInt();
      case "long" -> value.getAsLong();
      case "float" -> value.getAsFloat();
      case "double" -> value.getAsDouble();
      default -> value.getAsString();
    };
  }
}
