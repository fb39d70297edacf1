import jakarta.jms.ConnectionFactory;
import java.net.URI;
import java.nio.file.Path;

/** A JMS provider, found by name so that only the one in use has to be on the class path. */
record Provider(ConnectionFactory factory, AutoCloseable broker) {
  static Provider named(String name, String url, int window) throws Exception {
    return switch (name) {
      case "ferrymq" -> new Provider(factory("ferrymq.jms.FerryConnectionFactory", url), () -> {});
      case "qpid-jms" -> qpid(url, window);
      case "artemis-in-vm" -> artemisInVm(url);
      default -> throw new IllegalArgumentException("unknown provider " + name);
    };
  }

  private static Provider qpid(String url, int window) throws Exception {
    // Conservative futures do not spin, which costs the least CPU.
    String tuned =
        url
            + "?jms.validatePropertyNames=false&provider.futureType=conservative"
            + "&jms.prefetchPolicy.all="
            + window;
    return new Provider(factory("org.apache.qpid.jms.JmsConnectionFactory", tuned), () -> {});
  }

  private static Provider artemisInVm(String url) throws Exception {
    boolean persistent = url.startsWith("file:");
    Object broker =
        Class.forName("ArtemisBroker")
            .getMethod("startInVm", Path.class, boolean.class)
            .invoke(null, persistent ? Path.of(URI.create(url)) : Path.of("."), persistent);
    // Without a confirmation window, Artemis makes each send with a CompletionListener wait.
    return new Provider(
        factory(
            "org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory",
            "vm://0?confirmationWindowSize=1048576&cacheDestinations=true"),
        (AutoCloseable) broker);
  }

  private static ConnectionFactory factory(String className, String url) throws Exception {
    return Class.forName(className)
        .asSubclass(ConnectionFactory.class)
        .getConstructor(String.class)
        .newInstance(url);
  }
}
