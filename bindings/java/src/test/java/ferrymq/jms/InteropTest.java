package ferrymq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TextMessage;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Other providers' clients, on the broker of FERRYMQ_TEST_URL. */
@Tag("interop")
class InteropTest extends OnBus {
  private static ConnectionFactory factory(String className, String url) throws Exception {
    return Class.forName(className)
        .asSubclass(ConnectionFactory.class)
        .getConstructor(String.class)
        .newInstance(url);
  }

  private static Connection started(ConnectionFactory other) throws JMSException {
    Connection started = other.createConnection();
    started.start();
    return started;
  }

  private static Connection qpid() throws Exception {
    return started(factory("org.apache.qpid.jms.JmsConnectionFactory", BROKER));
  }

  private static Connection artemis() throws Exception {
    assumeTrue(
        "artemis".equals(System.getenv("FERRYMQ_TEST_BROKER")), "only Artemis speaks its protocol");
    return started(
        factory(
            "org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory",
            BROKER.replace("amqp:", "tcp:")));
  }

  private Message carryTo(Connection other, Message message) throws JMSException {
    session.createProducer(queue).send(message, DeliveryMode.PERSISTENT, 7, 600_000);
    Session theirs = other.createSession();
    try (MessageConsumer consumer =
        theirs.createConsumer(theirs.createQueue(queue.getQueueName()))) {
      Message received = consumer.receive(PATIENCE);
      assertEquals(7, received.getJMSPriority());
      assertEquals(message.getJMSTimestamp(), received.getJMSTimestamp());
      assertEquals(message.getJMSExpiration(), received.getJMSExpiration());
      return received;
    }
  }

  /** Their message must come intact, and so must one of theirs that our producer is given. */
  private void checkFrom(Connection other, BodyType type, List<Object> items) throws JMSException {
    Session theirs = other.createSession();
    Queue theirQueue = theirs.createQueue(queue.getQueueName());
    theirs.createProducer(theirQueue).send(Samples.make(theirs, type, items));
    try (MessageConsumer consumer = session.createConsumer(queue)) {
      Samples.check(consumer.receive(PATIENCE), type, items);
    }
    Samples.check(roundTrip(Samples.make(theirs, type), Message.class), type);
  }

  @ParameterizedTest
  @MethodSource("ferrymq.jms.Samples#types")
  void withQpidJms(BodyType type) throws Exception {
    try (Connection other = qpid()) {
      Samples.check(carryTo(other, Samples.make(session, type)), type);
      checkFrom(other, type, Samples.ITEMS);
    }
  }

  @ParameterizedTest
  @MethodSource("ferrymq.jms.Samples#types")
  void withArtemisOwnClient(BodyType type) throws Exception {
    try (Connection other = artemis()) {
      // Artemis cannot convert bytes in a stream, to or from any AMQP client.
      List<Object> items =
          Samples.ITEMS.stream()
              .filter(item -> !(type == BodyType.STREAM && item instanceof byte[]))
              .toList();
      Message received = carryTo(other, Samples.make(session, type, items));
      if (type == BodyType.NONE) {
        assertNull(((TextMessage) received).getText());
      } else {
        Samples.check(received, type, items);
      }
      checkFrom(other, type, items);
    }
  }

  @Test
  void qpidJmsRunsTransactionsABrowserAndATemporaryQueue() throws Exception {
    send("a", "b");
    try (Connection other = qpid()) {
      Session theirs = other.createSession(Session.SESSION_TRANSACTED);
      Queue source = theirs.createQueue(queue.getQueueName());
      Enumeration<?> browsed = other.createSession().createBrowser(source).getEnumeration();
      assertEquals(2, Collections.list(browsed).size());

      Queue results = newQueue();
      TemporaryQueue replies = theirs.createTemporaryQueue();
      MessageProducer producer = theirs.createProducer(theirs.createQueue(results.getQueueName()));
      MessageConsumer consumer = theirs.createConsumer(source);
      producer.send(theirs.createTextMessage(text(consumer) + " undone"));
      theirs.rollback();
      Message request = theirs.createTextMessage(text(consumer) + text(consumer));
      request.setJMSReplyTo(replies);
      producer.send(request);
      theirs.commit();
      consumer.close();
      assertEquals(List.of(), drain(queue));

      Message received = session.createConsumer(results).receive(PATIENCE);
      assertEquals("ab", received.getBody(String.class));
      session.createProducer(received.getJMSReplyTo()).send(session.createTextMessage("reply"));
      assertEquals("reply", text(theirs.createConsumer(replies)));
    }
  }

  /** Artemis's client receives each shared case and sends it on. The manual lists what changes. */
  @Test
  void theManualNamesTheFieldsThatArtemisChanges() throws Exception {
    Set<String> changed = new TreeSet<>();
    try (Connection other = artemis()) {
      Session theirs = other.createSession();
      Queue back = newQueue();
      MessageConsumer taker = theirs.createConsumer(theirs.createQueue(queue.getQueueName()));
      MessageProducer forwarder = theirs.createProducer(theirs.createQueue(back.getQueueName()));
      FerryProducer producer = session.createProducer(queue);
      FerryConsumer consumer = session.createConsumer(back);
      for (Cases.Case each : Cases.travelling()) {
        producer.sendAsIs(each.message());
        Message taken = taker.receive(PATIENCE);
        forwarder.send(
            taken, taken.getJMSDeliveryMode(), Math.max(0, Math.min(9, taken.getJMSPriority())), 0);
        if (!each.holdsIn(consumer.receive(PATIENCE))) {
          changed.add(each.read().name().toLowerCase(Locale.ROOT));
        }
      }
    }
    String table =
        Files.readString(Path.of("docs/brokers.md"))
            .split("## Artemis's own client", -1)[1]
            .split("\n## ", -1)[0];
    Set<String> named = new TreeSet<>();
    table
        .lines()
        .filter(line -> line.startsWith("| `"))
        .forEach(
            row ->
                Pattern.compile("`(\\w+)`")
                    .matcher(row.split("\\|", -1)[1])
                    .results()
                    .forEach(name -> named.add(name.group(1))));
    assertEquals(named, changed);
  }
}
