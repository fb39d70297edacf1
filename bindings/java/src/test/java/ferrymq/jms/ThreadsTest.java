package ferrymq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.Message;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

class ThreadsTest extends OnBus {
  private static void assertInterrupted(String consequence, Executable call) {
    Thread.currentThread().interrupt();
    try {
      assertFails("INTERRUPTED", consequence, call);
    } finally {
      assertTrue(Thread.interrupted(), "the status is kept");
    }
  }

  @Test
  void anInterruptedReceiveLosesNothing() throws JMSException {
    FerryConsumer consumer = session.createConsumer(queue);
    assertInterrupted("no message", consumer::receive);
    send("a");
    assertEquals("a", text(consumer));
  }

  @Test
  void anInterruptEndsTheWaitForADispatchersReply() throws Exception {
    try (Served server = new Served("--memory");
        Relay relay = new Relay(server.url);
        FerryConnection own = new FerryConnectionFactory(relay.url).createConnection()) {
      own.start();
      FerrySession asking = own.createSession(FerrySession.EXPLICIT_ACKNOWLEDGE);
      FerryMessage request = FerryMessage.of("a");
      request.setJMSReplyTo(queue);
      asking.createProducer(queue).send(request);
      FerryMessage asked = asking.createConsumer(queue).receive(PATIENCE);
      relay.silence();
      Dispatcher echo = new Dispatcher().on("handleText", (body, message) -> body);
      assertInterrupted(
          "unsettled",
          () -> {
            throw assertThrows(JMSRuntimeException.class, () -> echo.onMessage(asked)).getCause();
          });
      // A close that met the cut would report it.
      BlockingQueue<ConnectionChange> changes = new LinkedBlockingQueue<>();
      own.setChangeListener(changes::add);
      relay.cut();
      take(changes);
      assertEquals(ConnectionChange.Kind.RESTORED, take(changes).kind());
    }
  }

  @Test
  void anInterruptEndsAConnectThatGetsNoAnswer() throws IOException {
    try (ServerSocket silent = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      assertInterrupted(
          "nothing was opened",
          new FerryConnectionFactory("amqp://127.0.0.1:" + silent.getLocalPort())
              ::createConnection);
    }
  }

  @Test
  void anInterruptEndsEveryWaitForAFullQueue(@TempDir Path folder) throws Exception {
    try (FerryConnection small =
        new FerryConnectionFactory(smallBus(folder))
            .setOption("send_window", 1)
            .createConnection()) {
      small.start();
      FerrySession own = small.createSession();
      FerryProducer producer = own.createProducer(queue);
      Message large = FerryMessage.of("x".repeat(2000));
      // The bus gives some credit ahead, so the queue takes several before a send waits.
      int sent = 0;
      String refusal = null;
      Thread.currentThread().interrupt();
      while (refusal == null) {
        try {
          producer.send(large);
          sent++;
        } catch (JMSException interrupted) {
          refusal = interrupted.getMessage();
          sent += refusal.contains("may or may not") ? 1 : 0;
          refusal = refusal.contains("was not sent") ? refusal : null;
        }
      }
      assertTrue(Thread.interrupted());
      producer.sendNoWait(FerryMessage.of("pipelined"));
      assertInterrupted("was not sent", () -> producer.sendNoWait(large));
      assertInterrupted("go on", producer::flush);
      assertInterrupted("goes on closing", producer::close);
      FerryConsumer consumer = own.createConsumer(queue);
      for (int i = 0; i < sent; i++) {
        assertEquals(2000, text(consumer).length());
      }
      assertEquals("pipelined", text(consumer));
      assertNull(consumer.receiveNoWait());
    }
  }

  @Test
  void closeRacesOtherCalls() throws Exception {
    Random random = new Random(5);
    ExecutorService threads = Executors.newCachedThreadPool();
    for (int round = 0; round < Integer.getInteger("rounds", 100); round++) {
      FerryConnection racing = factory.createConnection();
      racing.start();
      FerrySession shared = racing.createSession();
      FerryProducer producer = shared.createProducer(queue);
      FerryConsumer consumer = shared.createConsumer(queue);
      Message message = shared.createTextMessage("x");
      List<Future<?>> work = new ArrayList<>();
      for (Failures.Action loop :
          List.<Failures.Action>of(
              () -> producer.sendAsIs(message),
              () -> producer.send(FerryMessage.of("y")),
              consumer::receive,
              () -> consumer.receive(1))) {
        work.add(
            threads.submit(
                () ->
                    assertFails(
                        "DISPOSED",
                        "",
                        () -> {
                          while (true) {
                            loop.run();
                          }
                        })));
      }
      Thread.sleep(random.nextInt(20));
      for (AutoCloseable closing :
          List.of(racing, List.of(racing, shared, producer, consumer).get(round % 4))) {
        work.add(
            threads.submit(
                () -> {
                  closing.close();
                  return null;
                }));
      }
      for (Future<?> each : work) {
        each.get(PATIENCE, TimeUnit.MILLISECONDS);
      }
    }
    threads.shutdown();
  }

  @Test
  void anUnsettledMessageKeepsItsConnectionAlive() throws Exception {
    send("a", "b");
    FerryMessage kept = receiveAndForgetTheRest();
    System.gc();
    Thread.sleep(100);
    kept.ack();
    kept.dispose();
    FerryConsumer consumer = session.createConsumer(queue);
    // What the forgotten consumer prefetched comes back once it is collected.
    Message next = null;
    while (next == null) {
      System.gc();
      next = consumer.receive(100);
    }
    assertEquals("b", next.getBody(String.class));
  }

  private FerryMessage receiveAndForgetTheRest() throws JMSException {
    FerryConnection forgotten = factory.createConnection();
    forgotten.start();
    return forgotten
        .createSession(FerrySession.EXPLICIT_ACKNOWLEDGE)
        .createConsumer(queue)
        .receive(PATIENCE);
  }
}
