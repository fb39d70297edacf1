package ferrymq.jms;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Destination;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatRuntimeException;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What goes wrong in real use: bad networks, slow listeners, full queues and poison. */
class FieldFailuresTest extends OnBus {
  @TempDir Path folder;
  private final BlockingQueue<Message> heard = new LinkedBlockingQueue<>();

  private static FerryConnection started(String url) throws JMSException {
    FerryConnection made = new FerryConnectionFactory(url).createConnection();
    made.start();
    return made;
  }

  private String configuredBus(String config) throws IOException {
    return "mem://"
        + UUID.randomUUID()
        + "?retry_delay=1ms&bus_config="
        + Files.writeString(folder.resolve("bus.toml"), config);
  }

  private static void sendNumbers(FerryProducer producer, int from, int to) throws JMSException {
    for (int n = from; n < to; n++) {
      FerryMessage message = FerryMessage.of(String.valueOf(n));
      message.setBooleanProperty("even", n % 2 == 0);
      producer.send(message);
    }
  }

  @Test
  void aCutConnectionKeepsItsSelectorAndRenamesItsTemporaryQueue() throws Exception {
    BlockingQueue<ConnectionChange> changes = new LinkedBlockingQueue<>();
    try (Served server = new Served("--memory");
        Relay relay = new Relay(server.url);
        FerryConnection cut = started(relay.url);
        FerryConnection other = started(server.url)) {
      cut.setChangeListener(changes::add);
      FerrySession own = cut.createSession();
      FerryProducer producer = own.createProducer(queue);
      FerryConsumer even = own.createConsumer(queue, "even");
      TemporaryQueue replies = own.createTemporaryQueue();
      FerryConsumer inbox = own.createConsumer(replies);
      Set<Queue> keys = new HashSet<>(Set.of(replies));
      String firstName = replies.getQueueName();

      relay.cut();
      assertEquals(ConnectionChange.Kind.INTERRUPTED, take(changes).kind());
      assertEquals(ConnectionChange.Kind.RESTORED, take(changes).kind());
      sendNumbers(producer, 0, 20);
      for (int n = 0; n < 20; n += 2) {
        assertEquals(String.valueOf(n), text(even));
      }

      assertNotEquals(firstName, replies.getQueueName());
      assertTrue(keys.contains(replies));
      FerryProducer answering = other.createSession().createProducer(null);
      for (Destination named :
          List.of(replies, FerryDestination.of("temp-queue://" + replies.getQueueName()))) {
        answering.send(named, FerryMessage.of("reply"));
        assertEquals("reply", text(inbox));
      }
      assertFails("ILLEGAL_STATE", "still has a consumer", replies::delete);
    }
  }

  @Test
  @Execution(ExecutionMode.CONCURRENT)
  void aListenerMaySleepForLongerThanTheIdleTimeout() throws Exception {
    try (Served server = new Served("--memory");
        FerryConnection busy = started(server.url + "?idle_timeout=3s&reconnect=false")) {
      FerrySession own = busy.createSession(Session.CLIENT_ACKNOWLEDGE);
      sendNumbers(own.createProducer(queue), 0, 1);
      own.createConsumer(queue)
          .setMessageListener(
              listener(
                  message -> {
                    Thread.sleep(4000);
                    message.acknowledge();
                    heard.add(message);
                  }));
      assertFalse(take(heard).getJMSRedelivered());
      own.close();
      assertNull(busy.createSession().createConsumer(queue).receiveNoWait());
    }
  }

  @Test
  @Execution(ExecutionMode.CONCURRENT)
  void aSilentPeerEndsAReceiveAndIsReportedOnce() throws Exception {
    BlockingQueue<JMSException> failures = new LinkedBlockingQueue<>();
    try (Served server = new Served("--memory");
        Relay relay = new Relay(server.url);
        FerryConnection doomed = started(relay.url + "?idle_timeout=2s&reconnect=false")) {
      doomed.setExceptionListener(failures::add);
      FerryConsumer consumer = doomed.createSession().createConsumer(queue);
      for (int i = 0; i < 3; i++) {
        doomed.createSession().createConsumer(queue).setMessageListener(heard::add);
      }
      relay.silence();
      assertFails("CONNECTION", "idle", consumer::receive);
      assertEquals("CONNECTION", take(failures).getErrorCode());
      assertNull(failures.poll(200, TimeUnit.MILLISECONDS));
    }
  }

  /** Sends 100 messages with a listener to a queue that is full, and closes at once. */
  private Future<?> closeBehindSends(String url, BlockingQueue<Object> outcomes)
      throws JMSException {
    FerryConnection sender = started(url);
    FerryProducer producer = sender.createSession().createProducer(queue);
    for (int key = 0; key < 100; key++) {
      FerryMessage message = FerryMessage.of(key + " ".repeat(1000));
      message.setCorrelationKey(key);
      producer.send(message, new Outcomes(outcomes));
    }
    return CompletableFuture.runAsync(() -> Failures.run(sender::close));
  }

  @Test
  void aCloseLetsQueuedSendsArriveInOrder() throws Exception {
    String url = smallBus(folder);
    BlockingQueue<Object> outcomes = new LinkedBlockingQueue<>();
    Future<?> closing = closeBehindSends(url, outcomes);
    try (FerryConnection reader = started(url)) {
      FerryConsumer consumer = reader.createSession().createConsumer(queue);
      for (int key = 0; key < 100; key++) {
        assertEquals(String.valueOf(key), text(consumer).strip());
      }
    }
    closing.get(PATIENCE, TimeUnit.MILLISECONDS);
    assertEquals(IntStream.range(0, 100).boxed().toList(), List.copyOf(outcomes));
  }

  @Test
  void aCloseLeavesNoSendWithoutAnOutcome() throws Exception {
    BlockingQueue<Object> outcomes = new LinkedBlockingQueue<>();
    closeBehindSends(smallBus(folder) + "&send_timeout=300ms", outcomes)
        .get(PATIENCE, TimeUnit.MILLISECONDS);
    assertEquals(100, outcomes.size());
    assertEquals("FULL", List.copyOf(outcomes).get(99));
  }

  @Test
  void aCloseThatGetsNoAnswerEndsAndSaysSo() throws Exception {
    try (Served server = new Served("--memory");
        Relay relay = new Relay(server.url);
        FerryConnection ignored = started(relay.url + "?close_timeout=200ms")) {
      FerrySession own = ignored.createSession();
      List<AutoCloseable> links = List.of(own.createProducer(queue), own.createConsumer(queue));
      relay.silence();
      for (AutoCloseable link : links) {
        assertFails("TIMEOUT", "not confirmed", link::close);
        link.close();
      }
    }
  }

  @Test
  void aStuckListenerKeepsOnlyItsPrefetch() throws Exception {
    sendNumbers(session.createProducer(queue), 0, 200);
    CountDownLatch finished = new CountDownLatch(1);
    connection
        .createSession()
        .createConsumerWith(queue, Map.of("prefetch", 10))
        .setMessageListener(
            listener(
                message -> {
                  heard.add(message);
                  finished.await();
                }));
    try {
      take(heard);
      FerryConsumer fast = session.createConsumer(queue);
      for (int i = 0; i < 189; i++) {
        assertNotNull(fast.receive(PATIENCE));
      }
    } finally {
      finished.countDown();
    }
  }

  @Test
  void aMessagePastTheLimitIsRefusedAndTheNextIsSent() throws Exception {
    Path config = Files.writeString(folder.resolve("bus.toml"), "max_message_bytes = '8 MiB'");
    try (Served server = new Served("--memory", "--config", config.toString());
        FerryConnection own = started(server.url)) {
      FerryProducer producer = own.createSession().createProducer(queue);
      FerryConsumer consumer = own.createSession().createConsumer(queue);
      assertFails(
          "INVALID_ARGUMENT", "8388608", () -> producer.send(FerryMessage.of(new byte[9 << 20])));
      // Around each size at which a body takes another way across the boundary.
      for (int size : List.of(10, 1024, 1025, 4096, 4097, 65_536, 65_537, 5 << 20)) {
        byte[] body = new byte[size];
        new Random(size).nextBytes(body);
        producer.send(FerryMessage.of(body));
        assertArrayEquals(body, consumer.receive(PATIENCE).getBody(byte[].class));
      }
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {Session.AUTO_ACKNOWLEDGE, Session.SESSION_TRANSACTED})
  void aMessageThatAlwaysFailsIsDeadLetteredAndTheRestPass(int mode) throws Exception {
    try (FerryConnection own =
        started(configuredBus("[[queue]]\nname = 'java-*'\nmax_deliveries = 3"))) {
      FerrySession reading = own.createSession();
      sendNumbers(reading.createProducer(queue), 0, 6);
      FerrySession working = own.createSession(mode);
      List<String> tries = new CopyOnWriteArrayList<>();
      working
          .createConsumer(queue)
          .setMessageListener(
              listener(
                  message -> {
                    if (!message.getBody(String.class).equals("0")) {
                      heard.add(message);
                    } else if (tries.add(
                            message.getIntProperty("JMSXDeliveryCount")
                                + " "
                                + message.getJMSRedelivered())
                        && working.getTransacted()) {
                      working.rollback();
                    } else {
                      throw new IOException("thrown on purpose");
                    }
                  }));
      assertEquals("0", text(reading.createConsumer(reading.createQueue("DLQ"))));
      assertEquals(List.of("1 false", "2 true", "3 true"), tries);
      for (int n = 1; n < 6; n++) {
        assertEquals(String.valueOf(n), take(heard).getBody(String.class));
      }
    }
  }

  private String certificate(String name) throws Exception {
    String file = folder.resolve(name + ".pem").toString();
    Process openssl =
        new ProcessBuilder(
                "openssl",
                "req",
                "-x509",
                "-newkey",
                "ec",
                "-pkeyopt",
                "ec_paramgen_curve:P-256",
                "-nodes",
                "-subj",
                "/CN=" + name,
                "-addext",
                "subjectAltName=IP:127.0.0.1",
                "-addext",
                "basicConstraints=CA:FALSE",
                "-out",
                file,
                "-keyout",
                file + ".key")
            .redirectError(ProcessBuilder.Redirect.DISCARD)
            .start();
    assertEquals(0, openssl.waitFor());
    return file;
  }

  @Test
  void theFactorysTlsOptionsAreNeverIgnored() throws Exception {
    String trusted = certificate("trusted");
    try (Served server =
        new Served("--memory", "--tls-certificate", trusted, "--tls-key", trusted + ".key")) {
      FerryConnectionFactory secure = new FerryConnectionFactory(server.url);
      assertFails("UNAUTHORIZED", "issuer", secure::createConnection);
      assertFails(
          "UNAUTHORIZED",
          "issuer",
          secure.setOption("tls_ca_file", certificate("other"))::createConnection);
      secure.setOption("tls_ca_file", trusted).createConnection().close();
      assertFails(
          "UNAUTHORIZED",
          "name",
          secure.setOption("tls_server_name", "localhost")::createConnection);
      assertFails(
          "INVALID_ARGUMENT",
          "tls_ca_file",
          new FerryConnectionFactory(server.url.replace("amqps", "amqp"))
                  .setOption("tls_ca_file", trusted)
              ::createConnection);
    }
  }

  @Test
  void refusedBodiesComeAgainWholeAndInOrder() throws JMSException {
    List<String> texts = IntStream.range(0, 60).mapToObj(n -> n + "🚀".repeat(25 * n)).toList();
    send(texts.toArray(String[]::new));
    try (JMSContext context = factory.createContext()) {
      JMSConsumer consumer = context.createConsumer(queue);
      for (String text : texts) {
        assertThrows(
            MessageFormatRuntimeException.class, () -> consumer.receiveBody(Map.class, PATIENCE));
        assertEquals(text, consumer.receiveBody(String.class, PATIENCE));
      }
    }
    assertEquals(List.of(), drain(queue));
  }
}
