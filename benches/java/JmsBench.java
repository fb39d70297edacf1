import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.Arrays;
import java.util.stream.Collectors;

/** The same plain Jakarta Messaging program for every provider: see ../README.md. */
public final class JmsBench {
  private static final String REGION = "eu-west";

  private final Connection connection;
  private final byte[] body;
  private final byte[] buffer;
  private final int window;
  private String lastId;

  private JmsBench(Connection connection, int size, int window) {
    this.connection = connection;
    this.window = window;
    body = new byte[size];
    buffer = new byte[size];
    for (int i = 0; i < size; i++) {
      body[i] = (byte) (i % 251);
    }
  }

  public static void main(String[] args) throws Exception {
    if (args.length != 4) {
      System.err.println("usage: JmsBench PROVIDER URL SIZE WINDOW");
      System.exit(2);
    }
    int window = Integer.parseInt(args[3]);
    Provider provider = Provider.named(args[0], args[1], window);
    Connection connection = provider.factory().createConnection();
    connection.start();
    JmsBench bench = new JmsBench(connection, Integer.parseInt(args[2]), window);
    Requests.serve(
        words -> bench.pass(words[0], words[1], Integer.parseInt(words[2])),
        () -> {
          connection.close();
          provider.broker().close();
        });
  }

  private void pass(String direction, String name, int count) throws Exception {
    Stopwatch stopwatch = new Stopwatch();
    long[] trips = null;
    // Every message is acknowledged, in the mode that is the fastest for both peers.
    try (Session session = connection.createSession(Session.DUPS_OK_ACKNOWLEDGE)) {
      Queue queue = session.createQueue(name);
      switch (direction) {
        case "send" -> send(session, queue, count);
        case "receive" -> receive(session, queue, count);
        case "echo" -> trips = echo(session, queue, count);
        default -> throw new IllegalArgumentException("unknown direction " + direction);
      }
    }
    if (trips == null) {
      stopwatch.report(direction, count);
    } else {
      System.out.println(
          Arrays.stream(trips).mapToObj(Long::toString).collect(Collectors.joining(" ")));
    }
  }

  private void send(Session session, Queue queue, int count) throws Exception {
    MessageProducer producer = session.createProducer(queue);
    SendWindow sends = new SendWindow();
    for (int sequence = 0; sequence < count; sequence++) {
      if (sequence - sends.confirmed() >= window) {
        sends.awaitConfirmed(sequence - window / 2);
      }
      producer.send(create(session, sequence), sends);
    }
    sends.awaitConfirmed(count);
  }

  private void receive(Session session, Queue queue, int count) throws JMSException {
    MessageConsumer consumer = session.createConsumer(queue);
    for (int sequence = 0; sequence < count; sequence++) {
      verify((BytesMessage) consumer.receive(), sequence);
    }
  }

  private long[] echo(Session session, Queue queue, int count) throws JMSException {
    MessageProducer producer = session.createProducer(queue);
    MessageConsumer consumer = session.createConsumer(queue);
    long[] trips = new long[count];
    for (int sequence = 0; sequence < count; sequence++) {
      long start = System.nanoTime();
      producer.send(create(session, sequence));
      verify((BytesMessage) consumer.receive(), sequence);
      trips[sequence] = System.nanoTime() - start;
    }
    return trips;
  }

  /** Messages are persistent, and get a new id from the provider, by default. */
  private Message create(Session session, int sequence) throws JMSException {
    BytesMessage message = session.createBytesMessage();
    message.writeBytes(body);
    message.setStringProperty("region", REGION);
    message.setIntProperty("sequence", sequence);
    message.setBooleanProperty("urgent", sequence % 2 == 0);
    return message;
  }

  private void verify(BytesMessage message, int sequence) throws JMSException {
    String id = message.getJMSMessageID();
    if (id == null
        || id.equals(lastId)
        || !REGION.equals(message.getStringProperty("region"))
        || message.getIntProperty("sequence") != sequence
        || message.getBooleanProperty("urgent") != (sequence % 2 == 0)
        || message.getBodyLength() != body.length
        || message.readBytes(buffer) != body.length
        || !Arrays.equals(buffer, body)) {
      throw new IllegalStateException("message " + sequence + " is missing or has changed");
    }
    lastId = id;
  }
}
