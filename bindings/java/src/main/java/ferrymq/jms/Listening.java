package ferrymq.jms;

import jakarta.jms.JMSException;
import jakarta.jms.MessageListener;

/** The delivery of one consumer's messages to one listener. It has a thread only while it works. */
final class Listening {
  /** How many messages are handled before other listeners get their turn. */
  private static final int BATCH = 64;

  final MessageListener listener;
  private final FerryConsumer consumer;
  private final FerrySession session;
  private final ClassLoader loader = Thread.currentThread().getContextClassLoader();

  /** The latest watch of each lane. A lane handles one message at a time. */
  private final long[] tokens;

  private volatile boolean hasEnded;

  Listening(FerryConsumer consumer, MessageListener listener, int lanes) {
    this.consumer = consumer;
    this.listener = listener;
    session = consumer.session;
    tokens = new long[lanes];
  }

  void start() {
    for (int lane = 0; lane < tokens.length; lane++) {
      watch(lane);
    }
  }

  private synchronized void watch(int lane) {
    if (!hasEnded) {
      Runnable task = () -> deliver(lane);
      tokens[lane] =
          Events.watch(
              consumer.handle,
              Native.EVENT_MESSAGE,
              tokens.length == 1 ? () -> session.listenerTurns.run(task) : task);
    }
  }

  /** No further message is taken. */
  synchronized void end() {
    hasEnded = true;
    for (long token : tokens) {
      Events.unwatch(consumer.handle, token);
    }
  }

  private void deliver(int lane) {
    Thread thread = Thread.currentThread();
    ClassLoader previous = thread.getContextClassLoader();
    thread.setContextClassLoader(loader);
    consumer.enterListener();
    try {
      int left = BATCH;
      while (left > 0 && !hasEnded && handleNext()) {
        left--;
      }
    } catch (JMSException failure) {
      end();
      session.connection.report(failure);
    } finally {
      consumer.leaveListener();
      thread.setContextClassLoader(previous);
      watch(lane);
    }
  }

  private boolean handleNext() throws JMSException {
    BaseMessage message = consumer.poll(Native.RECEIVE_FOR_HANDLER);
    if (message == null) {
      return false;
    }
    Delivery delivery = message.delivery;
    int verdict = Native.HANDLER_SUCCEEDED;
    try {
      Tracing.deliver(consumer.handle, message, listener);
    } catch (RuntimeException | Error failure) {
      verdict = Native.HANDLER_FAILED;
      Failures.LOG.log(System.Logger.Level.WARNING, "a message listener failed", failure);
    }
    try {
      delivery.settle(verdict, null);
    } catch (JMSException failure) {
      // As after a reconnection. If the consumer is gone too, the next receive says so.
      if (!Failures.isDisposed(failure)) {
        Failures.LOG.log(System.Logger.Level.WARNING, failure.getMessage());
      }
    }
    return true;
  }
}
