package ferrymq.jms.spec;

import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

/** Topics, and the four kinds of subscription. */
abstract class SubscriptionRules extends Rules {
  private static final String SOME = "n IS NULL OR n > 1";

  @Test
  void eachSubscriberGetsWhatIsPublishedWhileItExists() throws JMSException {
    send(topic, "too early");
    MessageConsumer all = session.createConsumer(topic);
    MessageConsumer some = session.createConsumer(topic, SOME);
    sendNumbers(topic, 2);
    assertEquals(topic, next(some).getJMSDestination());
    assertGets(all, topic, "1", "2");
    assertGets(some, topic);
  }

  @Test
  void noLocalLeavesOutTheWholeConnection() throws JMSException {
    Connection other = connectAs(name);
    Session theirs = other.createSession();
    MessageConsumer plain = theirs.createConsumer(topic, null, true);
    MessageConsumer durable = theirs.createDurableConsumer(topic, name, null, true);
    other.createSession().createProducer(topic).send(theirs.createTextMessage("local"));
    assertGets(plain, topic);
    assertGets(durable, topic);
  }

  private interface Subscribing {
    MessageConsumer in(Session session) throws JMSException;
  }

  private void checkDurable(String clientId, Subscribing subscribing, String... kept)
      throws JMSException {
    try (Connection first = clientId == null ? factory.createConnection() : connectAs(clientId)) {
      subscribing.in(first.createSession());
    }
    sendNumbers(topic, 2);
    try (Connection second =
        clientId == null ? started(factory.createConnection()) : connectAs(clientId)) {
      Session theirs = second.createSession();
      try (MessageConsumer consumer = subscribing.in(theirs)) {
        assertGets(consumer, topic, kept);
        assertThrows(JMSException.class, () -> theirs.unsubscribe(name));
      }
      send(topic, "dropped");
      theirs.unsubscribe(name);
      assertThrows(InvalidDestinationException.class, () -> theirs.unsubscribe(name));
      try (MessageConsumer afresh = subscribing.in(theirs)) {
        assertGets(afresh, topic);
      }
      theirs.unsubscribe(name);
    }
  }

  @Test
  void aDurableSubscriptionKeepsMessagesUntilItIsUnsubscribed() throws JMSException {
    checkDurable(unique(), in -> in.createDurableConsumer(topic, name), "1", "2");
    checkDurable(unique(), in -> in.createDurableConsumer(topic, name, SOME, false), "2");
    checkDurable(unique(), in -> in.createDurableSubscriber(topic, name), "1", "2");
    checkDurable(unique(), in -> in.createDurableSubscriber(topic, name, SOME, false), "2");
  }

  @Test
  void aSharedDurableSubscriptionNeedsNoClientId() throws JMSException {
    checkDurable(null, in -> in.createSharedDurableConsumer(topic, name), "1", "2");
    checkDurable(unique(), in -> in.createSharedDurableConsumer(topic, name, SOME), "2");
  }

  @Test
  void anotherTopicOrSelectorReplacesADurableSubscription() throws JMSException {
    Session named = connectAs(name).createSession();
    named.createDurableConsumer(topic, name).close();
    send(topic, "for the old selector");
    try (MessageConsumer changed = named.createDurableConsumer(topic, name, SOME, false)) {
      assertGets(changed, topic);
    }
    send(topic, "for the old topic");
    Topic other = session.createTopic(unique());
    assertGets(named.createDurableConsumer(other, name, SOME, false), other);
  }

  @Test
  @QpidDeparts(value = "the next consumer can be closed with an error", isRace = true)
  void aSubscriptionIsFreeOnceItsMessagesAreAcknowledged() throws JMSException {
    Session client = connectAs(name).createSession(CLIENT_ACKNOWLEDGE);
    MessageConsumer consumer = client.createDurableConsumer(topic, name);
    send(topic, "a");
    Message held = next(consumer);
    consumer.close();
    held.acknowledge();
    assertGets(client.createDurableConsumer(topic, name), topic);
  }

  private void checkShared(Subscribing subscribing, String... expected) throws Exception {
    BlockingQueue<Message> heard = new LinkedBlockingQueue<>();
    for (int i = 0; i < 2; i++) {
      subscribing
          .in(started(factory.createConnection()).createSession())
          .setMessageListener(heard::add);
    }
    sendNumbers(topic, 3);
    Set<String> got = new HashSet<>();
    while (got.size() < expected.length) {
      assertTrue(got.add(text(take(heard))));
    }
    assertEquals(Set.of(expected), got);
    assertNull(heard.poll(MOMENT, TimeUnit.MILLISECONDS));
  }

  @Test
  void sharedConsumersGetOneCopyBetweenThem() throws Exception {
    checkShared(in -> in.createSharedConsumer(topic, name + "a"), "1", "2", "3");
    checkShared(in -> in.createSharedConsumer(topic, name + "b", SOME), "2", "3");
    checkShared(in -> in.createSharedDurableConsumer(topic, name + "c"), "1", "2", "3");
  }

  @Test
  void aSharedSubscriptionEndsWithItsConsumersAndIsApartFromADurableOne() throws JMSException {
    MessageConsumer durable = session.createSharedDurableConsumer(topic, name);
    MessageConsumer shared = session.createSharedConsumer(topic, name);
    send(topic, "both");
    assertEquals(List.of("both", "both"), List.of(text(durable), text(shared)));
    shared.close();
    send(topic, "only the durable one");
    assertGets(session.createSharedConsumer(topic, name), topic);
  }

  @Test
  void anActiveSubscriptionCannotBeTakenOrChanged() throws JMSException {
    Topic other = session.createTopic(unique());
    Session named = connectAs(name).createSession();
    named.createDurableConsumer(topic, "unshared");
    named.createSharedDurableConsumer(topic, "durable");
    named.createSharedConsumer(topic, "shared");
    assertEachThrows(
        JMSException.class,
        () -> named.createDurableConsumer(topic, "unshared"),
        () -> named.createSharedDurableConsumer(topic, "unshared"),
        () -> named.createDurableConsumer(topic, "durable"),
        () -> named.createSharedDurableConsumer(other, "durable"),
        () -> named.createSharedDurableConsumer(topic, "durable", SOME),
        () -> named.createSharedConsumer(other, "shared"),
        () -> named.createSharedConsumer(topic, "shared", SOME));
  }

  @Test
  @QpidDeparts("on Artemis, a shared consumer can open an unshared subscription")
  void aDormantSubscriptionKeepsItsKind() throws JMSException {
    Session named = connectAs(name).createSession();
    named.createDurableConsumer(topic, "unshared").close();
    named.createSharedDurableConsumer(topic, "shared").close();
    assertEachThrows(
        JMSException.class,
        () -> named.createSharedDurableConsumer(topic, "unshared"),
        () -> named.createDurableConsumer(topic, "shared"));
  }

  @Test
  void eachMisuseHasItsException() throws JMSException {
    assertEachThrows(
        IllegalStateException.class,
        () -> session.createDurableConsumer(topic, name),
        () -> session.createDurableSubscriber(topic, name));
    Session named = connectAs(name).createSession();
    assertEachThrows(
        InvalidDestinationException.class,
        () -> named.createDurableConsumer(null, name),
        () -> named.createDurableSubscriber(null, name, SOME, true),
        () -> named.createSharedConsumer(null, name),
        () -> named.createSharedDurableConsumer(null, name),
        () -> named.unsubscribe("unknown"));
    assertEachThrows(
        InvalidSelectorException.class,
        () -> named.createDurableConsumer(topic, name, "=n", false),
        () -> named.createSharedConsumer(topic, name, "=n"),
        () -> named.createSharedDurableConsumer(topic, name, "=n"));
  }
}
