import ferrymq.jms.Dispatcher;
import ferrymq.jms.FerryConnection;
import ferrymq.jms.FerryConnectionFactory;
import ferrymq.jms.FerryConsumer;
import ferrymq.jms.FerryMessage;
import ferrymq.jms.FerryProducer;
import ferrymq.jms.FerrySession;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** The features, from Java: see ../README.md. An instance is one request. */
public final class Features {
  private static final String QUEUE = "features";

  private interface Work {
    void run() throws Exception;
  }

  private interface Maker {
    Message make(int n) throws JMSException;
  }

  private interface Check {
    boolean passes(Message message) throws JMSException;
  }

  private interface Setter {
    void set(String name, Object value) throws JMSException;
  }

  private interface Getter {
    Object get(String name) throws JMSException;
  }

  private record Link(FerryProducer producer, FerryConsumer consumer) {}

  private final String operation;
  private final String url;
  private final int size;
  private final int count;
  private final String[] words;
  private final Object[] values;
  private final String body;
  private FerryConnection connection;
  private FerrySession session;
  private Queue queue;
  private FerryProducer producer;

  private Features(String[] line) {
    operation = line[0];
    url = line[1];
    size = Integer.parseInt(line[2]);
    count = Integer.parseInt(line[3]);
    words = Arrays.copyOfRange(line, 4, line.length);
    body = String.join(" ", words);
    values = new Object[words.length];
    Arrays.setAll(values, n -> List.<Object>of(n, words[n], n / 2.0).get(words[n].length() % 3));
  }

  public static void main(String[] args) {
    Requests.serve(line -> new Features(line).run(), () -> {});
  }

  private void run() throws Exception {
    if (operation.equals("reopen")) {
      timed(() -> connected(this::receiveFirst));
    } else {
      connected(this::operate);
    }
  }

  private void connected(Work work) throws Exception {
    try (FerryConnection opened = new FerryConnectionFactory(url).createConnection()) {
      connection = opened;
      connection.start();
      session = connection.createSession(Session.AUTO_ACKNOWLEDGE);
      queue = session.createQueue(QUEUE);
      producer = session.createProducer(queue);
      work.run();
    }
  }

  private void operate() throws Exception {
    switch (operation) {
      case "map" -> thereAndBack(n -> map(), got -> holds(((MapMessage) got)::getObject));
      case "stream" ->
          thereAndBack(n -> stream(), got -> holds(name -> ((StreamMessage) got).readObject()));
      case "properties" -> thereAndBack(n -> properties(), got -> holds(got::getObjectProperty));
      case "text" -> thereAndBack(n -> text(), this::hasBody);
      case "threads" -> threads();
      case "transactions" -> timed(this::transactions);
      case "selector" -> selector();
      case "requests" -> timed(this::requests);
      case "handlers" -> handlers();
      case "dispatch" -> dispatch();
      case "listeners" -> listeners();
      case "queues" -> timed(this::queues);
      case "connections" -> connections();
      default -> throw new IllegalArgumentException("unknown operation " + operation);
    }
  }

  private void timed(Work work) throws Exception {
    Stopwatch stopwatch = new Stopwatch();
    work.run();
    stopwatch.report(operation, count);
  }

  private static void require(boolean holds) {
    if (!holds) {
      throw new IllegalStateException("a message has changed");
    }
  }

  private Message text() throws JMSException {
    return FerryMessage.of(body);
  }

  private boolean hasBody(Message message) throws JMSException {
    return body.equals(message.getBody(String.class));
  }

  private Message filled(Message message, Setter setter) throws JMSException {
    for (int n = 0; n < words.length; n++) {
      setter.set(words[n], values[n]);
    }
    return message;
  }

  private boolean holds(Getter getter) throws JMSException {
    for (int n = 0; n < words.length; n++) {
      if (!values[n].equals(getter.get(words[n]))) {
        return false;
      }
    }
    return true;
  }

  private Message map() throws JMSException {
    MapMessage message = session.createMapMessage();
    return filled(message, message::setObject);
  }

  private Message stream() throws JMSException {
    StreamMessage message = session.createStreamMessage();
    return filled(message, (name, value) -> message.writeObject(value));
  }

  private Message properties() throws JMSException {
    Message message = session.createMessage();
    return filled(message, message::setObjectProperty);
  }

  private void fill(Maker maker) throws JMSException {
    for (int n = 0; n < count; n++) {
      producer.sendNoWait(maker.make(n));
    }
    producer.flush();
  }

  private void drain(Queue from, String selector, int total, Check check) throws JMSException {
    try (FerryConsumer consumer = session.createConsumer(from, selector)) {
      for (int n = 0; n < total; n++) {
        require(check.passes(consumer.receive()));
      }
    }
  }

  private void thereAndBack(Maker maker, Check check) throws Exception {
    timed(
        () -> {
          fill(maker);
          drain(queue, null, count, check);
        });
  }

  private void threads() throws Exception {
    Callable<Void> share =
        () -> {
          for (int n = 0; n < count / size; n++) {
            producer.send(text());
          }
          return null;
        };
    ExecutorService pool = Executors.newFixedThreadPool(size);
    timed(
        () -> {
          for (Future<Void> done : pool.invokeAll(Collections.nCopies(size, share))) {
            done.get();
          }
        });
    pool.shutdown();
    drain(queue, null, count, this::hasBody);
  }

  private Link link(FerrySession owner, String name) throws JMSException {
    Queue to = owner.createQueue(name);
    return new Link(owner.createProducer(to), owner.createConsumer(to));
  }

  private void transactions() throws JMSException {
    FerrySession transacted = connection.createSession(Session.SESSION_TRANSACTED);
    Link link = link(transacted, QUEUE);
    for (int round = 0; round < count / size; round++) {
      for (int n = 0; n < size; n++) {
        link.producer.send(text());
      }
      transacted.commit();
      for (int n = 0; n < size; n++) {
        require(hasBody(link.consumer.receive()));
      }
      transacted.commit();
    }
  }

  private void selector() throws Exception {
    fill(
        n -> {
          Message message = text();
          message.setIntProperty("bucket", n % 100);
          return message;
        });
    Features sparing = new Features(new String[] {operation, url + "?prefetch=1", "0", "0"});
    Check matches = got -> got.getIntProperty("bucket") == 99;
    sparing.connected(() -> timed(() -> sparing.drain(queue, "bucket = 99", count / 100, matches)));
    drain(queue, null, count - count / 100, this::hasBody);
  }

  private void requests() throws JMSException {
    Queue replyTo = session.createTemporaryQueue();
    FerryConsumer service = session.createConsumer(queue);
    FerryConsumer caller = session.createConsumer(replyTo);
    FerryProducer replies = session.createProducer(replyTo);
    for (int round = 0; round < count / size; round++) {
      for (int n = 0; n < size; n++) {
        Message request = text();
        request.setJMSReplyTo(replyTo);
        producer.sendNoWait(request);
      }
      for (int n = 0; n < size; n++) {
        Message reply = text();
        reply.setJMSCorrelationID(service.receive().getJMSMessageID());
        replies.sendNoWait(reply);
      }
      for (int n = 0; n < size; n++) {
        require(hasBody(caller.receive()));
      }
    }
  }

  private MessageListener counting(CountDownLatch left) {
    return message -> {
      try {
        require(hasBody(message));
      } catch (JMSException cause) {
        throw new IllegalStateException(cause);
      }
      left.countDown();
    };
  }

  private void handlers() throws Exception {
    fill(n -> text());
    CountDownLatch left = new CountDownLatch(count);
    timed(
        () -> {
          session.createConsumer(queue).setMessageListener(counting(left), size);
          left.await();
        });
  }

  private void dispatch() throws Exception {
    fill(
        n -> {
          Message message = FerryMessage.of(words[n % size]);
          message.setJMSType(words[n % size]);
          return message;
        });
    CountDownLatch left = new CountDownLatch(count);
    Dispatcher dispatcher = new Dispatcher();
    for (String name : words) {
      dispatcher.on(
          name,
          (text, message) -> {
            require(name.equals(text));
            left.countDown();
            return null;
          });
    }
    timed(
        () -> {
          session.createConsumer(queue).setMessageListener(dispatcher);
          left.await();
        });
  }

  private void listeners() throws Exception {
    CountDownLatch left = new CountDownLatch(count);
    List<Link> links = new ArrayList<>();
    for (int n = 0; n < size; n++) {
      links.add(link(connection.createSession(Session.AUTO_ACKNOWLEDGE), QUEUE + n));
      links.get(n).consumer.setMessageListener(counting(left));
    }
    timed(
        () -> {
          for (int n = 0; n < count; n++) {
            links.get(n % size).producer.send(text());
          }
          left.await();
        });
  }

  private void queues() throws JMSException {
    List<Link> links = new ArrayList<>();
    for (int n = 0; n < size; n++) {
      links.add(link(session, QUEUE + n));
    }
    for (Link link : links) {
      link.producer.send(text());
      require(hasBody(link.consumer.receive()));
    }
    for (Link link : links) {
      link.producer.close();
      link.consumer.close();
    }
  }

  private void connections() throws Exception {
    timed(
        () -> {
          List<FerryConnection> all = new ArrayList<>();
          for (int n = 0; n < count; n++) {
            all.add(new FerryConnectionFactory(url).createConnection());
            all.get(n).createSession(Session.AUTO_ACKNOWLEDGE).createProducer(queue).send(text());
          }
          for (FerryConnection each : all) {
            each.close();
          }
        });
    drain(queue, null, count, this::hasBody);
  }

  private void receiveFirst() throws JMSException {
    connection.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue).receive();
  }
}
