import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.List;
import org.apache.qpid.jms.JmsConnectionFactory;

/** Qpid JMS as a subscriber. Each run takes one step, and prints what it received. */
final class QpidTopics {
  private static final String SELECTOR = "wanted";

  private QpidTopics() {}

  public static void main(String[] arguments) throws JMSException {
    String name = arguments[2];
    try (Connection connection = new JmsConnectionFactory(arguments[1]).createConnection()) {
      connection.setClientID(name);
      connection.start();
      Session session = connection.createSession(Session.SESSION_TRANSACTED);
      Topic topic = session.createTopic(name);
      switch (arguments[0]) {
        case "subscribe" -> {
          session.createDurableConsumer(topic, "own", SELECTOR, true).close();
          session.createSharedDurableConsumer(topic, "shared").close();
          session.createProducer(topic).send(wanted(session, "local"));
          session.commit();
        }
        case "resume" -> resume(session, topic);
        default -> throw new IllegalArgumentException(arguments[0]);
      }
    }
  }

  private static void resume(Session session, Topic topic) throws JMSException {
    print(session, session.createDurableConsumer(topic, "own", SELECTOR, true));
    print(session, session.createSharedDurableConsumer(topic, "shared"));
    session.unsubscribe("own");
    session.unsubscribe("shared");
    try {
      session.unsubscribe("own");
    } catch (InvalidDestinationException expected) {
      System.out.println("gone");
    }
    TemporaryTopic temporary = session.createTemporaryTopic();
    MessageConsumer replies = session.createConsumer(temporary);
    session.createProducer(null).send(temporary, wanted(session, "reply"));
    session.commit();
    print(session, replies);
    temporary.delete();
  }

  private static TextMessage wanted(Session session, String text) throws JMSException {
    TextMessage message = session.createTextMessage(text);
    message.setBooleanProperty(SELECTOR, true);
    return message;
  }

  private static void print(Session session, MessageConsumer consumer) throws JMSException {
    List<String> texts = new ArrayList<>();
    for (var got = consumer.receive(10_000); got != null; got = consumer.receive(500)) {
      texts.add(got.getBody(String.class));
    }
    session.commit();
    consumer.close();
    System.out.println(String.join(" ", texts));
  }
}
