package ferrymq.jms.spec;

import static jakarta.jms.DeliveryMode.NON_PERSISTENT;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.DUPS_OK_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Destination;
import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.QueueConnection;
import jakarta.jms.QueueConnectionFactory;
import jakarta.jms.QueueReceiver;
import jakarta.jms.QueueRequestor;
import jakarta.jms.QueueSender;
import jakarta.jms.QueueSession;
import jakarta.jms.Session;
import jakarta.jms.TopicConnectionFactory;
import jakarta.jms.TopicPublisher;
import jakarta.jms.TopicRequestor;
import jakarta.jms.TopicSession;
import jakarta.jms.TopicSubscriber;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The interfaces that are only for queues, or only for topics. */
abstract class DomainRules extends Rules {
  private final QueueConnectionFactory queues =
      Provider.factory(QueueConnectionFactory.class, Provider.broker, "");
  private final TopicConnectionFactory topics =
      Provider.factory(TopicConnectionFactory.class, Provider.broker, "&jms.clientID=" + name);

  private QueueSession queueSession() throws JMSException {
    return started(queues.createQueueConnection()).createQueueSession(false, AUTO_ACKNOWLEDGE);
  }

  private TopicSession topicSession() throws JMSException {
    return started(topics.createTopicConnection()).createTopicSession(false, AUTO_ACKNOWLEDGE);
  }

  @Test
  void aSenderReachesAReceiver() throws JMSException {
    QueueSession own = queueSession();
    QueueReceiver receiver = own.createReceiver(own.createQueue(queue.getQueueName()));
    QueueSender bound = own.createSender(queue);
    QueueSender free = own.createSender(null);
    assertEquals(List.of(queue, queue), List.of(receiver.getQueue(), bound.getQueue()));
    assertNull(free.getQueue());
    Message message = own.createMessage();
    bound.send(message);
    assertOrdinary(next(receiver));
    free.send(queue, message);
    assertOrdinary(next(receiver));
    bound.send(message, NON_PERSISTENT, 7, LIFETIME);
    assertUrgent(next(receiver));
    free.send(queue, message, NON_PERSISTENT, 7, LIFETIME);
    assertUrgent(next(receiver));
    assertEachThrows(
        UnsupportedOperationException.class,
        () -> free.send(message),
        () -> bound.send(queue, message));
    assertEachThrows(
        InvalidDestinationException.class,
        () -> free.send((Queue) null, message),
        () -> own.createReceiver(null));
  }

  @Test
  void aQueueSessionBrowsesSelectsAndCommits() throws JMSException {
    sendNumbers(queue, 2);
    QueueSession own =
        started(queues.createQueueConnection(ConnectionRules.USER, ConnectionRules.PASSWORD))
            .createQueueSession(true, 0);
    assertEquals(List.of("1", "2"), browse(own.createBrowser(queue)));
    assertEquals(List.of("2"), browse(own.createBrowser(queue, "n = 2")));
    assertEquals("2", text(own.createReceiver(queue, "n = 2")));
    own.commit();
    assertHolds(queue, "1");
    assertThrows(InvalidSelectorException.class, () -> own.createReceiver(queue, "=n"));
  }

  @Test
  void aPublisherReachesASubscriber() throws JMSException {
    TopicSession own = topicSession();
    TopicSubscriber subscriber = own.createSubscriber(own.createTopic(topic.getTopicName()));
    TopicSubscriber remote = own.createSubscriber(topic, "n IS NULL", true);
    assertEquals(
        List.of(topic, false, true),
        List.of(subscriber.getTopic(), subscriber.getNoLocal(), remote.getNoLocal()));
    TopicPublisher bound = own.createPublisher(topic);
    TopicPublisher free = own.createPublisher(null);
    assertEquals(topic, bound.getTopic());
    assertNull(free.getTopic());
    Message message = own.createMessage();
    bound.publish(message);
    assertOrdinary(next(subscriber));
    free.publish(topic, message);
    assertOrdinary(next(subscriber));
    bound.publish(message, NON_PERSISTENT, 7, LIFETIME);
    assertUrgent(next(subscriber));
    free.publish(topic, message, NON_PERSISTENT, 7, LIFETIME);
    assertUrgent(next(subscriber));
    sendNumbers(topic, 1);
    assertGets(remote, topic);
    assertEachThrows(
        UnsupportedOperationException.class,
        () -> free.publish(message),
        () -> bound.publish(topic, message));
    assertEachThrows(
        InvalidDestinationException.class,
        () -> free.publish(null, message),
        () -> own.createSubscriber(null));
  }

  @Test
  void aTopicSessionHasDurableSubscribers() throws JMSException {
    TopicSession own =
        started(topics.createTopicConnection(ConnectionRules.USER, ConnectionRules.PASSWORD))
            .createTopicSession(false, DUPS_OK_ACKNOWLEDGE);
    own.createDurableSubscriber(topic, "all").close();
    own.createDurableSubscriber(topic, "some", "n = 2", false).close();
    sendNumbers(topic, 2);
    try (TopicSubscriber all = own.createDurableSubscriber(topic, "all");
        TopicSubscriber some = own.createDurableSubscriber(topic, "some", "n = 2", false)) {
      assertEquals(List.of("1", "2"), List.of(text(all), text(some)));
    }
    own.unsubscribe("all");
    assertGets(own.createDurableSubscriber(topic, "all"), topic);
  }

  private void echo(Destination source) throws JMSException {
    Session service = connection.createSession();
    service
        .createConsumer(source)
        .setMessageListener(
            listener(request -> service.createProducer(request.getJMSReplyTo()).send(request)));
  }

  @Test
  void theRequestorsGetTheirReplies() throws JMSException {
    echo(queue);
    echo(topic);
    QueueRequestor byQueue = new QueueRequestor(queueSession(), queue);
    assertEquals("a", text(byQueue.request(session.createTextMessage("a"))));
    byQueue.close();
    TopicRequestor byTopic = new TopicRequestor(topicSession(), topic);
    assertEquals("b", text(byTopic.request(session.createTextMessage("b"))));
    byTopic.close();
  }

  @Test
  void eachDomainRefusesTheOthersMethods() throws JMSException {
    QueueSession forQueues = queueSession();
    assertEachThrows(
        IllegalStateException.class,
        () -> forQueues.createTopic(name),
        forQueues::createTemporaryTopic,
        () -> forQueues.unsubscribe(name),
        () -> forQueues.createDurableSubscriber(topic, name),
        () -> forQueues.createDurableSubscriber(topic, name, null, false),
        () -> forQueues.createDurableConsumer(topic, name),
        () -> forQueues.createDurableConsumer(topic, name, null, false),
        () -> forQueues.createSharedConsumer(topic, name),
        () -> forQueues.createSharedConsumer(topic, name, null),
        () -> forQueues.createSharedDurableConsumer(topic, name),
        () -> forQueues.createSharedDurableConsumer(topic, name, null));
    TopicSession forTopics = topicSession();
    assertEachThrows(
        IllegalStateException.class,
        () -> forTopics.createQueue(name),
        forTopics::createTemporaryQueue,
        () -> forTopics.createBrowser(queue),
        () -> forTopics.createBrowser(queue, null));
  }

  @Test
  @QpidDeparts("it makes the shared ones")
  void aQueueConnectionRefusesConnectionConsumersOfTopics() throws JMSException {
    QueueConnection forQueues = own(queues.createQueueConnection());
    assertEachThrows(
        IllegalStateException.class,
        () -> forQueues.createDurableConnectionConsumer(topic, name, null, null, 1),
        () -> forQueues.createSharedConnectionConsumer(topic, name, null, null, 1),
        () -> forQueues.createSharedDurableConnectionConsumer(topic, name, null, null, 1));
  }
}
