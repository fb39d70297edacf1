package ferrymq.jms;

import jakarta.jms.JMSException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/**
 * One thread waits on the core's completion queue, and hands what is ready to a pool. The pool is
 * small, and grows while tasks wait because listeners block.
 */
final class Events {
  private static final int FEWEST_THREADS = Math.max(2, Runtime.getRuntime().availableProcessors());
  private static final long IDLE_MILLIS = 1000;
  private static final long PATIENCE_MILLIS = 10;

  private static final AtomicLong LAST_TOKEN = new AtomicLong();
  private static final Map<Long, Runnable> WATCHES = new ConcurrentHashMap<>();
  private static final ThreadPoolExecutor POOL =
      new ThreadPoolExecutor(
          FEWEST_THREADS,
          Integer.MAX_VALUE,
          5,
          TimeUnit.SECONDS,
          new LinkedBlockingQueue<>(),
          daemons("ferrymq-listener"));

  private static volatile long queue;
  private static boolean isRunning;

  static {
    POOL.allowCoreThreadTimeOut(true);
  }

  private Events() {}

  static ThreadFactory daemons(String name) {
    return task -> {
      Thread thread = new Thread(null, task, name, 0, false);
      thread.setDaemon(true);
      thread.setContextClassLoader(Events.class.getClassLoader());
      return thread;
    };
  }

  /** Waits even if the thread is interrupted, so that quick work is not given up for that. */
  static boolean awaitKeepingInterrupt(CountDownLatch latch, long timeout) {
    boolean isInterrupted = Thread.interrupted();
    try {
      return latch.await(timeout, TimeUnit.MILLISECONDS);
    } catch (InterruptedException interrupt) {
      isInterrupted = true;
      return false;
    } finally {
      if (isInterrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  /** Starts the thread, which ends once no client is open. */
  static synchronized void start() throws JMSException {
    if (queue == 0) {
      queue = Native.createQueue();
    }
    if (!isRunning) {
      daemons("ferrymq-events").newThread(() -> Failures.run(Events::pump)).start();
      isRunning = true;
    }
  }

  private static synchronized boolean shouldEnd() {
    isRunning = !OpenClients.isEmpty() || !POOL.getQueue().isEmpty();
    return !isRunning;
  }

  /** Runs a task once, when the event has happened or the handle has failed. Gives its token. */
  static long watch(Handle handle, int event, Runnable task) {
    return watch(handle.value, event, task);
  }

  static long watch(long handle, int event, Runnable task) {
    long token = LAST_TOKEN.incrementAndGet();
    WATCHES.put(token, task);
    try {
      Native.watch(handle, event, queue, token);
    } catch (JMSException failure) {
      // The task finds the same failure for itself.
      dispatch(token);
    }
    return token;
  }

  static void unwatch(Handle handle, long token) {
    if (WATCHES.remove(token) != null) {
      Native.unwatch(handle.value, queue, token);
    }
  }

  private static void dispatch(long token) {
    Runnable task = WATCHES.remove(token);
    if (task != null) {
      POOL.execute(task);
    }
  }

  private static void pump() throws JMSException {
    Runnable oldest = null;
    long since = 0;
    while (true) {
      Unpacker notices =
          new Unpacker(
              Native.takeNotices(queue, oldest == null ? IDLE_MILLIS : PATIENCE_MILLIS), 0);
      if (!notices.hasMore() && oldest == null) {
        POOL.setCorePoolSize(Math.max(FEWEST_THREADS, POOL.getActiveCount()));
        if (shouldEnd()) {
          return;
        }
      }
      while (notices.hasMore()) {
        dispatch(notices.getLong());
        // A level and text, which only log records use.
        notices.getByte();
        notices.skipRun();
      }
      Runnable first = POOL.getQueue().peek();
      if (first == null || first != oldest) {
        oldest = first;
        since = System.nanoTime();
      } else if (System.nanoTime() - since >= TimeUnit.MILLISECONDS.toNanos(PATIENCE_MILLIS)
          && POOL.getActiveCount() >= POOL.getCorePoolSize()) {
        POOL.setCorePoolSize(POOL.getCorePoolSize() + 1);
        since = System.nanoTime();
      }
    }
  }
}
