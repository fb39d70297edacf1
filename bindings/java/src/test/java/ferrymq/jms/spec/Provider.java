package ferrymq.jms.spec;

import ferrymq.jms.Served;
import jakarta.jms.ConnectionFactory;
import java.io.IOException;

/**
 * Who is tested: Qpid JMS on Artemis, and otherwise ferrymq, unless the system property {@code
 * provider} says {@code qpid} or {@code ferrymq}. Without FERRYMQ_TEST_URL it starts a server.
 */
final class Provider {
  static final boolean IS_QPID =
      System.getProperty(
              "provider", "artemis".equals(System.getenv("FERRYMQ_TEST_BROKER")) ? "qpid" : "")
          .equals("qpid");

  static String broker = System.getenv("FERRYMQ_TEST_URL");
  private static Served server;

  private Provider() {}

  static void start() throws IOException {
    if (broker == null) {
      server = new Served("--memory");
      broker = server.url;
    }
  }

  static void stop() {
    if (server != null) {
      server.close();
    }
  }

  /** Its connections do not reconnect. Both providers read {@code jms.clientID} in the query. */
  static <T extends ConnectionFactory> T factory(Class<T> type, String url, String query) {
    String name =
        IS_QPID ? "org.apache.qpid.jms.JmsConnectionFactory" : "ferrymq.jms.FerryConnectionFactory";
    String own = IS_QPID ? "amqp.idleTimeout=60000" : "reconnect=false";
    try {
      return Recorder.record(
          type,
          Class.forName(name).getConstructor(String.class).newInstance(url + "?" + own + query));
    } catch (ReflectiveOperationException failure) {
      throw new LinkageError(name, failure);
    }
  }
}
