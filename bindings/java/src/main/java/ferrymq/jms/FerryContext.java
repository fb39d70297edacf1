package ferrymq.jms;

import jakarta.jms.BytesMessage;
import jakarta.jms.ConnectionMetaData;
import jakarta.jms.Destination;
import jakarta.jms.ExceptionListener;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSProducer;
import jakarta.jms.MapMessage;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.io.Serializable;
import java.util.concurrent.atomic.AtomicInteger;

/** The simplified API, on top of a {@link FerryConnection} and a {@link FerrySession}. */
public final class FerryContext implements JMSContext {
  private final FerryConnection connection;

  /** How many open contexts share the connection. */
  private final AtomicInteger sharers;

  private final int mode;

  /** Made on first use, so that a client id can be set before. */
  private FerrySession session;

  private FerryProducer producer;
  private volatile boolean autoStart = true;
  private volatile boolean isClosed;

  FerryContext(FerryConnection connection, AtomicInteger sharers, int mode) {
    this.connection = connection;
    this.sharers = sharers;
    this.mode = mode;
    sharers.incrementAndGet();
  }

  private void checkOpen() {
    if (isClosed) {
      throw Failures.unchecked(Failures.closed("context"));
    }
  }

  private FerryConnection connection() {
    checkOpen();
    return connection;
  }

  /** Returns the context's session, for what only {@link FerrySession} has. */
  public synchronized FerrySession getSession() {
    checkOpen();
    if (session == null) {
      session = Failures.get(() -> connection.createSession(mode));
    }
    return session;
  }

  /** Returns the context's connection, for what only {@link FerryConnection} has. */
  public FerryConnection getConnection() {
    return connection();
  }

  private JMSConsumer consume(Failures.Call<FerryConsumer> create) {
    JMSConsumer consumer = new ContextConsumer(Failures.get(create));
    if (autoStart) {
      start();
    }
    return consumer;
  }

  @Override
  public FerryContext createContext(int otherMode) {
    Failures.run(() -> FerrySession.nameOf(otherMode));
    return new FerryContext(connection(), sharers, otherMode);
  }

  @Override
  public synchronized JMSProducer createProducer() {
    FerrySession open = getSession();
    if (producer == null) {
      producer = Failures.get(() -> open.createProducer(null));
    }
    return new ContextProducer(this, producer);
  }

  @Override
  public void close() {
    FerrySession made;
    synchronized (this) {
      if (isClosed) {
        return;
      }
      made = session;
    }
    try {
      if (made != null) {
        Failures.run(made::close);
      }
    } finally {
      // A listener's attempt is refused, and leaves everything open.
      if (made == null || made.handle.isClosed()) {
        leaveConnection();
      }
    }
  }

  private void leaveConnection() {
    synchronized (this) {
      if (isClosed) {
        return;
      }
      isClosed = true;
    }
    if (sharers.decrementAndGet() == 0) {
      Failures.run(connection::close);
    }
  }

  @Override
  public String getClientID() {
    return Failures.get(connection()::getClientID);
  }

  @Override
  public void setClientID(String id) {
    Failures.run(() -> connection().setClientID(id));
  }

  @Override
  public ConnectionMetaData getMetaData() {
    return Failures.get(connection()::getMetaData);
  }

  @Override
  public ExceptionListener getExceptionListener() {
    return Failures.get(connection()::getExceptionListener);
  }

  @Override
  public void setExceptionListener(ExceptionListener listener) {
    Failures.run(() -> connection().setExceptionListener(listener));
  }

  @Override
  public void start() {
    Failures.run(connection()::start);
  }

  @Override
  public void stop() {
    Failures.run(connection()::stop);
  }

  @Override
  public void setAutoStart(boolean value) {
    checkOpen();
    autoStart = value;
  }

  @Override
  public boolean getAutoStart() {
    checkOpen();
    return autoStart;
  }

  @Override
  public BytesMessage createBytesMessage() {
    return Failures.get(getSession()::createBytesMessage);
  }

  @Override
  public MapMessage createMapMessage() {
    return Failures.get(getSession()::createMapMessage);
  }

  @Override
  public FerryMessage createMessage() {
    return Failures.get(getSession()::createMessage);
  }

  @Override
  public ObjectMessage createObjectMessage() {
    return Failures.get(getSession()::createObjectMessage);
  }

  @Override
  public ObjectMessage createObjectMessage(Serializable object) {
    return Failures.get(() -> getSession().createObjectMessage(object));
  }

  @Override
  public StreamMessage createStreamMessage() {
    return Failures.get(getSession()::createStreamMessage);
  }

  @Override
  public TextMessage createTextMessage() {
    return Failures.get(getSession()::createTextMessage);
  }

  @Override
  public TextMessage createTextMessage(String text) {
    return Failures.get(() -> getSession().createTextMessage(text));
  }

  @Override
  public boolean getTransacted() {
    return getSessionMode() == SESSION_TRANSACTED;
  }

  @Override
  public int getSessionMode() {
    checkOpen();
    return mode;
  }

  @Override
  public void commit() {
    Failures.run(getSession()::commit);
  }

  @Override
  public void rollback() {
    Failures.run(getSession()::rollback);
  }

  @Override
  public void recover() {
    Failures.run(getSession()::recover);
  }

  @Override
  public void acknowledge() {
    if (getSessionMode() == CLIENT_ACKNOWLEDGE) {
      Failures.run(getSession()::acknowledgeAll);
    }
  }

  @Override
  public JMSConsumer createConsumer(Destination destination) {
    return createConsumer(destination, null);
  }

  @Override
  public JMSConsumer createConsumer(Destination destination, String selector) {
    return createConsumer(destination, selector, false);
  }

  @Override
  public JMSConsumer createConsumer(Destination destination, String selector, boolean noLocal) {
    return consume(() -> getSession().createConsumer(destination, selector, noLocal));
  }

  @Override
  public Queue createQueue(String name) {
    return Failures.get(() -> getSession().createQueue(name));
  }

  @Override
  public Topic createTopic(String name) {
    return Failures.get(() -> getSession().createTopic(name));
  }

  @Override
  public JMSConsumer createDurableConsumer(Topic topic, String name) {
    return createDurableConsumer(topic, name, null, false);
  }

  @Override
  public JMSConsumer createDurableConsumer(
      Topic topic, String name, String selector, boolean noLocal) {
    return consume(() -> getSession().createDurableConsumer(topic, name, selector, noLocal));
  }

  @Override
  public JMSConsumer createSharedDurableConsumer(Topic topic, String name) {
    return createSharedDurableConsumer(topic, name, null);
  }

  @Override
  public JMSConsumer createSharedDurableConsumer(Topic topic, String name, String selector) {
    return consume(() -> getSession().createSharedDurableConsumer(topic, name, selector));
  }

  @Override
  public JMSConsumer createSharedConsumer(Topic topic, String name) {
    return createSharedConsumer(topic, name, null);
  }

  @Override
  public JMSConsumer createSharedConsumer(Topic topic, String name, String selector) {
    return consume(() -> getSession().createSharedConsumer(topic, name, selector));
  }

  @Override
  public QueueBrowser createBrowser(Queue queue) {
    return createBrowser(queue, null);
  }

  @Override
  public QueueBrowser createBrowser(Queue queue, String selector) {
    return Failures.get(() -> getSession().createBrowser(queue, selector));
  }

  @Override
  public TemporaryQueue createTemporaryQueue() {
    return Failures.get(getSession()::createTemporaryQueue);
  }

  @Override
  public TemporaryTopic createTemporaryTopic() {
    return Failures.get(getSession()::createTemporaryTopic);
  }

  @Override
  public void unsubscribe(String name) {
    Failures.run(() -> getSession().unsubscribe(name));
  }
}
