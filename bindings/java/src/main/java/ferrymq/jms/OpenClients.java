package ferrymq.jms;

import jakarta.jms.JMSException;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** The clients that are open, which are flushed and closed when the JVM exits. */
final class OpenClients {
  private static final boolean CLOSE_AT_EXIT =
      !"false".equals(System.getProperty("ferrymq.closeAtExit"));

  /** Numbers and not handles, so that a forgotten connection can be collected. */
  private static final Set<Long> CLIENTS = ConcurrentHashMap.newKeySet();

  /** Registered only while there are clients, as it keeps this class's loader alive. */
  private static Thread hook;

  private OpenClients() {}

  static boolean isEmpty() {
    return CLIENTS.isEmpty();
  }

  static void add(long client) throws JMSException {
    CLIENTS.add(client);
    updateHook();
    Events.start();
    Logs.start();
  }

  static void remove(long handle) {
    if (CLIENTS.remove(handle)) {
      updateHook();
    }
  }

  private static synchronized void updateHook() {
    try {
      if (hook == null && CLOSE_AT_EXIT && !isEmpty()) {
        hook = new Thread(OpenClients::closeAll, "ferrymq-exit");
        Runtime.getRuntime().addShutdownHook(hook);
      } else if (hook != null && isEmpty()) {
        Runtime.getRuntime().removeShutdownHook(hook);
        hook = null;
      }
    } catch (java.lang.IllegalStateException exiting) {
      // The JVM is exiting, and its hooks are fixed.
    }
  }

  private static void closeAll() {
    for (long client : CLIENTS) {
      try {
        Native.close(client);
      } catch (JMSException failure) {
        // The logging system has its own hook, and may have shut down.
        System.err.println("ferrymq: closing at exit: " + failure.getMessage());
      }
    }
  }
}
