import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.Arrays;
import java.util.List;

/** The same plain Jakarta Messaging program for every provider: see ../README.md. */
public final class JmsBench {
  private static final String REGION = "eu-west";

  /** Several passes, so that the JIT has also seen a pass begin and end before it is measured. */
  private static final int WARMUP_PASSES = 4;

  private final Connection connection;
  private final byte[] body;
  private final int window;

  private JmsBench(Connection connection, int size, int window) {
    this.connection = connection;
    this.window = window;
    body = new byte[size];
    for (int i = 0; i < size; i++) {
      body[i] = (byte) (i % 251);
    }
  }

  public static void main(String[] args) {
    if (args.length != 8 || !List.of("send", "receive", "both").contains(args[1])) {
      System.err.println(
          "usage: JmsBench PROVIDER send|receive|both URL QUEUE COUNT SIZE WINDOW WARMUP");
      System.exit(2);
    }
    try {
      run(args);
    } catch (Exception failure) {
      failure.printStackTrace();
      System.exit(1);
    }
    // A provider's idle threads could otherwise keep the JVM alive.
    System.exit(0);
  }

  private static void run(String[] args) throws Exception {
    List<String> directions =
        args[1].equals("both") ? List.of("send", "receive") : List.of(args[1]);
    String queue = args[3];
    int count = Integer.parseInt(args[4]);
    int window = Integer.parseInt(args[6]);
    int warmup = Integer.parseInt(args[7]);
    Provider provider = Provider.named(args[0], args[2], window);
    try (Connection connection = provider.factory().createConnection()) {
      connection.start();
      JmsBench bench = new JmsBench(connection, Integer.parseInt(args[5]), window);
      for (int pass = 0; pass < WARMUP_PASSES; pass++) {
        for (String direction : directions) {
          bench.pass(direction, queue + "-warmup" + pass, warmup / WARMUP_PASSES);
        }
      }
      for (String direction : directions) {
        Stopwatch stopwatch = new Stopwatch();
        bench.pass(direction, queue, count);
        stopwatch.report(direction, count);
      }
    }
    provider.broker().close();
  }

  private void pass(String direction, String queue, int count) throws Exception {
    // Every message is acknowledged, in the mode that is the fastest for both peers.
    try (Session session = connection.createSession(Session.DUPS_OK_ACKNOWLEDGE)) {
      if (direction.equals("send")) {
        send(session, queue, count);
      } else {
        receive(session, queue, count);
      }
    }
  }

  private void send(Session session, String queue, int count) throws Exception {
    // Messages are persistent, and get a new id from the provider, by default.
    MessageProducer producer = session.createProducer(session.createQueue(queue));
    SendWindow sends = new SendWindow();
    for (int sequence = 0; sequence < count; sequence++) {
      if (sequence - sends.confirmed() >= window) {
        sends.awaitConfirmed(sequence - window / 2);
      }
      BytesMessage message = session.createBytesMessage();
      message.writeBytes(body);
      message.setStringProperty("region", REGION);
      message.setIntProperty("sequence", sequence);
      message.setBooleanProperty("urgent", sequence % 2 == 0);
      producer.send(message, sends);
    }
    sends.awaitConfirmed(count);
  }

  private void receive(Session session, String queue, int count) throws JMSException {
    MessageConsumer consumer = session.createConsumer(session.createQueue(queue));
    byte[] buffer = new byte[body.length];
    String lastId = null;
    for (int sequence = 0; sequence < count; sequence++) {
      BytesMessage message = (BytesMessage) consumer.receive();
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
}
