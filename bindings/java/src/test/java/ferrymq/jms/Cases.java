package ferrymq.jms;

import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.stream.Stream;

/** The shared field cases, and the program {@code cases-java}: see tests/cases/README.md. */
public final class Cases {
  /** One line of the file. */
  record Case(int line, Field set, String value, Field read, String expected, boolean travels) {
    FerryMessage message() throws JMSException {
      FerryMessage message = FerryMessage.of(null);
      message.setField(set, parse(value));
      return message;
    }

    boolean holdsIn(FerryMessage message) throws JMSException {
      return Objects.deepEquals(parse(expected), message.getField(read));
    }
  }

  private Cases() {}

  static List<Case> all() throws IOException {
    List<Case> cases = new ArrayList<>();
    for (String line : Files.readAllLines(Path.of("tests/cases/fields.jsonl"))) {
      String[] parts = line.split("\"", -1);
      cases.add(
          new Case(
              cases.size() + 1,
              field(parts[1]),
              parts[3],
              field(parts[5]),
              parts[7],
              parts[9].equals("travels")));
    }
    return cases;
  }

  static List<Case> travelling() throws IOException {
    return all().stream()
        .filter(
            c -> c.travels && !c.set.name().startsWith("JMS_") && !c.read.name().startsWith("JMS_"))
        .toList();
  }

  private static Field field(String name) {
    return Field.valueOf(name.toUpperCase(Locale.ROOT));
  }

  /** An invalid one stays text, for the setter to refuse. */
  private static Object destination(String text) {
    try {
      return FerryDestination.of(text);
    } catch (JMSException invalid) {
      return text;
    }
  }

  static Object parse(String value) {
    String[] parts = value.split(":", 2);
    String text = parts[parts.length - 1];
    return switch (parts[0]) {
      case "none" -> null;
      case "bool" -> Boolean.valueOf(text);
      case "text" -> text;
      case "int" -> Long.valueOf(text);
      case "ulong" -> new Unsigned(64, Long.parseUnsignedLong(text));
      case "bytes" -> HexFormat.of().parseHex(text);
      case "uuid" ->
          new UUID(
              HexFormat.fromHexDigitsToLong(text, 0, 16),
              HexFormat.fromHexDigitsToLong(text, 16, 32));
      case "destination" -> destination(text);
      case "path" ->
          text.isEmpty()
              ? List.of()
              : Stream.of(text.split(",", -1)).map(Cases::destination).toList();
      default -> throw new IllegalArgumentException(value);
    };
  }

  static int send(FerryProducer producer) throws IOException, JMSException {
    List<Case> cases = travelling();
    for (Case each : cases) {
      FerryMessage message = each.message();
      message.setIntProperty("case", each.line);
      producer.sendNoWait(message);
    }
    FerryMessage end = FerryMessage.of(null);
    end.setIntProperty("case", 0);
    end.setPriority(0);
    producer.sendNoWait(end);
    producer.flush();
    return cases.size();
  }

  static int receive(FerryConsumer consumer) throws IOException, JMSException {
    Map<Integer, Case> awaited = new HashMap<>();
    travelling().forEach(each -> awaited.put(each.line, each));
    int count = awaited.size();
    while (true) {
      FerryMessage message =
          Objects.requireNonNull(consumer.receive(20_000), "no last message came");
      message.ack();
      int line = message.getIntProperty("case");
      if (line == 0 && awaited.isEmpty()) {
        return count;
      } else if (line == 0) {
        throw new AssertionError("these cases did not come: " + awaited.values());
      }
      Case each = awaited.remove(line);
      if (each == null || !each.holdsIn(message)) {
        throw new AssertionError("line " + line + ", " + each + ", differs in " + message.dump());
      }
    }
  }

  public static void main(String[] args) throws IOException, JMSException {
    if (args.length != 3 || !List.of("send", "receive").contains(args[0])) {
      System.err.println("usage: cases-java send|receive URL QUEUE");
      System.exit(2);
    }
    try (FerryConnection connection = new FerryConnectionFactory(args[1]).createConnection()) {
      connection.start();
      FerrySession session = connection.createSession(FerrySession.EXPLICIT_ACKNOWLEDGE);
      Queue queue = session.createQueue(args[2]);
      System.out.println(
          args[0].equals("send")
              ? send(session.createProducer(queue))
              : receive(session.createConsumer(queue)));
    }
  }
}
