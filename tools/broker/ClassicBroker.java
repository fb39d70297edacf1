import java.io.File;
import java.util.List;
import org.apache.activemq.broker.BrokerPlugin;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.TransportConnector;
import org.apache.activemq.security.AuthenticationUser;
import org.apache.activemq.security.SimpleAuthenticationPlugin;

/** ActiveMQ Classic as the tests use it. */
public final class ClassicBroker {
  private ClassicBroker() {}

  /** Serves AMQP on a free loopback port, with the scheduler on and nothing on disk. */
  public static void main(String[] args) throws Exception {
    SimpleAuthenticationPlugin logins =
        new SimpleAuthenticationPlugin(
            List.of(new AuthenticationUser("ferry", "ferry-secret", "users")));
    logins.setAnonymousAccessAllowed(true);

    BrokerService broker = new BrokerService();
    broker.setDataDirectoryFile(new File("data"));
    broker.setPersistent(false);
    broker.setUseJmx(false);
    broker.setSchedulerSupport(true);
    broker.setPlugins(new BrokerPlugin[] {logins});
    TransportConnector connector = broker.addConnector("amqp://127.0.0.1:0");
    broker.start();
    System.out.println("listening on amqp://127.0.0.1:" + connector.getConnectUri().getPort());
    broker.waitUntilStopped();
  }
}
