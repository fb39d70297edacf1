package ferrymq.jms.spec;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import ferrymq.jms.Calls;
import jakarta.jms.Connection;
import jakarta.jms.IllegalStateException;
import jakarta.jms.IllegalStateRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.QueueConnection;
import jakarta.jms.QueueConnectionFactory;
import jakarta.jms.QueueReceiver;
import jakarta.jms.QueueSender;
import jakarta.jms.QueueSession;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import jakarta.jms.TopicConnection;
import jakarta.jms.TopicConnectionFactory;
import jakarta.jms.TopicPublisher;
import jakarta.jms.TopicSession;
import jakarta.jms.TopicSubscriber;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What closing ends, and what is left. */
abstract class ClosingRules extends Rules {
  /** Closing it again is harmless, and each other method must throw. */
  private static <T extends AutoCloseable> void assertClosed(Calls calls, Class<T> type, T closed)
      throws Exception {
    List<String> wrong = new ArrayList<>();
    for (Method method : type.getMethods()) {
      if (Recorder.isInScope(method) && !method.getName().equals("close")) {
        Object outcome = outcomeOf(() -> calls.call(closed, method));
        if (!(outcome instanceof IllegalStateException
            || outcome instanceof IllegalStateRuntimeException)) {
          wrong.add(method + ": " + outcome);
        }
      }
    }
    assertEquals(List.of(), wrong);
    closed.close();
  }

  @ParameterizedTest
  @ValueSource(strings = {"each", "session", "connection"})
  void closedProducersAndConsumersRefuseEveryCall(String closed) throws Exception {
    Calls calls = new Calls(session);
    QueueConnection forQueues =
        own(
            Provider.factory(QueueConnectionFactory.class, Provider.broker, "")
                .createQueueConnection());
    TopicConnection forTopics =
        own(
            Provider.factory(TopicConnectionFactory.class, Provider.broker, "")
                .createTopicConnection());
    QueueSession queues = forQueues.createQueueSession(false, AUTO_ACKNOWLEDGE);
    TopicSession topics = forTopics.createTopicSession(false, AUTO_ACKNOWLEDGE);
    QueueSender sender = queues.createSender(queue);
    QueueReceiver receiver = queues.createReceiver(queue);
    TopicPublisher publisher = topics.createPublisher(topic);
    TopicSubscriber subscriber = topics.createSubscriber(topic);
    for (AutoCloseable each :
        Map.of(
                "each",
                List.of(sender, receiver, publisher, subscriber),
                "session",
                List.of(queues, topics),
                "connection",
                List.of(forQueues, forTopics))
            .get(closed)) {
      each.close();
    }
    assertClosed(calls, QueueSender.class, sender);
    assertClosed(calls, QueueReceiver.class, receiver);
    assertClosed(calls, TopicPublisher.class, publisher);
    assertClosed(calls, TopicSubscriber.class, subscriber);
  }

  @Test
  void aClosedSessionRefusesEveryCall() throws Exception {
    Calls calls = new Calls(session);
    Session transacted = connection.createSession(SESSION_TRANSACTED);
    session.close();
    assertClosed(calls, Session.class, session);
    connection.close();
    assertClosed(calls, Session.class, transacted);
  }

  @Test
  void aClosedConnectionRefusesEveryCall() throws Exception {
    Calls calls = new Calls(session);
    connection.close();
    assertClosed(calls, Connection.class, connection);
  }

  @Test
  void aClosedContextsProducersAndConsumersAreClosed() throws Exception {
    JMSContext context = factory.createContext();
    JMSConsumer consumer = context.createConsumer(queue);
    JMSProducer producer = context.createProducer();
    context.close();
    assertThrows(
        IllegalStateRuntimeException.class, () -> producer.send(queue, session.createMessage()));
    assertClosed(new Calls(session), JMSConsumer.class, consumer);
  }

  @Test
  @QpidDeparts("acknowledge, createProducer and the accessors of its own settings return")
  void aClosedContextRefusesEveryCall() throws Exception {
    JMSContext context = factory.createContext();
    context.close();
    assertClosed(new Calls(session), JMSContext.class, context);
  }

  @ParameterizedTest
  @ValueSource(strings = {"consumer", "session", "connection"})
  void closingEndsAReceiveWithNull(String closed) throws Exception {
    MessageConsumer consumer = session.createConsumer(queue);
    Thread receiving = Thread.currentThread();
    Future<Object> closing =
        inBackground(
            () -> {
              awaitCallOf("receive", receiving);
              return outcomeOf(
                  Map.of("consumer", consumer, "session", session, "connection", connection)
                          .get(closed)
                      ::close);
            });
    assertNull(consumer.receive());
    assertEquals("returned", result(closing));
  }

  /** Waits until a thread is well inside a method of the provider's. */
  private static void awaitCallOf(String method, Thread thread) throws InterruptedException {
    for (int sightings = 0; sightings < 2; Thread.sleep(MOMENT)) {
      if (Arrays.stream(thread.getStackTrace())
          .anyMatch(
              frame ->
                  frame.getMethodName().equals(method)
                      && !frame.getClassName().contains("Proxy"))) {
        sightings++;
      }
    }
  }

  @Test
  void aMessageOutlivesItsSessionButCannotBeAcknowledged() throws JMSException {
    send(queue, "a");
    Session client = connection.createSession(CLIENT_ACKNOWLEDGE);
    Message received = next(client.createConsumer(queue));
    TextMessage made = client.createTextMessage();
    client.close();
    assertThrows(IllegalStateException.class, received::acknowledge);
    made.setText(text(received) + " again");
    session.createProducer(queue).send(made);
    assertHolds(queue, "a", "a again");
  }
}
