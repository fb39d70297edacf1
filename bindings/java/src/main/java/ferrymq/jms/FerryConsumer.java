package ferrymq.jms;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MessageListener;
import jakarta.jms.Queue;
import jakarta.jms.QueueReceiver;
import jakarta.jms.Topic;
import jakarta.jms.TopicSubscriber;
import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;

/** A JMS consumer that can also receive a batch, and run its listener on several threads. */
public final class FerryConsumer implements QueueReceiver, TopicSubscriber {
  final FerrySession session;
  final Handle handle;
  final Destination destination;
  private final String selector;
  private final boolean noLocal;

  private final Set<Thread> inListener = new HashSet<>();
  private Listening listening;
  private boolean closesAfterListener;

  FerryConsumer(FerrySession session, Destination destination, Map<String, ?> options)
      throws JMSException {
    this.session = session;
    this.destination = destination;
    noLocal = Boolean.parseBoolean(String.valueOf(options.get("no_local")));
    FerryDestination.textOf(destination);
    Object condition = options.get("selector");
    selector = condition == null || condition.toString().isBlank() ? null : condition.toString();
    if (selector != null) {
      new Selector(selector).close();
    }
    handle = session.openLink(false, destination, options);
  }

  @Override
  public String getMessageSelector() throws JMSException {
    handle.check();
    return selector;
  }

  @Override
  public Topic getTopic() throws JMSException {
    handle.check();
    return FerryDestination.as(Topic.class, destination);
  }

  @Override
  public Queue getQueue() throws JMSException {
    handle.check();
    return FerryDestination.as(Queue.class, destination);
  }

  @Override
  public boolean getNoLocal() throws JMSException {
    handle.check();
    return noLocal;
  }

  @Override
  public FerryMessage receive() throws JMSException {
    return receive(0);
  }

  @Override
  public FerryMessage receive(long timeout) throws JMSException {
    return await(0, limitOf(timeout));
  }

  private static long limitOf(long timeout) {
    return timeout == 0 ? Long.MAX_VALUE : Math.max(timeout, 0);
  }

  /** Returns its counters. */
  public ConsumerCounters getCounters() throws JMSException {
    return new ConsumerCounters(Counters.read(handle, null));
  }

  /** Receives a message if there is one, asking the broker when none has been prefetched. */
  @Override
  public FerryMessage receiveNoWait() throws JMSException {
    return await(Native.RECEIVE_UNTIL_EMPTY, Long.MAX_VALUE);
  }

  /** Waits as {@link #receive(long)} for the first message, and takes up to {@code max} in all. */
  public List<FerryMessage> receiveBatch(int max, long timeout) throws JMSException {
    if (max < 1) {
      throw Failures.invalid("a batch needs room for at least one message");
    }
    List<FerryMessage> batch = new ArrayList<>();
    var since = Tracing.receiveStart();
    FerryMessage next = awaitUntraced(0, limitOf(timeout));
    try {
      while (next != null) {
        batch.add(next);
        next = batch.size() < max ? poll(0) : null;
      }
    } catch (JMSException forTheNextCall) {
      // These messages have been delivered, and must reach the caller.
    }
    Tracing.received(handle, since, batch);
    return batch;
  }

  /**
   * Gives null if the time runs out, the broker has nothing, or the consumer is closed meanwhile.
   */
  BaseMessage await(int flags, long timeout) throws JMSException {
    return Tracing.received(handle, Tracing.receiveStart(), awaitUntraced(flags, timeout));
  }

  private BaseMessage awaitUntraced(int flags, long timeout) throws JMSException {
    handle.check();
    long key = MessageData.newKey();
    try {
      long start = timeout == Long.MAX_VALUE ? 0 : System.nanoTime();
      long left = timeout;
      while (true) {
        byte[] parcel = Native.receive(handle.value, flags, Math.min(left, Handle.SLICE), key);
        if (parcel != null) {
          return open(key, parcel);
        } else if (Thread.interrupted()) {
          throw Failures.interrupted("no message was received");
        } else if (timeout != Long.MAX_VALUE) {
          left = timeout - TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - start);
          if (left <= 0) {
            return null;
          }
        }
      }
    } catch (JMSException failure) {
      if (Failures.isDisposed(failure)) {
        return null;
      }
      throw failure;
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** A prefetched message, or null. */
  BaseMessage poll(int flags) throws JMSException {
    long key = MessageData.newKey();
    return open(key, Native.receive(handle.value, flags, 0, key));
  }

  private BaseMessage open(long key, byte[] parcel) {
    if (parcel == null || parcel.length == 0) {
      return null;
    }
    MessageData data = MessageData.unpack(key, parcel);
    BaseMessage message = Messages.received(data, session.connection.allowedClasses);
    message.delivery = new Delivery(session, handle, data);
    return message;
  }

  @Override
  public synchronized MessageListener getMessageListener() throws JMSException {
    handle.check();
    return listening == null ? null : listening.listener;
  }

  @Override
  public void setMessageListener(MessageListener listener) throws JMSException {
    setMessageListener(listener, 1);
  }

  /**
   * Sets a listener that handles up to {@code concurrency} messages at once, each acknowledged when
   * its own call returns. Above 1, the order is not kept, and the session must be neither
   * transacted nor client-acknowledge.
   */
  public synchronized void setMessageListener(MessageListener listener, int concurrency)
      throws JMSException {
    handle.check();
    if (concurrency < 1) {
      throw Failures.invalid("the concurrency must be at least 1, not " + concurrency);
    } else if (concurrency > 1 && session.settlesTogether()) {
      throw Failures.illegal(
          "a transacted or client-acknowledge session settles its messages together, so its"
              + " listeners must run one at a time");
    }
    endListening();
    if (listener != null) {
      listening = new Listening(this, listener, concurrency);
      listening.start();
    }
  }

  synchronized void endListening() {
    if (listening != null) {
      listening.end();
      listening = null;
    }
  }

  synchronized void enterListener() {
    inListener.add(Thread.currentThread());
    FerrySession.LISTENING_IN.set(session);
  }

  void leaveListener() {
    FerrySession.LISTENING_IN.remove();
    boolean closesNow;
    synchronized (this) {
      inListener.remove(Thread.currentThread());
      notifyAll();
      closesNow = closesAfterListener && inListener.isEmpty();
    }
    if (closesNow) {
      try {
        close();
      } catch (JMSException failure) {
        session.connection.report(failure);
      }
    }
  }

  /** Waits until no call of the listener is running. */
  synchronized void awaitListener() throws JMSException {
    try {
      while (!inListener.isEmpty()) {
        wait();
      }
    } catch (InterruptedException interrupt) {
      throw Failures.interrupted("a message listener is still running");
    }
  }

  @Override
  public void close() throws JMSException {
    synchronized (this) {
      endListening();
      // A listener may close its own consumer, and its message must still be acknowledged.
      if (inListener.contains(Thread.currentThread())) {
        closesAfterListener = true;
        handle.markClosed();
        return;
      }
    }
    try {
      awaitListener();
    } finally {
      session.forget(this);
      handle.close();
    }
  }
}
