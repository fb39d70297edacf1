import static java.nio.charset.StandardCharsets.UTF_8;

import ferrymq.jms.FerryConnection;
import ferrymq.jms.FerryConnectionFactory;
import ferrymq.jms.FerryConsumer;
import ferrymq.jms.FerryMessage;
import ferrymq.jms.FerryProducer;
import ferrymq.jms.FerrySession;
import jakarta.jms.JMSException;
import jakarta.jms.TextMessage;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/** The Java puppet; see conftest.py. */
final class Puppet {
  private final Map<String, AutoCloseable> links = new HashMap<>();
  private final Path file;
  private FerrySession session;
  private FerryMessage last;

  private Puppet(Path file) {
    this.file = file;
  }

  private String receive(FerryConsumer consumer) throws Exception {
    last = consumer.receive();
    if (!(last instanceof TextMessage text)) {
      Files.write(file, last.getBody(byte[].class));
      return "bytes";
    } else if (!text.getText().equals(text.getStringProperty("same"))) {
      throw new AssertionError("the property differs: " + last);
    }
    Files.writeString(file, text.getText());
    return "text";
  }

  private String obey(String call, String name) throws Exception {
    FerryProducer producer = links.get(name) instanceof FerryProducer known ? known : null;
    switch (call) {
      case "connect", "login" -> {
        FerryConnectionFactory factory = new FerryConnectionFactory(name);
        if (call.equals("login")) {
          factory.setTokenProvider(() -> Files.readString(file));
        }
        FerryConnection connection = factory.createConnection();
        links.put("client", connection);
        connection.start();
        session = connection.createSession(FerrySession.EXPLICIT_ACKNOWLEDGE);
      }
      case "producer" -> links.put(name, session.createProducer(session.createQueue(name)));
      case "consumer" -> links.put(name, session.createConsumer(session.createQueue(name), "TRUE"));
      case "text" -> {
        TextMessage message = session.createTextMessage(Files.readString(file));
        message.setStringProperty("same", message.getText());
        producer.send(message);
      }
      case "bytes" -> producer.send(FerryMessage.of(Files.readAllBytes(file)));
      case "post" -> producer.sendNoWait(FerryMessage.of(Files.readAllBytes(file)));
      case "receive" -> {
        return receive((FerryConsumer) links.get(name));
      }
      case "ack" -> last.ack();
      case "nack" -> last.nack();
      case "reply" -> session.sendReply(last.reply(""));
      case "forward" -> producer.sendAsIs(last);
      case "close" -> links.get(name).close();
      default -> throw new AssertionError(call);
    }
    return "";
  }

  public static void main(String[] arguments) throws Exception {
    Puppet puppet = new Puppet(Path.of(arguments[0]));
    var lines = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = lines.readLine(); line != null; line = lines.readLine()) {
      String[] words = line.split(" ", 2);
      try {
        System.out.println("ok " + puppet.obey(words[0], words[1]));
      } catch (JMSException failure) {
        System.out.println("error " + failure.getErrorCode() + " " + failure.getMessage());
      }
    }
  }
}
