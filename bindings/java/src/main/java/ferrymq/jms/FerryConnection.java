package ferrymq.jms;

import static java.nio.charset.StandardCharsets.UTF_8;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionConsumer;
import jakarta.jms.ConnectionMetaData;
import jakarta.jms.Destination;
import jakarta.jms.ExceptionListener;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.JMSException;
import jakarta.jms.ServerSessionPool;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.Topic;
import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** A JMS connection whose sessions can take options. */
public final class FerryConnection implements Connection {
  final AllowedClasses allowedClasses;
  private final String url;
  private final Map<String, String> options;
  private final Children<FerrySession> sessions = new Children<>();
  private final Map<String, Handle> temporaryQueues = new ConcurrentHashMap<>();

  private volatile Handle client;
  private volatile ExceptionListener exceptionListener;
  private volatile boolean isUsed;
  private boolean isWatched;
  private boolean hasReportedLoss;

  FerryConnection(String url, Map<String, String> options, AllowedClasses allowedClasses)
      throws JMSException {
    this.url = url;
    this.options = options;
    this.allowedClasses = allowedClasses;
    client = connect(options);
  }

  private Handle connect(Map<String, String> settings) throws JMSException {
    Handle opened =
        Handle.open("connection", null, settings, all -> Native.openClient(Native.utf8(url), all));
    OpenClients.add(opened.value);
    Native.setStopped(opened.value, true);
    return opened;
  }

  /** After any use, the client id is fixed. */
  private Handle use() throws JMSException {
    isUsed = true;
    client.check();
    return client;
  }

  /** Makes a session whose options are the defaults of its producers and consumers. */
  public FerrySession createSession(int mode, Map<String, ?> sessionOptions) throws JMSException {
    return sessions.add(new FerrySession(this, use(), mode, sessionOptions));
  }

  @Override
  public FerrySession createSession(boolean transacted, int mode) throws JMSException {
    if (!transacted && mode == Session.SESSION_TRANSACTED) {
      throw Failures.invalid("a session that is not transacted needs an acknowledgement mode");
    }
    return createSession(transacted ? Session.SESSION_TRANSACTED : mode);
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
      Handle.SPARE_THREADS.execute(() -> listener.onException(failure));
    }
  }

  @Override
  public void start() throws JMSException {
    Native.setStopped(use().value, false);
    Reference.reachabilityFence(this);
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

  TemporaryQueue createTemporaryQueue() throws JMSException {
    Handle parent = use();
    Handle queue =
        Handle.open(
            "temporary queue", parent, Map.of(), none -> Native.openTemporaryQueue(parent.value));
    String text = new String(Native.temporaryQueueDestination(queue.value), UTF_8);
    temporaryQueues.put(text, queue);
    return new FerryDestination.Temporary(text, this);
  }

  void deleteTemporaryQueue(String text) throws JMSException {
    for (FerrySession session : sessions.snapshot()) {
      for (FerryConsumer consumer : session.consumers.snapshot()) {
        if (consumer.source.equals(text) && !consumer.handle.isClosed()) {
          throw Failures.illegal("the temporary queue still has a consumer");
        }
      }
    }
    Handle queue = temporaryQueues.remove(text);
    if (queue != null) {
      queue.close();
    }
  }

  static JMSException noServerFacilities() {
    return Failures.unsupported("application-server facilities");
  }

  @Override
  public ConnectionConsumer createConnectionConsumer(
      Destination destination, String selector, ServerSessionPool pool, int max)
      throws JMSException {
    throw noServerFacilities();
  }

  @Override
  public ConnectionConsumer createSharedConnectionConsumer(
      Topic topic, String name, String selector, ServerSessionPool pool, int max)
      throws JMSException {
    throw noServerFacilities();
  }

  @Override
  public ConnectionConsumer createDurableConnectionConsumer(
      Topic topic, String name, String selector, ServerSessionPool pool, int max)
      throws JMSException {
    throw noServerFacilities();
  }

  @Override
  public ConnectionConsumer createSharedDurableConnectionConsumer(
      Topic topic, String name, String selector, ServerSessionPool pool, int max)
      throws JMSException {
    throw noServerFacilities();
  }
}
