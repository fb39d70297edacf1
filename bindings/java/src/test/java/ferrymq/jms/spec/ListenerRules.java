package ferrymq.jms.spec;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.DUPS_OK_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;

import jakarta.jms.Connection;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageListener;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Message listeners, and what may be called while one runs. */
abstract class ListenerRules extends Rules {
  private final BlockingQueue<Message> heard = new LinkedBlockingQueue<>();
  private final BlockingQueue<Object> outcomes = new LinkedBlockingQueue<>();

  /** A consumer of the queue in a session of its own, on a connection that is not yet started. */
  private record Reader(Connection connection, Session session, MessageConsumer consumer) {
    void listen(Handler handler) throws JMSException {
      consumer.setMessageListener(listener(handler));
      connection.start();
    }

    Executable ending(String call) {
      return Map.<String, Executable>of(
              "stop",
              connection::stop,
              "connection",
              connection::close,
              "session",
              session::close,
              "consumer",
              consumer::close)
          .get(call);
    }
  }

  private Reader reader(int mode) throws JMSException {
    Connection stopped = own(factory.createConnection());
    Session own = stopped.createSession(mode);
    return new Reader(stopped, own, own.createConsumer(queue));
  }

  @Test
  void aListenerGetsMessagesInOrderWhileItIsSetAndStarted() throws Exception {
    Reader reader = reader(AUTO_ACKNOWLEDGE);
    MessageListener listener = heard::add;
    assertNull(reader.consumer.getMessageListener());
    reader.consumer.setMessageListener(listener);
    assertSame(listener, reader.consumer.getMessageListener());
    for (int round = 0; round < 2; round++) {
      send(queue, "a", "b");
      assertNull(heard.poll(MOMENT, TimeUnit.MILLISECONDS));
      reader.connection.start();
      assertEquals(List.of("a", "b"), List.of(text(take(heard)), text(take(heard))));
      reader.connection.stop();
    }
    reader.consumer.setMessageListener(null);
    assertNull(reader.consumer.getMessageListener());
    reader.connection.start();
    assertGets(reader.consumer, queue);
  }

  @Test
  void theListenersOfASessionRunOneAtATime() throws Exception {
    Queue other = newQueue();
    sendNumbers(queue, 5);
    sendNumbers(other, 5);
    Reader reader = reader(AUTO_ACKNOWLEDGE);
    AtomicInteger inside = new AtomicInteger();
    Handler counting =
        message -> {
          int company = inside.incrementAndGet();
          Thread.sleep(10);
          inside.decrementAndGet();
          outcomes.add(company);
        };
    reader.session.createConsumer(other).setMessageListener(listener(counting));
    reader.listen(counting);
    for (int i = 0; i < 10; i++) {
      assertEquals(1, take(outcomes));
    }
  }

  /** Has a listener do something with the first message only. */
  private Reader onFirst(int mode, Function<Reader, Executable> action) throws JMSException {
    Reader reader = reader(mode);
    AtomicBoolean isFirst = new AtomicBoolean(true);
    reader.listen(
        message -> {
          if (isFirst.getAndSet(false)) {
            outcomes.add(outcomeOf(action.apply(reader)));
          }
          heard.add(message);
        });
    return reader;
  }

  @ParameterizedTest
  @ValueSource(
      ints = {AUTO_ACKNOWLEDGE, DUPS_OK_ACKNOWLEDGE, CLIENT_ACKNOWLEDGE, SESSION_TRANSACTED})
  void aListenerCanHaveItsMessageDeliveredAgain(int mode) throws Exception {
    send(queue, "a");
    onFirst(
        mode,
        reader -> mode == SESSION_TRANSACTED ? reader.session::rollback : reader.session::recover);
    assertEquals("returned", take(outcomes));
    take(heard);
    assertDelivery("a", 2, take(heard));
  }

  private Reader failingOnce(int mode) throws JMSException {
    Reader reader = reader(mode);
    AtomicBoolean isFirst = new AtomicBoolean(true);
    reader.listen(
        message -> {
          if (isFirst.getAndSet(false)) {
            throw new IOException("thrown on purpose");
          }
          heard.add(message);
        });
    return reader;
  }

  @Test
  void aListenerThatThrowsGetsItsMessageAgain() throws Exception {
    send(queue, "a");
    failingOnce(AUTO_ACKNOWLEDGE);
    assertEquals("a", text(take(heard)));
  }

  @Test
  @QpidDeparts("it comes again with neither JMSRedelivered nor a higher count")
  void theMessageOfAListenerThatThrewIsMarked() throws Exception {
    send(queue, "a");
    failingOnce(DUPS_OK_ACKNOWLEDGE);
    assertDelivery("a", 2, take(heard));
  }

  @ParameterizedTest
  @ValueSource(ints = {CLIENT_ACKNOWLEDGE, SESSION_TRANSACTED})
  void aListenerThatSettlesForItselfGoesOnAfterThrowing(int mode) throws Exception {
    send(queue, "a", "b");
    Reader reader = failingOnce(mode);
    assertEquals("b", text(take(heard)));
    reader.connection.close();
    assertHolds(queue, "a", "b");
  }

  @ParameterizedTest
  @ValueSource(strings = {"stop", "connection", "session", "consumer"})
  void stoppingAndClosingWaitForARunningListener(String call) throws Exception {
    send(queue, "a");
    Reader reader = reader(AUTO_ACKNOWLEDGE);
    Gate gate = own(new Gate());
    reader.listen(gate);
    gate.assertHoldsUp(reader.ending(call));
    reader.connection.close();
    assertHolds(queue);
  }

  @Test
  void aListenerKeepsItsSessionWhileTheConnectionCloses() throws Exception {
    Queue results = newQueue();
    send(queue, "a");
    Reader reader = reader(SESSION_TRANSACTED);
    Gate gate = own(new Gate());
    reader.listen(
        message -> {
          gate.handle(message);
          reader.session.createProducer(results).send(message);
          reader.session.commit();
        });
    gate.assertHoldsUp(reader.connection::close);
    assertHolds(results, "a");
    assertHolds(queue);
  }

  /** The specification also lets these succeed. Both providers refuse them. */
  @ParameterizedTest
  @ValueSource(strings = {"stop", "connection", "session"})
  void aListenerCannotStopOrCloseWhatItRunsIn(String call) throws Exception {
    send(queue, "a", "b");
    onFirst(AUTO_ACKNOWLEDGE, reader -> reader.ending(call));
    assertInstanceOf(IllegalStateException.class, take(outcomes));
    assertEquals(List.of("a", "b"), List.of(text(take(heard)), text(take(heard))));
  }

  @Test
  @QpidDeparts(value = "the message can come again, though its listener returned", isRace = true)
  void aListenerCanCloseItsConsumerAndStillFinish() throws Exception {
    send(queue, "a", "b");
    Reader closing = onFirst(AUTO_ACKNOWLEDGE, reader -> reader.ending("consumer"));
    assertEquals("returned", take(outcomes));
    assertEquals("a", text(take(heard)));
    closing.connection.close();
    assertHolds(queue, "b");
  }
}
