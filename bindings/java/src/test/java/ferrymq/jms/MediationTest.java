package ferrymq.jms;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ferrymq.jms.Mediation.Next;
import jakarta.jms.BytesMessage;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class MediationTest extends OnBus {
  private final List<Thread> threads = new ArrayList<>();

  private void start(Mediation mediation, Mediation.Step... steps) {
    Thread thread = new Thread(() -> Failures.run(() -> mediation.run(steps)));
    threads.add(thread);
    thread.start();
  }

  @AfterEach
  void stop() throws InterruptedException {
    for (Thread thread : threads) {
      thread.interrupt();
      thread.join();
    }
  }

  private static Mediation.Step signing(String name) {
    return message -> {
      ((TextMessage) message).setText(message.getBody(String.class) + name);
      return Next.CONTINUE;
    };
  }

  private static FerryMessage typed(String type, Object body) throws JMSException {
    FerryMessage message = FerryMessage.of(body);
    message.setJMSType(type);
    return message;
  }

  /** Takes this test's next dead letter. */
  private void assertLetter(String body, String words) throws JMSException {
    String ours = "SI_ExceptionProblemDestination = '" + queue.getQueueName() + "'";
    try (FerryConsumer letters = session.createConsumer(session.createQueue("DLQ"), ours)) {
      FerryMessage letter = letters.receive(PATIENCE);
      assertEquals(body, letter.getBody(String.class));
      String reason = String.valueOf(letter.getField(Field.DEAD_LETTER_REASON));
      assertTrue(reason.contains(words), reason);
    }
  }

  private static <T> void naming(Dispatcher dispatcher, String name, Class<T> type) {
    dispatcher.on(name, type, (body, message) -> new Object[] {name, body});
  }

  @Test
  void everyBodyTypeReachesItsOperation() throws Exception {
    Dispatcher dispatcher = new Dispatcher();
    String[] names = {"Base", "Text", "Bytes", "Map", "Stream", "Object"};
    Class<?>[] types = {Void.class, String.class, byte[].class, Map.class, List.class, Long.class};
    Object[] bodies = {null, "text", new byte[] {0, 1}, Map.of("qty", 3), List.of(1, "two"), 7L};
    naming(dispatcher, "created", Object.class);
    assertThrows(JMSRuntimeException.class, () -> naming(dispatcher, "created", String.class));
    for (int i = 0; i < names.length; i++) {
      String name = "handle" + names[i];
      naming(dispatcher, name, types[i]);
      Message message = i == 5 ? session.createObjectMessage(7L) : FerryMessage.of(bodies[i]);
      for (String type : new String[] {null, "created"}) {
        message.setJMSType(type);
        Object[] expected = {type == null ? name : type, bodies[i]};
        assertArrayEquals(
            expected, (Object[]) dispatcher.dispatch(roundTrip(message, Message.class)));
      }
      message.setJMSType("deleted");
      assertFails(
          "UNKNOWN_OPERATION",
          "\"deleted\"; the operations are: created",
          () -> dispatcher.dispatch(message));
    }
    assertFails("CONVERSION", "body type map", () -> dispatcher.dispatch(typed("handleMap", "a")));
  }

  @Test
  void aListenerRepliesRetriesAndDeadLetters() throws JMSException {
    AtomicInteger calls = new AtomicInteger();
    Dispatcher.Operation<String> flaky =
        (body, message) -> {
          message.dispose();
          if (calls.incrementAndGet() == 1) {
            throw new IOException("not yet");
          }
          return (long) body.length();
        };
    Dispatcher dispatcher = new Dispatcher().on("count", String.class, flaky);
    connection.createSession().createConsumer(queue).setMessageListener(dispatcher);
    FerryProducer producer = session.createProducer(queue);
    producer.send(typed("deleted", "odd"));
    assertEquals(3L, producer.request(typed("count", "abc"), PATIENCE).getBody(Long.class));
    assertLetter("odd", "\"deleted\"; the operations are: count");
    assertEquals(2, calls.get());
  }

  @Test
  void aReplyAndADeadLetterJoinTheTransaction() throws JMSException {
    Queue replies = newQueue();
    FerryMessage request = FerryMessage.of("a");
    request.setJMSReplyTo(replies);
    session.createProducer(queue).send(request);
    session.createProducer(queue).send(typed("deleted", "odd"));
    Dispatcher dispatcher = new Dispatcher().on("handleText", (body, message) -> body + "!");
    FerrySession transacted = connection.createSession(Session.SESSION_TRANSACTED);
    FerryConsumer consumer = transacted.createConsumer(queue);
    dispatcher.onMessage(consumer.receive(PATIENCE));
    dispatcher.onMessage(consumer.receive(PATIENCE));
    assertEquals(List.of(), drain(replies));
    transacted.commit();
    assertEquals(List.of("a!"), drain(replies));
    assertLetter("odd", "no handler");
  }

  @Test
  void aPathOfThreeHopsAndItsReply() throws Exception {
    List<Destination> there = List.of(newQueue(), newQueue(), newQueue());
    List<Destination> back = List.of(there.get(1), newQueue(), newQueue());
    Map<String, String> options = Map.of("allow", "java-* temp-queue://*");
    Mediation first = new Mediation(connection, there.get(0), null, options);
    start(first, signing("b"));
    start(new Mediation(connection, back.get(1), null, options), signing("r"));
    Dispatcher service = new Dispatcher().on("handleText", (body, message) -> body + "!");
    connection.createSession().createConsumer(there.get(2)).setMessageListener(service);
    FerryMessage request = FerryMessage.of(">");
    request.setForwardPath(there);
    request.setReversePath(back);
    request.setField(Field.REPLY_PRIORITY, 8);
    FerryMessage reply = session.createProducer(queue).request(request, PATIENCE);
    assertEquals(">b!r", reply.getBody(String.class));
    assertEquals(8, reply.getJMSPriority());
    stop();
    assertTrue(first.isTransacted());
    assertEquals(new Mediation.Totals(1, 0, 0), first.getTotals());
  }

  @Test
  void loopsAreDeadLettered() throws JMSException {
    FerryMessage round = FerryMessage.of("round");
    round.setForwardPath(List.of(newQueue(), newQueue(), queue));
    session.createProducer(queue).send(round);
    assertLetter("round", "a routing loop");
    send("again");
    start(new Mediation(connection, queue, queue, Map.of("max_hops", 3)), signing("+"));
    assertLetter("again+++", "a routing loop");
  }

  @Test
  void aStepReadsBytesAndGoesOnWithAnotherType() throws JMSException {
    Queue out = newQueue();
    session.createProducer(queue).send(FerryMessage.of(new byte[] {'[', '1', ']'}));
    Mediation.Step peek =
        message -> ((BytesMessage) message).readByte() == '[' ? Next.CONTINUE : Next.DROP;
    Mediation.Step convert =
        message -> Next.with(message.withGraph(message.newGraph("JSON:"), "JMS:stream"));
    start(new Mediation(connection, queue, out, Map.of()), peek, peek, convert);
    assertEquals(List.of(1), session.createConsumer(out).receive(PATIENCE).bodyAsList().get());
  }

  @Test
  void eachOutcomeHasItsEffectAcrossABridge() throws Exception {
    Queue out = newQueue();
    Queue other = newQueue();
    AtomicInteger outages = new AtomicInteger(12);
    CountDownLatch reached = new CountDownLatch(1);
    Mediation.Step choose =
        message -> {
          String body = message.getBody(String.class);
          if (body.equals("wait") && outages.getAndDecrement() > 0) {
            throw new Mediation.UnavailableException("the database is down", null);
          } else if (body.equals("interrupt")) {
            reached.countDown();
            Thread.sleep(10 * PATIENCE);
          }
          return switch (body) {
            case "reroute" -> Next.reroute(other);
            case "divert" -> Next.divert(other);
            case "drop" -> Next.DROP;
            case "fail" -> throw new IOException("it is wrong");
            default -> Next.CONTINUE;
          };
        };
    send("reroute", "divert", "drop", "fail", "wait", "interrupt");
    try (FerryConnection target = factory.createConnection();
        Mediation bridge =
            new Mediation(connection, queue, target, out, Map.of("max_retry_delay", "1ms"))) {
      start(bridge, choose, signing("+"));
      reached.await();
      assertFails("ILLEGAL_STATE", "is running", bridge::run);
      stop();
      assertFalse(bridge.isTransacted());
      assertEquals(new Mediation.Totals(3, 1, 1), bridge.getTotals());
    }
    assertEquals(List.of("reroute+", "divert"), drain(other));
    assertEquals(List.of("wait+"), drain(out));
    assertLetter("fail", "it is wrong");
    FerryConsumer left = session.createConsumer(queue);
    assertFalse(left.receive(PATIENCE).getJMSRedelivered());
    assertNull(left.receiveNoWait());
  }
}
