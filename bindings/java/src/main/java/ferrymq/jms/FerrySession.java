package ferrymq.jms;

import jakarta.jms.BytesMessage;
import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.QueueSession;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import jakarta.jms.TopicSession;
import java.io.Serializable;
import java.lang.ref.Reference;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** A JMS session that also has explicit acknowledgement, options and scoped transactions. */
public final class FerrySession implements QueueSession, TopicSession {
  /** The mode in which each message is settled by itself: see {@link FerryMessage#ack}. */
  public static final int EXPLICIT_ACKNOWLEDGE = 101;

  /** The work of one transaction. */
  @FunctionalInterface
  public interface Work<E extends Exception> {
    /** Receives and sends with the session's consumers and producers. */
    void run() throws JMSException, E;
  }

  /** The session whose message listener, or completion listener, this thread is running. */
  static final ThreadLocal<FerrySession> LISTENING_IN = new ThreadLocal<>();

  static final ThreadLocal<FerrySession> COMPLETING_IN = new ThreadLocal<>();

  private static final Map<Integer, String> MODES =
      Map.of(
          SESSION_TRANSACTED,
          "transacted",
          AUTO_ACKNOWLEDGE,
          "auto",
          CLIENT_ACKNOWLEDGE,
          "client",
          DUPS_OK_ACKNOWLEDGE,
          "duplicates_ok",
          EXPLICIT_ACKNOWLEDGE,
          "explicit");

  final FerryConnection connection;
  final Handle handle;
  final int mode;
  private final Domain domain;
  final Turns listenerTurns = new Turns();
  final Turns completionTurns = new Turns();
  final Children<FerryConsumer> consumers = new Children<>();
  private final Children<Completions> completions = new Children<>();

  /** Consumers that must outlive the application's references, to be settled with the session. */
  private final Set<FerryConsumer> kept = ConcurrentHashMap.newKeySet();

  /** Whether an interrupt left the result of a commit or rollback uncollected. */
  private boolean isEnding;

  /** Made on first use. */
  private FerryProducer replier;

  FerrySession(
      FerryConnection connection, Handle client, int mode, Map<String, ?> options, Domain domain)
      throws JMSException {
    this.domain = domain;
    this.connection = connection;
    this.mode = mode;
    Map<String, Object> all = new HashMap<>(options);
    if (all.put("acknowledge", nameOf(mode)) != null) {
      throw Failures.invalid("the session's mode sets the option acknowledge");
    }
    handle =
        Handle.open("session", client, all, settings -> Native.openSession(client.value, settings));
  }

  static String nameOf(int mode) throws JMSException {
    if (!MODES.containsKey(mode)) {
      throw Failures.invalid(mode + " is not a session mode");
    }
    return MODES.get(mode);
  }

  Handle openLink(boolean sends, Destination destination, Map<String, ?> options)
      throws JMSException {
    String text = FerryDestination.textOf(destination);
    Map<String, Object> all = new HashMap<>(options);
    if (text.startsWith("address://")) {
      all.putIfAbsent("kind", destination instanceof Topic ? "topic" : "queue");
    }
    return Handle.open(
        sends ? "producer" : "consumer",
        handle,
        all,
        settings -> Native.openLink(handle.value, sends, Utf8.of(text), settings));
  }

  Handle openAnonymousLink(Map<String, ?> options) throws JMSException {
    return Handle.open(
        "producer",
        handle,
        options,
        settings -> Native.openAnonymousProducer(handle.value, settings));
  }

  private void checkOpenFor(Domain needed) throws JMSException {
    handle.check();
    domain.require(needed);
  }

  boolean settlesTogether() {
    return mode == SESSION_TRANSACTED || mode == CLIENT_ACKNOWLEDGE;
  }

  boolean isInListener() {
    return LISTENING_IN.get() == this;
  }

  void checkNotCompleting(String action) throws JMSException {
    if (COMPLETING_IN.get() == this) {
      throw Failures.illegal("a completion listener cannot " + action);
    }
  }

  void forget(FerryConsumer consumer) {
    consumers.remove(consumer);
    kept.remove(consumer);
  }

  void acknowledgeAll() throws JMSException {
    try {
      Native.acknowledge(handle.check());
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Makes a producer with options of the core, such as {@code when_full}. */
  public FerryProducer createProducer(Destination destination, Map<String, ?> options)
      throws JMSException {
    handle.check();
    FerryProducer producer = new FerryProducer(this, destination, options);
    completions.add(producer.completions);
    return producer;
  }

  /** Makes a consumer with options of the core, such as {@code prefetch} and {@code selector}. */
  public FerryConsumer createConsumerWith(Destination destination, Map<String, ?> options)
      throws JMSException {
    handle.check();
    FerryConsumer consumer = consumers.add(new FerryConsumer(this, destination, options));
    if (settlesTogether()) {
      kept.add(consumer);
    }
    return consumer;
  }

  /** Sends what {@link FerryMessage#reply} made, and waits until the broker has accepted it. */
  public void sendReply(Message reply) throws JMSException {
    replier().sendAsIs(reply);
  }

  private synchronized FerryProducer replier() throws JMSException {
    if (replier == null) {
      replier = createProducer(null);
    }
    return replier;
  }

  /** Runs the work and commits. If it throws, rolls back and throws the same. */
  public <E extends Exception> void inTransaction(Work<E> work) throws JMSException, E {
    checkTransacted();
    try {
      work.run();
    } catch (Throwable failure) {
      try {
        rollback();
      } catch (JMSException another) {
        failure.addSuppressed(another);
      }
      throw failure;
    }
    commit();
  }

  private void checkTransacted() throws JMSException {
    if (!getTransacted()) {
      throw Failures.illegal("the session is not transacted");
    }
    checkNotCompleting("end its session's transaction");
  }

  private void endTransaction(boolean commit) throws JMSException {
    checkTransacted();
    awaitCompletions();
    if (isEnding) {
      awaitEnd();
    }
    Native.endTransaction(handle.value, commit);
    awaitEnd();
  }

  private void awaitEnd() throws JMSException {
    handle.await(
        timeout -> {
          isEnding = false;
          isEnding = !Native.awaitAnswer(handle.value, timeout);
          return !isEnding;
        },
        "the transaction goes on ending, and the next commit or rollback reports a failure of it");
  }

  private void awaitCompletions() throws JMSException {
    for (Completions sends : completions.snapshot()) {
      sends.await();
    }
  }

  void awaitListeners() throws JMSException {
    for (FerryConsumer consumer : consumers.snapshot()) {
      consumer.awaitListener();
    }
  }

  /** Ends the deliveries, and waits for the listeners of both kinds. */
  void quiesce() throws JMSException {
    consumers.snapshot().forEach(FerryConsumer::endListening);
    awaitListeners();
    awaitCompletions();
  }

  @Override
  public void close() throws JMSException {
    checkNotCompleting("close its session");
    if (isInListener()) {
      throw Failures.illegal("a message listener cannot close its session");
    }
    Failures.runAll(List.of(this::quiesce, handle::close));
  }

  @Override
  public void commit() throws JMSException {
    endTransaction(true);
  }

  @Override
  public void rollback() throws JMSException {
    endTransaction(false);
  }

  @Override
  public void recover() throws JMSException {
    try {
      Native.recover(handle.check());
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  @Override
  public boolean getTransacted() throws JMSException {
    return getAcknowledgeMode() == SESSION_TRANSACTED;
  }

  @Override
  public int getAcknowledgeMode() throws JMSException {
    handle.check();
    return mode;
  }

  private MessageData empty(BodyType type) throws JMSException {
    handle.check();
    return MessageData.empty(type);
  }

  @Override
  public FerryMessage createMessage() throws JMSException {
    return new BaseMessage(empty(BodyType.NONE));
  }

  @Override
  public BytesMessage createBytesMessage() throws JMSException {
    return new BytesBody(empty(BodyType.BYTES));
  }

  @Override
  public MapMessage createMapMessage() throws JMSException {
    return new MapBody(empty(BodyType.MAP));
  }

  @Override
  public StreamMessage createStreamMessage() throws JMSException {
    return new StreamBody(empty(BodyType.STREAM));
  }

  @Override
  public TextMessage createTextMessage() throws JMSException {
    return new TextBody(empty(BodyType.TEXT));
  }

  @Override
  public TextMessage createTextMessage(String text) throws JMSException {
    TextMessage message = createTextMessage();
    message.setText(text);
    return message;
  }

  @Override
  public ObjectMessage createObjectMessage() throws JMSException {
    return new ObjectBody(empty(BodyType.OBJECT), connection.allowedClasses);
  }

  @Override
  public ObjectMessage createObjectMessage(Serializable object) throws JMSException {
    ObjectMessage message = createObjectMessage();
    message.setObject(object);
    return message;
  }

  @Override
  public FerryProducer createProducer(Destination destination) throws JMSException {
    return createProducer(destination, Map.of());
  }

  @Override
  public FerryConsumer createConsumer(Destination destination) throws JMSException {
    return createConsumer(destination, null);
  }

  @Override
  public FerryConsumer createConsumer(Destination destination, String selector)
      throws JMSException {
    return createConsumer(destination, selector, false);
  }

  @Override
  public FerryConsumer createConsumer(Destination destination, String selector, boolean noLocal)
      throws JMSException {
    return createConsumerWith(
        destination, filters(selector, noLocal && destination instanceof Topic));
  }

  @Override
  public FerryProducer createSender(Queue queue) throws JMSException {
    return createProducer(queue);
  }

  @Override
  public FerryProducer createPublisher(Topic topic) throws JMSException {
    return createProducer(topic);
  }

  @Override
  public FerryConsumer createReceiver(Queue queue) throws JMSException {
    return createConsumer(queue);
  }

  @Override
  public FerryConsumer createReceiver(Queue queue, String selector) throws JMSException {
    return createConsumer(queue, selector);
  }

  @Override
  public FerryConsumer createSubscriber(Topic topic) throws JMSException {
    return createConsumer(topic);
  }

  @Override
  public FerryConsumer createSubscriber(Topic topic, String selector, boolean noLocal)
      throws JMSException {
    return createConsumer(topic, selector, noLocal);
  }

  private static Map<String, Object> filters(String selector, boolean noLocal) {
    Map<String, Object> options = new HashMap<>();
    if (selector != null) {
      options.put("selector", selector);
    }
    if (noLocal) {
      options.put("no_local", true);
    }
    return options;
  }

  @Override
  public Queue createQueue(String name) throws JMSException {
    checkOpenFor(Domain.QUEUES);
    return FerryDestination.queue(name);
  }

  @Override
  public Topic createTopic(String name) throws JMSException {
    checkOpenFor(Domain.TOPICS);
    return FerryDestination.topic(name);
  }

  @Override
  public TemporaryQueue createTemporaryQueue() throws JMSException {
    return (TemporaryQueue) createTemporary(Domain.QUEUES);
  }

  private Destination createTemporary(Domain of) throws JMSException {
    checkOpenFor(of);
    Temporary temporary = connection.createTemporary(of == Domain.TOPICS);
    return FerryDestination.ofChecked(temporary.firstText, temporary);
  }

  @Override
  public QueueBrowser createBrowser(Queue queue) throws JMSException {
    return createBrowser(queue, null);
  }

  @Override
  public QueueBrowser createBrowser(Queue queue, String selector) throws JMSException {
    checkOpenFor(Domain.QUEUES);
    return new Browser(this, queue, selector);
  }

  @Override
  public TemporaryTopic createTemporaryTopic() throws JMSException {
    return (TemporaryTopic) createTemporary(Domain.TOPICS);
  }

  private String checkedName(String subscription) throws JMSException {
    checkOpenFor(Domain.TOPICS);
    if (subscription == null || subscription.isEmpty()) {
      throw new InvalidDestinationException(
          "a subscription's name cannot be null or empty", "INVALID_ARGUMENT");
    }
    return subscription;
  }

  private FerryConsumer subscribe(
      Topic topic, String name, Map<String, Object> options, boolean durable, boolean shared)
      throws JMSException {
    options.putAll(Map.of("subscription", checkedName(name), "durable", durable, "shared", shared));
    FerryDestination.textOf(topic);
    if (!shared && connection.getClientID() == null) {
      throw Failures.illegal("a durable subscription that is not shared needs a client id");
    }
    return createConsumerWith(topic, options);
  }

  @Override
  public FerryConsumer createSharedConsumer(Topic topic, String name) throws JMSException {
    return createSharedConsumer(topic, name, null);
  }

  @Override
  public FerryConsumer createSharedConsumer(Topic topic, String name, String selector)
      throws JMSException {
    return subscribe(
        topic, name, filters(selector, false), /* durable= */ false, /* shared= */ true);
  }

  @Override
  public FerryConsumer createDurableSubscriber(Topic topic, String name) throws JMSException {
    return createDurableSubscriber(topic, name, null, false);
  }

  @Override
  public FerryConsumer createDurableSubscriber(
      Topic topic, String name, String selector, boolean noLocal) throws JMSException {
    return subscribe(
        topic, name, filters(selector, noLocal), /* durable= */ true, /* shared= */ false);
  }

  @Override
  public FerryConsumer createDurableConsumer(Topic topic, String name) throws JMSException {
    return createDurableSubscriber(topic, name);
  }

  @Override
  public FerryConsumer createDurableConsumer(
      Topic topic, String name, String selector, boolean noLocal) throws JMSException {
    return createDurableSubscriber(topic, name, selector, noLocal);
  }

  @Override
  public FerryConsumer createSharedDurableConsumer(Topic topic, String name) throws JMSException {
    return createSharedDurableConsumer(topic, name, null);
  }

  @Override
  public FerryConsumer createSharedDurableConsumer(Topic topic, String name, String selector)
      throws JMSException {
    return subscribe(
        topic, name, filters(selector, false), /* durable= */ true, /* shared= */ true);
  }

  @Override
  public void unsubscribe(String name) throws JMSException {
    connection.unsubscribe(checkedName(name));
  }

  @Override
  public MessageListener getMessageListener() throws JMSException {
    handle.check();
    return null;
  }

  @Override
  public void setMessageListener(MessageListener listener) throws JMSException {
    handle.check();
    throw Failures.noServerFacilities();
  }

  @Override
  public void run() {
    Failures.run(handle::check);
    throw Failures.unchecked(Failures.noServerFacilities());
  }
}
