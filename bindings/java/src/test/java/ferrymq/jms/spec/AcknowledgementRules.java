package ferrymq.jms.spec;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.DUPS_OK_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The acknowledgement modes, recovery and transactions. */
abstract class AcknowledgementRules extends Rules {
  @ParameterizedTest
  @ValueSource(ints = {AUTO_ACKNOWLEDGE, DUPS_OK_ACKNOWLEDGE})
  void theAutomaticModesAcknowledgeWhatWasReceived(int mode) throws JMSException {
    send(queue, "a", "b");
    try (Session automatic = connection.createSession(mode)) {
      next(automatic.createConsumer(queue)).acknowledge();
      automatic.recover();
      assertEachThrows(IllegalStateException.class, automatic::commit, automatic::rollback);
    }
    assertHolds(queue, "b");
  }

  @Test
  void oneAcknowledgementCoversAllThatTheSessionHasConsumed() throws JMSException {
    Queue other = newQueue();
    send(queue, "a", "b", "c");
    send(other, "d");
    try (Session client = connection.createSession(CLIENT_ACKNOWLEDGE)) {
      MessageConsumer consumer = client.createConsumer(queue);
      Message first = next(consumer);
      next(consumer);
      next(client.createConsumer(other));
      first.acknowledge();
      next(consumer);
    }
    assertDelivery("c", 2, receive());
    assertHolds(queue);
    assertHolds(other);
  }

  @Test
  void recoverStartsAgainAtTheFirstUnacknowledged() throws JMSException {
    send(queue, "a", "b", "c");
    Session client = connection.createSession(CLIENT_ACKNOWLEDGE);
    MessageConsumer consumer = client.createConsumer(queue);
    next(consumer).acknowledge();
    TextMessage changed = (TextMessage) next(consumer);
    changed.clearBody();
    changed.setText("changed");
    client.recover();
    assertDelivery("b", 2, next(consumer));
    assertEquals("c", text(consumer));
  }

  /** Receives one message with a consumer that is then closed. */
  private Message receiveBriefly(Session in) throws JMSException {
    try (MessageConsumer consumer = in.createConsumer(queue)) {
      return next(consumer);
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {CLIENT_ACKNOWLEDGE, SESSION_TRANSACTED})
  void aClosedConsumersMessagesAreStillTheSessionsToSettle(int mode) throws JMSException {
    send(queue, "a", "b");
    try (Session holder = connection.createSession(mode)) {
      Message held = receiveBriefly(holder);
      assertDelivery("b", 1, receive());
      held.acknowledge();
      if (holder.getTransacted()) {
        holder.commit();
      }
    }
    assertHolds(queue);
  }

  @Test
  void aClosedConsumersMessagesComeAgainAfterARollback() throws JMSException {
    send(queue, "a");
    Session transacted = connection.createSession(SESSION_TRANSACTED);
    receiveBriefly(transacted);
    transacted.rollback();
    assertDelivery("a", 2, receiveBriefly(transacted));
  }

  @Test
  void aClosedConsumersMessagesComeAgainAfterARecover() throws JMSException {
    send(queue, "a");
    Session client = connection.createSession(CLIENT_ACKNOWLEDGE);
    receiveBriefly(client);
    client.recover();
    assertDelivery("a", 2, client.createConsumer(queue).receiveNoWait());
  }

  @ParameterizedTest
  @ValueSource(ints = {CLIENT_ACKNOWLEDGE, SESSION_TRANSACTED})
  void closingAConnectionSettlesNothing(int mode) throws JMSException {
    send(queue, "a");
    try (Connection other = started(factory.createConnection())) {
      next(other.createSession(mode).createConsumer(queue));
    }
    assertDelivery("a", 2, receive());
  }

  @Test
  void aTransactionTakesEffectWholeOrNotAtAll() throws JMSException {
    Queue results = newQueue();
    MessageConsumer subscriber = session.createConsumer(topic);
    send(queue, "a", "b");
    Session transacted = connection.createSession(SESSION_TRANSACTED);
    transacted.commit();
    transacted.rollback();
    assertThrows(IllegalStateException.class, transacted::recover);
    MessageConsumer consumer = transacted.createConsumer(queue);
    MessageProducer producer = transacted.createProducer(null);
    for (int attempt = 1; attempt <= 2; attempt++) {
      Message message = next(consumer);
      assertDelivery("a", attempt, message);
      message.acknowledge();
      producer.send(results, message);
      producer.send(topic, message);
      assertHolds(results);
      if (attempt == 1) {
        transacted.rollback();
      }
    }
    transacted.commit();
    producer.send(results, next(consumer));
    transacted.close();
    assertHolds(results, "a");
    assertGets(subscriber, topic, "a");
    assertHolds(queue, "b");
  }
}
