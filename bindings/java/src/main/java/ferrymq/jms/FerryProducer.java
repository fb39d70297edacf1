package ferrymq.jms;

import jakarta.jms.BytesMessage;
import jakarta.jms.CompletionListener;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.QueueSender;
import jakarta.jms.Topic;
import jakarta.jms.TopicPublisher;
import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;

/**
 * A JMS producer that can also send a message as it is.
 *
 * <p>JMS's {@code send} gives the message a new id and timestamp, and the producer's delivery mode,
 * priority, time to live and delay. The {@code AsIs} and {@code NoWait} methods keep the message's
 * own fields, such as its reliability, and do not change the message. In a producer that has no
 * destination, they send each message to its own.
 */
public final class FerryProducer implements QueueSender, TopicPublisher {
  /** How many destinations a producer that has none of its own keeps open. */
  private static final int MOST_LINKS = 64;

  /** The key of the link that takes each message to its own destination. */
  private static final String ANYWHERE = "";

  final Completions completions;
  private final FerrySession session;
  private final Destination destination;
  private final Map<String, ?> options;

  /** Null in a producer that has no destination. */
  private final Completions.Link ownLink;

  /** By destination, the least recently used first. */
  private final Map<String, Completions.Link> links = new LinkedHashMap<>(16, 0.75f, true);

  private long[] countedOnClosedLinks = new long[ClientCounters.COUNT];
  private SendSettings settings = SendSettings.DEFAULT;
  private boolean disablesId;
  private boolean disablesTimestamp;
  private volatile boolean isClosed;

  FerryProducer(FerrySession session, Destination destination, Map<String, ?> options)
      throws JMSException {
    this.session = session;
    this.destination = destination;
    this.options = Map.copyOf(options);
    completions = new Completions(session);
    ownLink = destination == null ? null : linkTo(destination);
  }

  private void checkOpen() throws JMSException {
    if (isClosed || session.handle.isClosed()) {
      throw Failures.closed("producer");
    }
  }

  private SendSettings settings() throws JMSException {
    checkOpen();
    return settings;
  }

  private SendSettings settings(int mode, int priority, long timeToLive) throws JMSException {
    return settings().withMode(mode).withPriority(priority).withTimeToLive(timeToLive);
  }

  private Completions.Link linkTo(Destination target) throws JMSException {
    FerryDestination.checkNotDeleted(target);
    return link(FerryDestination.textOf(target), () -> session.openLink(true, target, options));
  }

  private Completions.Link link(String text, Failures.Call<Handle> open) throws JMSException {
    synchronized (links) {
      checkOpen();
      Completions.Link link = links.get(text);
      if (link != null && hasFailed(link.handle) && completions.isIdle(link)) {
        retire(link);
        link = null;
      }
      if (link == null) {
        if (links.size() >= MOST_LINKS) {
          closeIdleLink();
        }
        link = new Completions.Link(open.call());
        links.put(text, link);
      }
      return link;
    }
  }

  private void closeIdleLink() throws JMSException {
    Optional<Completions.Link> idle =
        links.values().stream().filter(completions::isIdle).findFirst();
    if (idle.isPresent()) {
      Failures.runAll(List.of(() -> flush(idle.get().handle), () -> retire(idle.get())));
    }
  }

  /** Whether the broker has ended it for good. */
  private static boolean hasFailed(Handle producer) {
    try {
      Native.awaitAnswer(producer.value, 0);
      return false;
    } catch (JMSException failure) {
      return true;
    }
  }

  /** Closes a link, which reports any of its pipelined sends that failed. */
  private void retire(Completions.Link link) throws JMSException {
    links.values().remove(link);
    Failures.runAll(
        List.of(
            () -> countedOnClosedLinks = Counters.read(link.handle, countedOnClosedLinks),
            link.handle::close));
  }

  /** Returns its counters, over every destination that it has sent to. */
  public ProducerCounters getCounters() throws JMSException {
    synchronized (links) {
      checkOpen();
      long[] sums = countedOnClosedLinks;
      for (Completions.Link link : links.values()) {
        sums = Counters.read(link.handle, sums);
      }
      return new ProducerCounters(sums);
    }
  }

  private void sendToOwn(Message message, SendSettings how, int report, CompletionListener listener)
      throws JMSException {
    Completions.Link link = ownLink == null && how.isAsIs() ? linkFor(message) : checkedOwnLink();
    transmit(link, destination, message, how, report, listener);
  }

  private Completions.Link checkedOwnLink() throws JMSException {
    checkOpen();
    if (ownLink == null) {
      throw new UnsupportedOperationException(
          "the producer has no destination; name one in each send");
    }
    return ownLink;
  }

  /** The link to a message's own destination. The core knows nothing of one that JMS has set. */
  private Completions.Link linkFor(Message message) throws JMSException {
    Destination setByJms =
        message instanceof BaseMessage own
            ? own.sentTo
            : message == null ? null : message.getJMSDestination();
    return setByJms != null
        ? linkTo(setByJms)
        : link(ANYWHERE, () -> session.openAnonymousLink(options));
  }

  /** The send of a producer that has no destination. Without a listener it waits. */
  void sendTo(Destination target, Message message, SendSettings how, CompletionListener listener)
      throws JMSException {
    checkOpen();
    if (ownLink != null) {
      throw new UnsupportedOperationException("the producer has a destination of its own");
    }
    int report = listener == null ? Native.REPORT_TO_CALLER : Native.REPORT_AS_OUTCOME;
    transmit(linkTo(target), target, message, how, report, listener);
  }

  private void transmit(
      Completions.Link link,
      Destination target,
      Message message,
      SendSettings how,
      int report,
      CompletionListener listener)
      throws JMSException {
    BaseMessage own = Messages.own(message);
    if (Tracing.active == null) {
      transmit(link, target, message, own, own.whole(), how, report, listener);
    } else {
      Tracing.send(
          link.handle,
          own,
          data -> {
            transmit(link, target, message, own, data, how, report, listener);
            return null;
          });
    }
  }

  private void transmit(
      Completions.Link link,
      Destination target,
      Message message,
      BaseMessage own,
      MessageData data,
      SendSettings how,
      int report,
      CompletionListener listener)
      throws JMSException {
    Handle producer = link.handle;
    long sequence;
    boolean isInTransaction;
    while (true) {
      synchronized (completions) {
        byte[] receipt = data.post(producer.value, report, how);
        if (receipt != null) {
          Unpacker in = new Unpacker(receipt, 0);
          sequence = in.getLong();
          long deliveryTime = in.getLong();
          isInTransaction = in.getByte() != 0;
          if (listener != null) {
            completions.add(link, sequence, message, listener);
          }
          if (!how.isAsIs()) {
            own.stamp(target, how, deliveryTime, receipt, in.position);
            if (!(message instanceof BaseMessage)) {
              Messages.copyStamps(own, message);
            }
            if (listener != null && message instanceof BytesMessage bytes) {
              // JMS lets the listener read it.
              bytes.reset();
            }
          }
          break;
        }
      }
      producer.await(
          timeout -> Native.awaitRoom(producer.value, timeout), "the message was not sent");
    }
    try {
      if (report == Native.REPORT_TO_CALLER && !isInTransaction) {
        confirm(producer, sequence);
      }
    } finally {
      Reference.reachabilityFence(producer);
    }
  }

  private static void confirm(Handle producer, long sequence) throws JMSException {
    while (!Native.confirm(producer.value, sequence, Handle.SLICE)) {
      if (Thread.interrupted()) {
        throw Failures.interrupted(
            Native.abandon(producer.value, sequence)
                ? "the message was not sent"
                : "the message may or may not be stored");
      }
    }
  }

  static CompletionListener required(CompletionListener listener) {
    if (listener == null) {
      throw new IllegalArgumentException("the completion listener is null");
    }
    return listener;
  }

  /** Sends a message with its own fields, and waits until the broker has accepted it. */
  public void sendAsIs(Message message) throws JMSException {
    sendToOwn(message, SendSettings.AS_IS, Native.REPORT_TO_CALLER, null);
  }

  /** Sends a message with its own fields. The listener gets it back, correlation key and all. */
  public void sendAsIs(Message message, CompletionListener listener) throws JMSException {
    sendToOwn(message, SendSettings.AS_IS, Native.REPORT_AS_OUTCOME, required(listener));
  }

  /** Sends a message with its own fields, and leaves a failure to the next flush or close. */
  public void sendNoWait(Message message) throws JMSException {
    sendToOwn(message, SendSettings.AS_IS, Native.REPORT_TO_FLUSH, null);
  }

  /**
   * Sends a message with its own fields, and waits for the reply, which needs no acknowledging.
   * Several threads may do so at once.
   *
   * @param timeout in milliseconds; 0 is for ever
   * @return null if the time runs out, after which a reply is discarded
   */
  public FerryMessage request(Message message, long timeout) throws JMSException {
    Handle producer = checkedOwnLink().handle;
    return Tracing.send(producer, Messages.own(message), data -> request(producer, data, timeout));
  }

  private FerryMessage request(Handle producer, MessageData data, long timeout)
      throws JMSException {
    Handle request = new Handle("request", producer, data.startRequest(producer.value));
    try {
      long start = System.nanoTime();
      long limit = timeout == 0 ? Long.MAX_VALUE : Math.max(timeout, 0);
      for (long left = limit;
          left > 0;
          left = limit - TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - start)) {
        byte[] parcel = Native.awaitReply(request.value, Math.min(left, Handle.SLICE));
        if (parcel != null) {
          return Messages.received(
              MessageData.unpack(MessageData.newKey(), parcel), session.connection.allowedClasses);
        } else if (Thread.interrupted()) {
          throw Failures.interrupted("the request may have been sent, and its reply is discarded");
        }
      }
      return null;
    } finally {
      request.abandon();
    }
  }

  /** Waits until every earlier send has ended, and fails if one of {@link #sendNoWait} did. */
  public void flush() throws JMSException {
    checkOpen();
    session.checkNotCompleting("flush its session's producers");
    for (Handle producer : handles()) {
      flush(producer);
    }
    completions.await();
  }

  private static void flush(Handle producer) throws JMSException {
    long last = Native.lastSequence(producer.value);
    producer.await(
        timeout -> Native.flushThrough(producer.value, last, timeout), "the sends go on");
  }

  private List<Handle> handles() {
    synchronized (links) {
      return links.values().stream().map(link -> link.handle).toList();
    }
  }

  @Override
  public void close() throws JMSException {
    session.checkNotCompleting("close its session's producers");
    isClosed = true;
    List<Failures.Action> steps = new ArrayList<>();
    steps.add(completions::await);
    handles().forEach(producer -> steps.add(producer::close));
    Failures.runAll(steps);
  }

  @Override
  public void send(Message message) throws JMSException {
    sendToOwn(message, settings, Native.REPORT_TO_CALLER, null);
  }

  @Override
  public void send(Message message, int mode, int priority, long timeToLive) throws JMSException {
    sendToOwn(message, settings(mode, priority, timeToLive), Native.REPORT_TO_CALLER, null);
  }

  @Override
  public void send(Message message, CompletionListener listener) throws JMSException {
    sendToOwn(message, settings, Native.REPORT_AS_OUTCOME, required(listener));
  }

  @Override
  public void send(
      Message message, int mode, int priority, long timeToLive, CompletionListener listener)
      throws JMSException {
    sendToOwn(
        message,
        settings(mode, priority, timeToLive),
        Native.REPORT_AS_OUTCOME,
        required(listener));
  }

  @Override
  public void send(Destination target, Message message) throws JMSException {
    sendTo(target, message, settings, null);
  }

  @Override
  public void send(Destination target, Message message, int mode, int priority, long timeToLive)
      throws JMSException {
    sendTo(target, message, settings(mode, priority, timeToLive), null);
  }

  @Override
  public void send(Destination target, Message message, CompletionListener listener)
      throws JMSException {
    sendTo(target, message, settings, required(listener));
  }

  @Override
  public void send(
      Destination target,
      Message message,
      int mode,
      int priority,
      long timeToLive,
      CompletionListener listener)
      throws JMSException {
    sendTo(target, message, settings(mode, priority, timeToLive), required(listener));
  }

  @Override
  public void send(Queue target, Message message) throws JMSException {
    send((Destination) target, message);
  }

  @Override
  public void send(Queue target, Message message, int mode, int priority, long timeToLive)
      throws JMSException {
    send((Destination) target, message, mode, priority, timeToLive);
  }

  @Override
  public void publish(Message message) throws JMSException {
    send(message);
  }

  @Override
  public void publish(Message message, int mode, int priority, long timeToLive)
      throws JMSException {
    send(message, mode, priority, timeToLive);
  }

  @Override
  public void publish(Topic target, Message message) throws JMSException {
    send(target, message);
  }

  @Override
  public void publish(Topic target, Message message, int mode, int priority, long timeToLive)
      throws JMSException {
    send(target, message, mode, priority, timeToLive);
  }

  @Override
  public Queue getQueue() throws JMSException {
    return FerryDestination.as(Queue.class, getDestination());
  }

  @Override
  public Topic getTopic() throws JMSException {
    return FerryDestination.as(Topic.class, getDestination());
  }

  @Override
  public Destination getDestination() throws JMSException {
    checkOpen();
    return destination;
  }

  @Override
  public void setDisableMessageID(boolean hint) throws JMSException {
    checkOpen();
    disablesId = hint;
  }

  @Override
  public boolean getDisableMessageID() throws JMSException {
    checkOpen();
    return disablesId;
  }

  @Override
  public void setDisableMessageTimestamp(boolean hint) throws JMSException {
    checkOpen();
    disablesTimestamp = hint;
  }

  @Override
  public boolean getDisableMessageTimestamp() throws JMSException {
    checkOpen();
    return disablesTimestamp;
  }

  @Override
  public void setDeliveryMode(int mode) throws JMSException {
    settings = settings().withMode(mode);
  }

  @Override
  public int getDeliveryMode() throws JMSException {
    return settings().mode();
  }

  @Override
  public void setPriority(int priority) throws JMSException {
    settings = settings().withPriority(priority);
  }

  @Override
  public int getPriority() throws JMSException {
    return settings().priority();
  }

  @Override
  public void setTimeToLive(long timeToLive) throws JMSException {
    settings = settings().withTimeToLive(timeToLive);
  }

  @Override
  public long getTimeToLive() throws JMSException {
    return settings().timeToLive();
  }

  @Override
  public void setDeliveryDelay(long delay) throws JMSException {
    settings = settings().withDeliveryDelay(delay);
  }

  @Override
  public long getDeliveryDelay() throws JMSException {
    return settings().deliveryDelay();
  }
}
