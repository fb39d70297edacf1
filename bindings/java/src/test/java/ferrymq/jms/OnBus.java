package ferrymq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageListener;
import jakarta.jms.Queue;
import jakarta.jms.TextMessage;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.function.Executable;

/**
 * Gives each test a started connection and a queue of its own, on FERRYMQ_TEST_URL or in memory.
 */
abstract class OnBus {
  static final String BROKER =
      Objects.requireNonNullElse(System.getenv("FERRYMQ_TEST_URL"), "mem://");

  /** Milliseconds after which what should come is given up on. */
  static final long PATIENCE = 30_000;

  FerryConnectionFactory factory;
  FerryConnection connection;
  FerrySession session;
  Queue queue;

  @BeforeEach
  void connect() throws JMSException {
    factory = new FerryConnectionFactory(BROKER).setOption("retry_delay", Duration.ofMillis(1));
    connection = factory.createConnection();
    connection.start();
    session = connection.createSession();
    queue = newQueue();
  }

  @AfterEach
  void disconnect() throws JMSException {
    connection.close();
  }

  static Queue newQueue() throws JMSException {
    return FerryDestination.queue("java-" + UUID.randomUUID());
  }

  void send(String... texts) throws JMSException {
    try (FerryProducer producer = session.createProducer(queue)) {
      for (String text : texts) {
        producer.send(session.createTextMessage(text));
      }
    }
  }

  <T extends Message> T roundTrip(Message message, Class<T> type) throws JMSException {
    try (FerryProducer producer = session.createProducer(queue);
        FerryConsumer consumer = session.createConsumer(queue)) {
      producer.send(message);
      return assertInstanceOf(type, consumer.receive(PATIENCE));
    }
  }

  static String text(MessageConsumer consumer) throws JMSException {
    return assertInstanceOf(TextMessage.class, consumer.receive(PATIENCE)).getText();
  }

  /** Takes all that a queue holds. */
  List<String> drain(Queue source) throws JMSException {
    List<String> texts = new ArrayList<>();
    try (FerryConsumer consumer = session.createConsumer(source)) {
      for (Message next = consumer.receiveNoWait(); next != null; next = consumer.receiveNoWait()) {
        texts.add(next.getBody(String.class));
      }
    }
    return texts;
  }

  static <T> T take(BlockingQueue<T> from) throws InterruptedException {
    T item = from.poll(PATIENCE, TimeUnit.MILLISECONDS);
    assertNotNull(item, "nothing came");
    return item;
  }

  static JMSException assertFails(String code, String cause, Executable call) {
    JMSException failure = assertThrows(JMSException.class, call);
    assertEquals(code, failure.getErrorCode(), failure.getMessage());
    assertTrue(failure.getMessage().contains(cause), failure.getMessage());
    return failure;
  }

  /** The URL of a new bus whose queues hold about one message of 1,000 bytes. */
  static String smallBus(Path folder) throws IOException {
    Path config =
        Files.writeString(folder.resolve("bus.toml"), "[[queue]]\nname = '*'\nmax_bytes = 1000\n");
    return "mem://" + UUID.randomUUID() + "?bus_config=" + config;
  }

  /** A listener whose work may throw. */
  interface Handler {
    void handle(Message message) throws Exception;
  }

  static MessageListener listener(Handler handler) {
    return message -> {
      try {
        handler.handle(message);
      } catch (Exception failure) {
        throw new AssertionError(failure);
      }
    };
  }
}
