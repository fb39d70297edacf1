package ferrymq.jms;

import jakarta.jms.JMSException;
import java.lang.System.Logger.Level;
import java.util.List;

/**
 * Passes the core's records to the {@link System.Logger}, in order. They have a queue and a thread
 * of their own, so that a logger that blocks holds up no delivery.
 */
final class Logs {
  /** In the order of the core's numbers, from 1. */
  private static final List<Level> LEVELS =
      List.of(Level.ERROR, Level.WARNING, Level.INFO, Level.DEBUG, Level.TRACE);

  /** How soon the core follows a change of the logger's level. */
  private static final long LEVEL_CHECK_MILLIS = 1000;

  private static long queue;
  private static boolean isRunning;

  private Logs() {}

  /** Starts the thread, which ends once no client is open and no record is left. */
  static void start() throws JMSException {
    int level = level();
    synchronized (Logs.class) {
      if (queue == 0) {
        queue = Native.createQueue();
      }
      Native.forwardLogs(queue, level);
      if (!isRunning) {
        long records = queue;
        Events.daemons("ferrymq-log").newThread(() -> Failures.run(() -> pump(records))).start();
        isRunning = true;
      }
    }
  }

  private static int level() {
    return (int) LEVELS.stream().takeWhile(Failures.LOG::isLoggable).count();
  }

  private static synchronized boolean shouldEnd() {
    isRunning = !OpenClients.isEmpty();
    return !isRunning;
  }

  private static void pump(long records) throws JMSException {
    while (true) {
      Unpacker notices = new Unpacker(Native.takeNotices(records, LEVEL_CHECK_MILLIS), 0);
      if (!notices.hasMore() && shouldEnd()) {
        return;
      }
      while (notices.hasMore()) {
        notices.getLong();
        log(LEVELS.get(notices.getByte() - 1), notices.text());
      }
      Native.forwardLogs(records, level());
    }
  }

  private static void log(Level level, String text) {
    try {
      Failures.LOG.log(level, text);
    } catch (RuntimeException failure) {
      // There is nowhere to report it, and the next record may fare better.
    }
  }
}
