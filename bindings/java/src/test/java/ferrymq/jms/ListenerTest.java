package ferrymq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.IllegalStateException;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

class ListenerTest extends OnBus {
  private final BlockingQueue<Object> seen = new LinkedBlockingQueue<>();

  @Test
  void aMessageIsAcknowledgedOnlyAfterItsListenerSucceeds() throws Exception {
    FerryConsumer consumer = connection.createSession().createConsumer(queue);
    consumer.setMessageListener(
        listener(
            message -> {
              seen.add(message.getIntProperty("JMSXDeliveryCount"));
              if (!message.getJMSRedelivered()) {
                throw new IOException("the first try fails");
              }
              ((FerryMessage) message).dispose();
            }));
    send("a");
    assertEquals(List.of(1, 2), List.of(take(seen), take(seen)));
    consumer.close();
    assertEquals(List.of(), drain(queue));
  }

  @Test
  void theListenersOfOneSessionTakeTurns() throws Exception {
    AtomicInteger running = new AtomicInteger();
    FerrySession shared = connection.createSession();
    for (int i = 0; i < 4; i++) {
      shared
          .createConsumerWith(queue, Map.of("prefetch", 1))
          .setMessageListener(
              listener(
                  message -> {
                    running.incrementAndGet();
                    Thread.sleep(5);
                    seen.add(running.getAndDecrement());
                  }));
    }
    send(Collections.nCopies(40, "x").toArray(String[]::new));
    for (int i = 0; i < 40; i++) {
      assertEquals(1, take(seen));
    }
  }

  @Test
  void aConcurrentListenerRunsThatManyAtOnce() throws Exception {
    CyclicBarrier together = new CyclicBarrier(12);
    FerryConsumer consumer = connection.createSession().createConsumer(queue);
    consumer.setMessageListener(
        listener(message -> seen.add(together.await(PATIENCE, TimeUnit.MILLISECONDS))), 12);
    send(Collections.nCopies(12, "x").toArray(String[]::new));
    for (int i = 0; i < 12; i++) {
      take(seen);
    }
    consumer.close();
    assertEquals(List.of(), drain(queue));
    assertFails(
        "ILLEGAL_STATE",
        "one at a time",
        () ->
            connection
                .createSession(Session.CLIENT_ACKNOWLEDGE)
                .createConsumer(queue)
                .setMessageListener(message -> {}, 2));
  }

  @Test
  void aThousandListenersNeedFewThreads() throws Exception {
    int before = Thread.activeCount();
    List<Queue> queues = new ArrayList<>();
    for (int i = 0; i < 1000; i++) {
      queues.add(newQueue());
      connection.createSession().createConsumer(queues.get(i)).setMessageListener(seen::add);
    }
    // Only their watches keep them from being collected.
    System.gc();
    FerryProducer producer = session.createProducer(null);
    for (Queue each : queues) {
      producer.send(each, session.createMessage());
      take(seen);
    }
    assertTrue(Thread.activeCount() - before < 20, Thread.activeCount() + " threads");
  }

  @Test
  void stopWaitsForARunningListener() throws Exception {
    connection
        .createSession()
        .createConsumer(queue)
        .setMessageListener(
            listener(
                message -> {
                  seen.add("began");
                  Thread.sleep(200);
                  seen.add("ended");
                }));
    send("a", "b");
    assertEquals("began", take(seen));
    connection.stop();
    assertEquals(1, seen.size() % 2);
  }

  @Test
  void aListenerMayCloseOnlyItsConsumer() throws Exception {
    send("a", "b");
    FerrySession own = connection.createSession();
    FerryConsumer consumer = own.createConsumer(queue);
    consumer.setMessageListener(
        listener(
            message -> {
              for (Executable refused :
                  List.<Executable>of(own::close, connection::stop, connection::close)) {
                assertThrows(IllegalStateException.class, refused);
              }
              consumer.close();
              seen.add(message.getBody(String.class));
            }));
    assertEquals("a", take(seen));
    own.close();
    assertEquals(List.of("b"), drain(queue));
  }

  private static Process serve(Path folder, String address) throws IOException {
    return new ProcessBuilder(
            "build/bin/ferrymq", "serve", "--listen", address, "--data", folder.toString())
        .redirectError(ProcessBuilder.Redirect.DISCARD)
        .start();
  }

  @Test
  void aListenerOutlivesARestartOfTheServer(@TempDir Path folder) throws Exception {
    Process first = serve(folder, "127.0.0.1:0");
    Process second = null;
    try {
      String url = first.inputReader().readLine().replace("listening on ", "");
      try (FerryConnection remote = new FerryConnectionFactory(url).createConnection()) {
        CountDownLatch restarted = new CountDownLatch(1);
        remote.start();
        remote
            .createSession()
            .createConsumer(queue)
            .setMessageListener(
                listener(
                    message -> {
                      seen.add(message.getBody(String.class));
                      restarted.await(PATIENCE, TimeUnit.MILLISECONDS);
                    }));
        FerryProducer producer = remote.createSession().createProducer(queue);
        producer.send(FerryMessage.of("before"));
        assertEquals("before", take(seen));
        first.destroyForcibly().waitFor();
        second = serve(folder, url.replace("amqp://", ""));
        producer.send(FerryMessage.of("after"));
        restarted.countDown();
        assertEquals(List.of("before", "after"), List.of(take(seen), take(seen)));
      }
    } finally {
      first.destroyForcibly();
      if (second != null) {
        second.destroyForcibly().waitFor();
      }
    }
  }

  @Test
  void theCoresWarningsReachTheSystemLogger() throws Exception {
    var logger = java.util.logging.Logger.getLogger("ferrymq");
    logger.setFilter(record -> !seen.add(record.getLevel() + " " + record.getMessage()));
    try {
      send("a");
      connection
          .createSession(FerrySession.EXPLICIT_ACKNOWLEDGE)
          .createConsumer(queue)
          .receive(PATIENCE)
          .dispose();
      String record = (String) take(seen);
      assertTrue(record.startsWith("WARNING") && record.contains(queue.getQueueName()), record);
    } finally {
      logger.setFilter(null);
    }
  }
}
