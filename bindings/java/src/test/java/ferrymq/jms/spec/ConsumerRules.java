package ferrymq.jms.spec;

import static jakarta.jms.DeliveryMode.PERSISTENT;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** Receiving, selectors, browsers and temporary destinations. */
abstract class ConsumerRules extends Rules {
  @Test
  void eachFormOfReceiveGivesTheNextMessage() throws JMSException {
    MessageConsumer consumer = session.createConsumer(queue);
    assertNull(consumer.receiveNoWait());
    assertNull(consumer.receive(1));
    send(queue, "a", "b", "c", "d");
    assertEquals("a", text(consumer.receive()));
    assertEquals("b", text(consumer.receive(0)));
    assertEquals("c", text(consumer.receive(PATIENCE)));
    assertEquals("d", text(consumer.receiveNoWait()));
  }

  @Test
  void aSelectorLeavesTheRestInTheQueue() throws JMSException {
    sendNumbers(queue, 4);
    MessageConsumer even = session.createConsumer(queue, "n = 2 OR n = 4");
    assertEquals("n = 2 OR n = 4", even.getMessageSelector());
    assertEquals(List.of("2", "4"), List.of(text(even), text(even)));
    assertHolds(queue, "1", "3");
    for (String none : Arrays.asList(null, "")) {
      assertNull(session.createConsumer(queue, none).getMessageSelector());
    }
  }

  @Test
  void aSelectorSeesHeaderFieldsAndProperties() throws JMSException {
    Message message = session.createTextMessage("match");
    message.setJMSType("car");
    message.setJMSCorrelationID("it's");
    message.setStringProperty("colour", "blue_1");
    message.setDoubleProperty("weight", 2500.5);
    message.setBooleanProperty("sold", false);
    session.createProducer(queue).send(message, PERSISTENT, 7, 0);
    Map<String, Boolean> cases = new HashMap<>();
    List.of(
            "JMSType = 'car' AND JMSPriority > 6",
            "JMSCorrelationID = 'it''s'",
            "JMSDeliveryMode = 'PERSISTENT'",
            "JMSTimestamp = " + message.getJMSTimestamp(),
            "JMSMessageID IS NOT NULL",
            "colour like 'b%!__' escape '!'",
            "colour IN ('red', 'blue_1')",
            "weight * 2 - 1 BETWEEN 5E3 AND 5000",
            "NOT sold",
            "missing IS NULL",
            "missing = 1 OR TRUE")
        .forEach(selector -> cases.put(selector, true));
    List.of(
            "Colour = 'blue_1'",
            "colour = 'BLUE_1'",
            "weight = '2500.5'",
            "NOT (missing = 1)",
            "missing NOT IN ('a')")
        .forEach(selector -> cases.put(selector, false));
    for (Map.Entry<String, Boolean> each : cases.entrySet()) {
      try (QueueBrowser browser = session.createBrowser(queue, each.getKey())) {
        assertEquals(each.getValue(), browser.getEnumeration().hasMoreElements(), each.getKey());
      }
    }
  }

  @Test
  void aBadSelectorOrDestinationIsRefusedAtOnce() {
    for (String bad : List.of("=n", "n = 'open", "n BETWEEN 1", "n IN ()")) {
      assertEachThrows(
          InvalidSelectorException.class,
          () -> session.createConsumer(queue, bad),
          () -> session.createConsumer(topic, bad, true),
          () -> session.createBrowser(queue, bad));
    }
    assertEachThrows(
        InvalidDestinationException.class,
        () -> session.createConsumer(null),
        () -> session.createConsumer(null, "n = 1"),
        () -> session.createConsumer(null, null, true),
        () -> session.createBrowser(null),
        () -> session.createBrowser(null, "n = 1"));
  }

  @Test
  void aBrowserLeavesWhatItShows() throws JMSException {
    sendNumbers(queue, 3);
    try (QueueBrowser all = session.createBrowser(queue);
        QueueBrowser some = session.createBrowser(queue, "n > 1")) {
      assertEquals(queue, all.getQueue());
      assertNull(all.getMessageSelector());
      assertEquals("n > 1", some.getMessageSelector());
      assertEquals(List.of("1", "2", "3"), browse(all));
      assertEquals(List.of("1", "2", "3"), browse(all));
      assertEquals(List.of("2", "3"), browse(some));
    }
    assertDelivery("1", 1, receive());
  }

  @Test
  void aTemporaryQueueOutlivesItsSessionAndTakesRepliesFromAnyone() throws JMSException {
    Message request = session.createMessage();
    TemporaryQueue replies;
    try (Session brief = connection.createSession()) {
      replies = brief.createTemporaryQueue();
    }
    assertNotEquals(replies.getQueueName(), session.createTemporaryQueue().getQueueName());
    request.setJMSReplyTo(replies);
    session.createProducer(queue).send(request);
    Session theirs = started(factory.createConnection()).createSession();
    Destination replyTo = next(theirs.createConsumer(queue)).getJMSReplyTo();
    theirs
        .createProducer(assertInstanceOf(TemporaryQueue.class, replyTo))
        .send(theirs.createTextMessage("reply"));
    assertHolds(replies, "reply");
  }

  @Test
  void onlyItsConnectionConsumesFromATemporaryDestination() throws JMSException {
    Session theirs = started(factory.createConnection()).createSession();
    for (Destination temporary :
        List.of(session.createTemporaryQueue(), session.createTemporaryTopic())) {
      assertThrows(JMSException.class, () -> theirs.createConsumer(temporary));
    }
  }

  @Test
  void aTemporaryDestinationIsDeletedOnlyWithoutConsumers() throws Throwable {
    TemporaryQueue brief = session.createTemporaryQueue();
    TemporaryTopic briefTopic = session.createTemporaryTopic();
    for (Map.Entry<Destination, Executable> each :
        Map.<Destination, Executable>of(brief, brief::delete, briefTopic, briefTopic::delete)
            .entrySet()) {
      Destination temporary = each.getKey();
      try (MessageConsumer consumer = connection.createSession().createConsumer(temporary)) {
        assertThrows(JMSException.class, each.getValue());
        assertGets(consumer, temporary);
      }
      each.getValue().execute();
      assertThrows(JMSException.class, () -> send(temporary, "too late"));
    }
  }

  @Test
  @QpidDeparts("it gives a consumer, because Artemis makes the queue afresh")
  void aDeletedTemporaryQueueHasNoConsumers() throws JMSException {
    TemporaryQueue deleted = session.createTemporaryQueue();
    deleted.delete();
    assertThrows(InvalidDestinationException.class, () -> session.createConsumer(deleted));
  }
}
