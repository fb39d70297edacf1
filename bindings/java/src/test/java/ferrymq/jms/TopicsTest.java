package ferrymq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidDestinationRuntimeException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import jakarta.jms.TopicSubscriber;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TopicsTest extends OnBus {
  private final String name = "java" + UUID.randomUUID();
  private final Topic topic = (Topic) FerryDestination.ofChecked("topic://" + name);

  private void publish(Topic target, String... texts) throws JMSException {
    try (FerryProducer producer = session.createProducer(target)) {
      for (String text : texts) {
        Message message = session.createTextMessage(text);
        message.setStringProperty("text", text);
        producer.send(message);
      }
    }
  }

  private FerryConnection named() throws JMSException {
    FerryConnection named = factory.createConnection();
    named.setClientID(name);
    named.start();
    return named;
  }

  @Test
  void aDurableSubscriptionKeepsWhatItSelectsUntilItIsUnsubscribed() throws JMSException {
    try (FerryConnection first = named()) {
      FerrySession own = first.createSession();
      TopicSubscriber subscriber = own.createDurableSubscriber(topic, name, "text <> 'b'", false);
      assertEquals(topic, subscriber.getTopic());
      assertThrows(
          JMSException.class, () -> own.createDurableSubscriber(topic, name, "text <> 'b'", false));
      assertFails("ILLEGAL_STATE", "active consumer", () -> own.unsubscribe(name));
      subscriber.close();
    }
    publish(topic, "b", "c");
    try (FerryConnection second = named()) {
      FerrySession own = second.createSession();
      try (FerryConsumer consumer = own.createDurableConsumer(topic, name, "text <> 'b'", false)) {
        assertEquals("c", text(consumer));
      }
      own.unsubscribe(name);
      assertThrows(InvalidDestinationException.class, () -> own.unsubscribe(name));
    }
  }

  @Test
  void misuseThrowsWhatJmsSays() {
    assertThrows(
        jakarta.jms.IllegalStateException.class, () -> session.createDurableConsumer(topic, name));
    assertThrows(InvalidDestinationException.class, () -> session.createSharedConsumer(null, name));
    assertThrows(InvalidDestinationException.class, () -> session.unsubscribe(null));
    assertThrows(
        InvalidSelectorException.class, () -> session.createSharedConsumer(topic, name, "a ="));
  }

  @Test
  void sharedConsumersGetOneCopyBetweenThem() throws Exception {
    BlockingQueue<String> got = new LinkedBlockingQueue<>();
    for (int i = 0; i < 2; i++) {
      session
          .createSharedConsumer(topic, name)
          .setMessageListener(listener(message -> got.add(message.getBody(String.class))));
    }
    publish(topic, "a", "b", "c", "d");
    assertEquals(
        List.of("a", "b", "c", "d"),
        Stream.of(take(got), take(got), take(got), take(got)).sorted().toList());
  }

  @Test
  void onlyADurableSharedSubscriptionOutlivesItsConsumers() throws JMSException {
    try (JMSContext context = factory.createContext()) {
      context.createSharedDurableConsumer(topic, name).close();
      context.createSharedConsumer(topic, name + "v").close();
      publish(topic, "before");
      try (JMSConsumer durable = context.createSharedDurableConsumer(topic, name);
          JMSConsumer passing = context.createSharedConsumer(topic, name + "v")) {
        publish(topic, "after");
        assertEquals("before", durable.receiveBody(String.class, PATIENCE));
        assertEquals("after", passing.receiveBody(String.class, PATIENCE));
      }
      context.unsubscribe(name);
      assertThrows(InvalidDestinationRuntimeException.class, () -> context.unsubscribe(name));
    }
  }

  @Test
  void noLocalLeavesOutTheConnectionsOwn() throws JMSException {
    FerryConsumer consumer = session.createConsumer(topic, null, true);
    assertTrue(consumer.getNoLocal());
    publish(topic, "own");
    try (JMSContext other = factory.createContext()) {
      other.createProducer().send(topic, "other");
    }
    assertEquals("other", text(consumer));
  }

  @Test
  void aTemporaryTopicIsItsMakersToDelete() throws JMSException {
    TemporaryTopic temporary = session.createTemporaryTopic();
    try (FerryConsumer consumer = session.createConsumer(temporary)) {
      publish(temporary, "a");
      assertEquals("a", text(consumer));
      assertFails("ILLEGAL_STATE", "still has a consumer", temporary::delete);
    }
    Message message = session.createMessage();
    message.setJMSReplyTo(temporary);
    TemporaryTopic read =
        assertInstanceOf(TemporaryTopic.class, roundTrip(message, Message.class).getJMSReplyTo());
    assertEquals(temporary, read);
    assertFails("ILLEGAL_STATE", "only the connection", read::delete);
    temporary.delete();
    assertThrows(InvalidDestinationException.class, () -> session.createConsumer(temporary));
  }

  @Test
  void aDirectMessageStaysDirectWhenSentAsItIs() throws JMSException {
    FerryConsumer consumer = session.createConsumerWith(topic, Map.of("direct_buffer", 10));
    FerryMessage tick = FerryMessage.of("tick");
    tick.setDeliveryMode(FerryDeliveryMode.DIRECT);
    tick.setJMSDestination(topic);
    session.createProducer(null).sendAsIs(tick);
    assertEquals(FerryDeliveryMode.DIRECT, consumer.receive(PATIENCE).getDeliveryMode());
  }

  @Test
  void cacheAndReplayAreOptionsOfAConsumer(@TempDir Path folder) throws Exception {
    Path config =
        Files.writeString(
            folder.resolve("bus.toml"),
            "[[topic]]\nname = '" + name + "'\ncache_messages = 2\nretain_age = '1h'\n");
    try (FerryContext context =
        new FerryConnectionFactory("mem://" + name)
            .setOption("bus_config", config)
            .createContext()) {
      context.start();
      context.createProducer().send(topic, "old").send(topic, "new");
      FerryMessage cached =
          context.getSession().createConsumerWith(topic, Map.of("cache_last", 1)).receive(PATIENCE);
      assertEquals("new", cached.getBody(String.class));
      assertEquals(true, cached.getField(Field.IS_CACHED));
      assertEquals(
          "old",
          text(context.getSession().createConsumerWith(topic, Map.of("replay", "beginning"))));
    }
  }

  private void echo() throws JMSException {
    FerrySession service = connection.createSession();
    service
        .createConsumer(queue)
        .setMessageListener(
            listener(
                request ->
                    service.sendReply(
                        ((FerryMessage) request).reply("re " + request.getBody(String.class)))));
  }

  @Test
  void aReplyHasWhatItsRequestAskedFor() throws JMSException {
    echo();
    FerryMessage request = FerryMessage.of("a");
    request.setJMSCorrelationID("mine");
    request.setField(Field.REPLY_PRIORITY, 8);
    FerryMessage reply = session.createProducer(queue).request(request, PATIENCE);
    assertEquals("re a", assertInstanceOf(TextMessage.class, reply).getText());
    assertEquals("mine", reply.getJMSCorrelationID());
    assertEquals(8, reply.getJMSPriority());
    assertEquals(true, reply.getField(Field.IS_REPLY));
    assertFails("INVALID_ARGUMENT", "no reply_to", reply::reply);
  }

  @Test
  void aRequestIsAnsweredOnAConnectionThatWasNeverStarted() throws JMSException {
    echo();
    try (FerryConnection stopped = factory.createConnection()) {
      assertNotNull(
          stopped.createSession().createProducer(queue).request(FerryMessage.of("a"), 5000));
    }
  }

  @Test
  void aReplySuffixIsUnderTheReplyPrefix() throws JMSException {
    echo();
    FerryMessage request = FerryMessage.of("a");
    request.setField(Field.REPLY_TO_SUFFIX, "quotes");
    Topic cameOn =
        (Topic) session.createProducer(queue).request(request, PATIENCE).getJMSDestination();
    assertEquals(connection.getReplyPrefix() + "/quotes", cameOn.getTopicName());
  }

  @Test
  void anUnansweredRequestTimesOutOrIsInterrupted() throws JMSException {
    FerryProducer producer = session.createProducer(queue);
    assertNull(producer.request(FerryMessage.of("a"), 1));
    Thread.currentThread().interrupt();
    assertFails("INTERRUPTED", "request", () -> producer.request(FerryMessage.of("b"), 0));
    assertTrue(Thread.interrupted());
  }
}
