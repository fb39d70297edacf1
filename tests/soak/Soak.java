import static java.nio.charset.StandardCharsets.UTF_8;

import ferrymq.jms.Dispatcher;
import ferrymq.jms.FerryConnection;
import ferrymq.jms.FerryConnectionFactory;
import ferrymq.jms.FerryMessage;
import ferrymq.jms.FerryProducer;
import ferrymq.jms.FerrySession;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.List;

/** The soak's Java program; see run.py. It disposes no message. */
final class Soak {
  private interface Step {
    void take(int first) throws JMSException;
  }

  private static final int BATCH = 20;
  private static final byte[] BODY = new byte[4096];

  private final StringBuilder out = new StringBuilder();
  private final FerryConnectionFactory factory;
  private final FerrySession session;
  private final FerrySession transacted;
  private final FerryProducer orders;
  private final MessageConsumer waiting;
  private final MessageProducer events;
  private final MessageConsumer audit;
  private final FerryProducer questions;

  private Soak(FerryConnectionFactory factory, FerryConnection connection) throws JMSException {
    this.factory = factory;
    session = connection.createSession(Session.CLIENT_ACKNOWLEDGE);
    transacted = connection.createSession(Session.SESSION_TRANSACTED);
    orders = session.createProducer(session.createQueue("java.orders"));
    waiting = transacted.createConsumer(orders.getQueue());
    events = transacted.createProducer(session.createTopic("java/events"));
    audit = session.createSharedDurableConsumer(session.createTopic("java/>"), "java");
    questions = session.createProducer(session.createQueue("java.questions"));
    connection
        .createSession()
        .createConsumer(questions.getQueue())
        .setMessageListener(new Dispatcher().on("handleText", (text, message) -> text));
    connection.start();
  }

  private void send(int first) throws JMSException {
    int end = first == 0 ? 0 : first + BATCH;
    for (int number = first; number < end; number++) {
      FerryMessage order = FerryMessage.of(BODY);
      order.setIntProperty("number", number);
      orders.sendNoWait(order);
    }
    orders.flush();
    for (int number = first; number < end; number++) {
      out.append("sent ").append(number).append('\n');
    }
  }

  private void forward(int first) throws JMSException {
    transacted.inTransaction(
        () -> {
          for (Message order = waiting.receive(10); order != null; order = waiting.receive(10)) {
            events.send(order);
          }
          if (first % 49 == 1) {
            transacted.rollback();
          }
        });
  }

  private void collect() throws JMSException {
    for (Message event = audit.receive(10); event != null; event = audit.receive(10)) {
      out.append("got ").append(event.getIntProperty("number")).append('\n');
      event.acknowledge();
    }
  }

  private void ask(int first) throws JMSException {
    String text = Integer.toString(first);
    Message reply = questions.request(FerryMessage.of(text), 5000);
    if (reply == null) {
      throw new JMSException("no reply came");
    } else if (!reply.getBody(String.class).equals(text)) {
      throw new AssertionError("the wrong reply: " + reply);
    }
  }

  private void churn(int first) throws JMSException {
    session.createConsumer(session.createTopic("java/>"), "number = " + first).close();
    try (FerryProducer once = session.createProducer(session.createTopic("nobody/" + first % 7))) {
      once.send(FerryMessage.of(BODY));
    }
    if (first % 3 == 1) {
      try (JMSContext visitor = factory.createContext()) {
        Queue queue = visitor.createTemporaryQueue();
        visitor.createProducer().send(queue, BODY);
        if (visitor.createConsumer(queue).receive(5000) == null) {
          throw new JMSException("the visitor's message did not come");
        }
      }
    }
  }

  private void round(int first) {
    for (Step step :
        List.<Step>of(this::send, this::forward, any -> collect(), this::ask, this::churn)) {
      try {
        step.take(first);
      } catch (JMSException | JMSRuntimeException failure) {
        out.append("failed ").append(failure).append('\n');
      }
    }
    System.out.println(out.append("done"));
    out.setLength(0);
  }

  public static void main(String[] arguments) throws JMSException, IOException {
    var factory = new FerryConnectionFactory(arguments[0]);
    try (FerryConnection connection = factory.createConnection()) {
      Soak soak = new Soak(factory, connection);
      var lines = new BufferedReader(new InputStreamReader(System.in, UTF_8));
      for (String line = lines.readLine(); line != null; line = lines.readLine()) {
        soak.round(Integer.parseInt(line));
      }
    }
  }
}
