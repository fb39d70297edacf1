package ferrymq.jms;

import static java.nio.charset.StandardCharsets.UTF_8;

import jakarta.jms.ConnectionConsumer;
import jakarta.jms.ConnectionMetaData;
import jakarta.jms.Destination;
import jakarta.jms.ExceptionListener;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.QueueConnection;
import jakarta.jms.ServerSessionPool;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import jakarta.jms.TopicConnection;
import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;

/** A JMS connection whose sessions can take options. */
public final class FerryConnection implements QueueConnection, TopicConnection {
  final AllowedClasses allowedClasses;
  private final String url;
  private final Map<String, String> options;
  private final TokenProvider tokenProvider;
  private final Children<FerrySession> sessions = new Children<>();
  private final Turns exceptionTurns = new Turns();
  private final Domain domain;

  /** They last until they are deleted, even if the application forgets them. */
  private final Set<Handle> temporaries = ConcurrentHashMap.newKeySet();

  private volatile Handle client;
  private volatile ExceptionListener exceptionListener;
  private volatile boolean isUsed;
  private volatile Consumer<ConnectionChange> changeListener;
  private boolean isWatched;

  /** The client whose changes are being watched for, or null. */
  private Handle changing;

  private boolean hasReportedLoss;

  FerryConnection(
      String url,
      Map<String, String> options,
      AllowedClasses allowedClasses,
      TokenProvider tokenProvider,
      Domain domain)
      throws JMSException {
    this.domain = domain;
    this.url = url;
    this.options = options;
    this.allowedClasses = allowedClasses;
    this.tokenProvider = tokenProvider;
    client = connect(options);
  }

  private Handle connect(Map<String, String> settings) throws JMSException {
    Map<String, String> all = new HashMap<>(settings);
    if (tokenProvider != null) {
      all.put("token_provider", "true");
    }
    Handle opened = Handle.open("connection", null, all, this::startConnecting);
    Native.setStopped(opened.value, true);
    return opened;
  }

  private long startConnecting(long settings) throws JMSException {
    // Opening logs the options that it ignores.
    Logs.start();
    long opening = Native.openClient(Utf8.of(url), settings);
    OpenClients.add(opening);
    if (tokenProvider != null) {
      new TokenRequests(opening, tokenProvider).watch();
    }
    return opening;
  }

  /** Returns its counters, with the totals of every producer and consumer that it has had. */
  public ClientCounters getCounters() throws JMSException {
    return new ClientCounters(Counters.read(client, null));
  }

  /** Returns the topic under which the field {@code reply_to_suffix} names this client's topics. */
  public String getReplyPrefix() throws JMSException {
    try {
      return new String(Native.replyPrefix(use().value), UTF_8);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /**
   * Sets who is told, one at a time and in order, that the connection is interrupted, restored or
   * has failed. The first listener also gets the latest 64 changes from before it was set.
   */
  public synchronized void setChangeListener(Consumer<ConnectionChange> listener)
      throws JMSException {
    client.check();
    changeListener = listener;
    watchForChanges();
  }

  private void watchForChanges() {
    if (changeListener != null && changing != client) {
      changing = client;
      watchForChange(client);
    }
  }

  private void watchForChange(Handle watched) {
    Events.watch(watched, Native.EVENT_CHANGE, () -> tellOfChange(watched));
  }

  private void tellOfChange(Handle watched) {
    ConnectionChange change;
    try {
      change = ConnectionChange.next(watched);
    } catch (JMSException over) {
      return;
    }
    try {
      Consumer<ConnectionChange> listener = changeListener;
      if (change != null && listener != null) {
        listener.accept(change);
      }
    } catch (RuntimeException | Error failure) {
      Failures.LOG.log(System.Logger.Level.WARNING, "a change listener failed", failure);
    }
    watchForChange(watched);
  }

  /** After any use, the client id is fixed. */
  Handle use() throws JMSException {
    isUsed = true;
    client.check();
    return client;
  }

  /** Makes a session whose options are the defaults of its producers and consumers. */
  public FerrySession createSession(int mode, Map<String, ?> sessionOptions) throws JMSException {
    return sessions.add(new FerrySession(this, use(), mode, sessionOptions, Domain.BOTH));
  }

  private FerrySession createSession(Domain of, boolean transacted, int mode) throws JMSException {
    Handle parent = use();
    if (!transacted && mode == Session.SESSION_TRANSACTED) {
      throw Failures.invalid("a session that is not transacted needs an acknowledgement mode");
    }
    int chosen = transacted ? Session.SESSION_TRANSACTED : mode;
    return sessions.add(new FerrySession(this, parent, chosen, Map.of(), of));
  }

  @Override
  public FerrySession createQueueSession(boolean transacted, int mode) throws JMSException {
    return createSession(Domain.QUEUES, transacted, mode);
  }

  @Override
  public FerrySession createTopicSession(boolean transacted, int mode) throws JMSException {
    return createSession(Domain.TOPICS, transacted, mode);
  }

  @Override
  public FerrySession createSession(boolean transacted, int mode) throws JMSException {
    return createSession(Domain.BOTH, transacted, mode);
  }

  @Override
  public FerrySession createSession(int mode) throws JMSException {
    return createSession(mode, Map.of());
  }

  @Override
  public FerrySession createSession() throws JMSException {
    return createSession(Session.AUTO_ACKNOWLEDGE);
  }

  @Override
  public synchronized String getClientID() throws JMSException {
    byte[] id = Native.clientId(client.check());
    return id == null ? null : new String(id, UTF_8);
  }

  /** Connects again under that name, since AMQP gives it as a connection opens. */
  @Override
  public synchronized void setClientID(String id) throws JMSException {
    if (getClientID() != null || isUsed) {
      throw Failures.illegal("a client id can be set once, before the connection is used");
    } else if (id == null || id.isEmpty()) {
      throw new InvalidClientIDException("a client id cannot be null or empty", "INVALID_ARGUMENT");
    }
    Map<String, String> named = new HashMap<>(options);
    named.put("client_id", id);
    Handle unnamed = client;
    try {
      client = connect(named);
    } catch (JMSException failure) {
      if (Set.of("REJECTED", "ILLEGAL_STATE", "INVALID_ARGUMENT")
          .contains(failure.getErrorCode())) {
        throw new InvalidClientIDException(failure.getMessage(), failure.getErrorCode());
      }
      throw failure;
    }
    isWatched = false;
    watchForLoss();
    watchForChanges();
    unnamed.close();
  }

  @Override
  public ConnectionMetaData getMetaData() throws JMSException {
    client.check();
    return new MetaData();
  }

  @Override
  public ExceptionListener getExceptionListener() throws JMSException {
    client.check();
    return exceptionListener;
  }

  @Override
  public synchronized void setExceptionListener(ExceptionListener listener) throws JMSException {
    client.check();
    exceptionListener = listener;
    watchForLoss();
  }

  private void watchForLoss() {
    if (exceptionListener != null && !isWatched) {
      isWatched = true;
      Handle watched = client;
      Events.watch(
          watched,
          Native.EVENT_FAILURE,
          () -> {
            try {
              Native.checkClient(watched.check());
            } catch (JMSException failure) {
              if (!Failures.isDisposed(failure)) {
                report(failure);
              }
            }
          });
    }
  }

  /** Tells of a failure that no call can throw. A lost connection is told of once. */
  void report(JMSException failure) {
    synchronized (this) {
      if (Failures.isDisposed(failure) || hasReportedLoss) {
        return;
      }
      try {
        Native.checkClient(client.value);
      } catch (JMSException lost) {
        hasReportedLoss = true;
      }
    }
    ExceptionListener listener = exceptionListener;
    if (listener == null) {
      Failures.LOG.log(System.Logger.Level.WARNING, "a message listener has stopped", failure);
    } else {
      Handle.SPARE_THREADS.execute(() -> exceptionTurns.run(() -> tell(listener, failure)));
    }
  }

  private static void tell(ExceptionListener listener, JMSException failure) {
    try {
      listener.onException(failure);
    } catch (RuntimeException | Error another) {
      Failures.LOG.log(System.Logger.Level.WARNING, "an exception listener failed", another);
    }
  }

  @Override
  public void start() throws JMSException {
    try {
      Native.setStopped(use().value, false);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  @Override
  public void stop() throws JMSException {
    checkNotIn(FerrySession.LISTENING_IN, "a message listener cannot stop its connection");
    Native.setStopped(use().value, true);
    for (FerrySession session : sessions.snapshot()) {
      session.awaitListeners();
    }
  }

  private void checkNotIn(ThreadLocal<FerrySession> callback, String refusal) throws JMSException {
    FerrySession session = callback.get();
    if (session != null && session.connection == this) {
      throw Failures.illegal(refusal);
    }
  }

  @Override
  public void close() throws JMSException {
    checkNotIn(FerrySession.LISTENING_IN, "a message listener cannot close its connection");
    checkNotIn(FerrySession.COMPLETING_IN, "a completion listener cannot close its connection");
    List<Failures.Action> steps = new ArrayList<>();
    sessions.snapshot().forEach(session -> steps.add(session::quiesce));
    steps.add(client::close);
    Failures.runAll(steps);
  }

  void unsubscribe(String name) throws JMSException {
    Handle parent = use();
    Handle.open(
            "unsubscription",
            parent,
            Map.of(),
            none -> Native.startUnsubscribe(parent.value, Utf8.of(name)))
        .close();
  }

  Temporary createTemporary(boolean isTopic) throws JMSException {
    Handle parent = use();
    Handle temporary =
        Handle.open(
            "temporary destination",
            parent,
            Map.of(),
            none -> Native.openTemporary(parent.value, isTopic));
    temporaries.add(temporary);
    return new Temporary(this, temporary);
  }

  void delete(Temporary temporary) throws JMSException {
    for (FerrySession session : sessions.snapshot()) {
      for (FerryConsumer consumer : session.consumers.snapshot()) {
        if (!consumer.handle.isClosed() && temporary.isNamedBy(consumer.destination)) {
          throw Failures.illegal("the temporary destination still has a consumer");
        }
      }
    }
    temporaries.remove(temporary.handle);
    temporary.handle.close();
  }

  private ConnectionConsumer noConnectionConsumer(Domain needed) throws JMSException {
    client.check();
    domain.require(needed);
    throw Failures.noServerFacilities();
  }

  @Override
  public ConnectionConsumer createConnectionConsumer(
      Queue queue, String selector, ServerSessionPool pool, int max) throws JMSException {
    return noConnectionConsumer(Domain.QUEUES);
  }

  @Override
  public ConnectionConsumer createConnectionConsumer(
      Topic topic, String selector, ServerSessionPool pool, int max) throws JMSException {
    return noConnectionConsumer(Domain.TOPICS);
  }

  @Override
  public ConnectionConsumer createConnectionConsumer(
      Destination destination, String selector, ServerSessionPool pool, int max)
      throws JMSException {
    return noConnectionConsumer(domain);
  }

  @Override
  public ConnectionConsumer createSharedConnectionConsumer(
      Topic topic, String name, String selector, ServerSessionPool pool, int max)
      throws JMSException {
    return noConnectionConsumer(Domain.TOPICS);
  }

  @Override
  public ConnectionConsumer createDurableConnectionConsumer(
      Topic topic, String name, String selector, ServerSessionPool pool, int max)
      throws JMSException {
    return noConnectionConsumer(Domain.TOPICS);
  }

  @Override
  public ConnectionConsumer createSharedDurableConnectionConsumer(
      Topic topic, String name, String selector, ServerSessionPool pool, int max)
      throws JMSException {
    return noConnectionConsumer(Domain.TOPICS);
  }
}
