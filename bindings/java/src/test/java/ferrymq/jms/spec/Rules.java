package ferrymq.jms.spec;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.CompletionListener;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageListener;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/** Gives each test a started connection, and a queue and a topic of its own. */
@Execution(ExecutionMode.CONCURRENT)
abstract class Rules {
  /** Milliseconds after which what should come is given up on. */
  static final long PATIENCE = 30_000;

  /** Milliseconds for which what should not happen gets its chance. */
  static final long MOMENT = 100;

  /** A time to live that no test outlasts. */
  static final long LIFETIME = 600_000;

  private static final String END = "the end";

  final ConnectionFactory factory = Provider.factory(ConnectionFactory.class, Provider.broker, "");
  final String name = unique();
  Connection connection;
  Session session;
  Queue queue;
  Topic topic;
  private final ConcurrentLinkedDeque<AutoCloseable> opened = new ConcurrentLinkedDeque<>();

  @BeforeEach
  void connect() throws JMSException {
    connection = started(factory.createConnection());
    session = connection.createSession();
    queue = newQueue();
    topic = session.createTopic(unique());
  }

  @AfterEach
  void disconnect() throws Exception {
    for (AutoCloseable each : opened) {
      each.close();
    }
  }

  static String unique() {
    return "spec-" + UUID.randomUUID();
  }

  Queue newQueue() throws JMSException {
    return session.createQueue(unique());
  }

  /** Closes it after the test. */
  <T extends AutoCloseable> T own(T resource) {
    opened.push(resource);
    return resource;
  }

  <T extends Connection> T started(T stopped) throws JMSException {
    own(stopped).start();
    return stopped;
  }

  Connection connectAs(String clientId) throws JMSException {
    Connection named = factory.createConnection();
    named.setClientID(clientId);
    return started(named);
  }

  void send(Destination destination, String... texts) throws JMSException {
    try (Session sending = connection.createSession()) {
      MessageProducer producer = sending.createProducer(destination);
      for (String text : texts) {
        producer.send(sending.createTextMessage(text));
      }
    }
  }

  /** Sends the numbers from 1 as texts, each also in the property {@code n}. */
  void sendNumbers(Destination destination, int count) throws JMSException {
    try (MessageProducer producer = session.createProducer(destination)) {
      for (int n = 1; n <= count; n++) {
        Message message = session.createTextMessage(String.valueOf(n));
        message.setIntProperty("n", n);
        producer.send(message);
      }
    }
  }

  <T extends Message> T roundTrip(Message message, Class<T> type) throws JMSException {
    try (MessageProducer producer = session.createProducer(queue)) {
      producer.send(message);
    }
    return assertInstanceOf(type, receive());
  }

  /** The next message of the test's queue. */
  Message receive() throws JMSException {
    try (MessageConsumer consumer = session.createConsumer(queue)) {
      return next(consumer);
    }
  }

  static Message next(MessageConsumer consumer) throws JMSException {
    return assertInstanceOf(Message.class, consumer.receive(PATIENCE));
  }

  static String text(MessageConsumer consumer) throws JMSException {
    return text(next(consumer));
  }

  static String text(Message message) throws JMSException {
    return assertInstanceOf(TextMessage.class, message).getText();
  }

  /** Shows that exactly these come, by sending a last one behind them. */
  void assertGets(MessageConsumer consumer, Destination source, String... texts)
      throws JMSException {
    send(source, END);
    List<String> got = new ArrayList<>();
    for (String text = text(consumer); !END.equals(text); text = text(consumer)) {
      got.add(text);
    }
    assertEquals(Arrays.asList(texts), got);
  }

  void assertHolds(Queue source, String... texts) throws JMSException {
    try (MessageConsumer consumer = session.createConsumer(source)) {
      assertGets(consumer, source, texts);
    }
  }

  static void assertDelivery(String text, int count, Message message) throws JMSException {
    assertEquals(
        List.of(text, count, count > 1),
        List.of(
            text(message),
            message.getIntProperty("JMSXDeliveryCount"),
            message.getJMSRedelivered()));
  }

  private static List<Object> urgency(Message message) throws JMSException {
    long expiration = message.getJMSExpiration();
    return List.of(
        message.getJMSDeliveryMode(),
        message.getJMSPriority(),
        expiration == 0 ? 0 : expiration - message.getJMSTimestamp());
  }

  /** It was sent with the defaults. */
  static void assertOrdinary(Message message) throws JMSException {
    assertEquals(List.of(DeliveryMode.PERSISTENT, 4, 0L), urgency(message));
  }

  /** It was sent with the three settings that tests use in place of the defaults. */
  static void assertUrgent(Message message) throws JMSException {
    assertEquals(List.of(DeliveryMode.NON_PERSISTENT, 7, LIFETIME), urgency(message));
  }

  static Set<Object> namesIn(Enumeration<?> names) {
    return Set.copyOf(Collections.list(names));
  }

  static List<String> browse(QueueBrowser browser) throws JMSException {
    Enumeration<?> messages = browser.getEnumeration();
    List<String> texts = new ArrayList<>();
    for (Object message : Collections.list(messages)) {
      texts.add(text((Message) message));
    }
    return texts;
  }

  static void assertEachThrows(Class<? extends Throwable> type, Executable... calls) {
    for (int i = 0; i < calls.length; i++) {
      assertThrows(type, calls[i], "call " + (i + 1));
    }
  }

  static <T> T take(BlockingQueue<T> from) throws InterruptedException {
    T item = from.poll(PATIENCE, TimeUnit.MILLISECONDS);
    assertNotNull(item, "nothing came");
    return item;
  }

  static <T> Future<T> inBackground(Callable<T> work) {
    FutureTask<T> task = new FutureTask<>(work);
    Thread thread = new Thread(task);
    thread.setDaemon(true);
    thread.start();
    return task;
  }

  static <T> T result(Future<T> work) throws Exception {
    return work.get(PATIENCE, TimeUnit.MILLISECONDS);
  }

  static void assertStillWaits(Future<?> work) {
    assertThrows(TimeoutException.class, () -> work.get(MOMENT, TimeUnit.MILLISECONDS));
  }

  /** What a call throws, or else "returned". */
  static Object outcomeOf(Executable call) {
    try {
      call.execute();
      return "returned";
    } catch (Throwable failure) {
      return failure;
    }
  }

  /** Work on a message, which may throw. */
  interface Handler {
    void handle(Message message) throws Exception;
  }

  static MessageListener listener(Handler handler) {
    return message -> {
      try {
        handler.handle(message);
      } catch (Exception failure) {
        throw new RuntimeException(failure);
      }
    };
  }

  /** Runs a handler on each message that completes, and then notes it. */
  static final class Completed implements CompletionListener {
    final BlockingQueue<Message> messages = new LinkedBlockingQueue<>();
    final BlockingQueue<Exception> failures = new LinkedBlockingQueue<>();
    private final Handler handler;

    Completed() {
      this(message -> {});
    }

    Completed(Handler handler) {
      this.handler = handler;
    }

    @Override
    public void onCompletion(Message message) {
      listener(handler).onMessage(message);
      messages.add(message);
    }

    @Override
    public void onException(Message message, Exception failure) {
      failures.add(failure);
    }
  }
}
