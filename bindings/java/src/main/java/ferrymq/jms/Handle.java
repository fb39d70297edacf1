package ferrymq.jms;

import jakarta.jms.JMSException;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;

/** An object of the core. It keeps its parent alive, and is disposed when it is collected. */
final class Handle {
  /** A call that waits up to some milliseconds, and can be repeated if it returns false. */
  interface Wait {
    boolean attempt(long timeout) throws JMSException;
  }

  /** A call that starts to open an object with these options. */
  interface Opener {
    long open(long options) throws JMSException;
  }

  /** Native code cannot see an interrupt, so it is given this many milliseconds at a time. */
  static final long SLICE = 50;

  private static final Cleaner CLEANER = Cleaner.create(Events.daemons("ferrymq-cleaner"));

  /** For rare work that may block for long. */
  static final ExecutorService SPARE_THREADS =
      new ThreadPoolExecutor(
          0,
          Integer.MAX_VALUE,
          5,
          TimeUnit.SECONDS,
          new SynchronousQueue<>(),
          Events.daemons("ferrymq-spare"));

  final long value;
  private final String what;
  private final Handle parent;
  private final Cleaner.Cleanable release;
  private volatile boolean isClosed;

  Handle(String what, Handle parent, long value) {
    this.what = what;
    this.parent = parent;
    this.value = value;
    release =
        CLEANER.register(
            this,
            () -> {
              Native.disposeLater(value);
              OpenClients.remove(value);
            });
  }

  /** Makes an object with these options. */
  static Handle create(String what, Handle parent, Map<String, ?> options, Opener opener)
      throws JMSException {
    if (parent != null) {
      parent.check();
    }
    Handle settings = new Handle("options", null, Native.createOptions());
    try {
      for (Map.Entry<String, ?> option : options.entrySet()) {
        Native.setOption(
            settings.value, Utf8.of(option.getKey()), Utf8.of(textOf(option.getValue())));
      }
      return new Handle(what, parent, opener.open(settings.value));
    } finally {
      settings.abandon();
    }
  }

  /** Opens an object and waits for the broker's answer. */
  static Handle open(String what, Handle parent, Map<String, ?> options, Opener opener)
      throws JMSException {
    Handle opened = create(what, parent, options, opener);
    try {
      opened.await(timeout -> Native.awaitAnswer(opened.value, timeout), "nothing was opened");
    } catch (JMSException failure) {
      opened.abandon();
      throw failure;
    }
    return opened;
  }

  static String textOf(Object option) {
    return option instanceof Duration duration
        ? FieldValues.millis(duration) + "ms"
        : option.toString();
  }

  boolean isClosed() {
    return isClosed || (parent != null && parent.isClosed());
  }

  /** The value, unless this or a parent is closed. */
  long check() throws JMSException {
    if (isClosed()) {
      throw Failures.closed(what);
    }
    return value;
  }

  /** Repeats a call until it succeeds, fails, or the thread is interrupted. */
  void await(Wait wait, String consequenceOfInterrupt) throws JMSException {
    try {
      while (!wait.attempt(SLICE)) {
        if (Thread.interrupted()) {
          throw Failures.interrupted(consequenceOfInterrupt);
        }
      }
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Refuses further use, ahead of {@link #close}. */
  void markClosed() {
    isClosed = true;
  }

  /** Disposes it without waiting. */
  void abandon() {
    isClosed = true;
    release.clean();
  }

  /** Flushes and disposes it, on another thread so that an interrupt can end the wait. */
  void close() throws JMSException {
    isClosed = true;
    CountDownLatch done = new CountDownLatch(1);
    AtomicReference<JMSException> failure = new AtomicReference<>();
    SPARE_THREADS.execute(
        () -> {
          try {
            Native.close(value);
          } catch (JMSException cause) {
            failure.set(cause);
          } finally {
            release.clean();
            done.countDown();
          }
        });
    await(
        timeout -> Events.awaitKeepingInterrupt(done, timeout), "the " + what + " goes on closing");
    if (failure.get() != null) {
      throw failure.get();
    }
  }
}
