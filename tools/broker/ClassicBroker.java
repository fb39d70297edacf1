import java.io.File;
import java.util.List;
import org.apache.activemq.broker.BrokerPlugin;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.TransportConnector;
import org.apache.activemq.broker.region.policy.PolicyEntry;
import org.apache.activemq.broker.region.policy.PolicyMap;
import org.apache.activemq.broker.region.policy.SharedDeadLetterStrategy;
import org.apache.activemq.command.ActiveMQQueue;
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
    broker.setDestinationPolicy(policies());
    broker.setPlugins(new BrokerPlugin[] {logins});
    TransportConnector connector = broker.addConnector("amqp://127.0.0.1:0");
    broker.start();
    System.out.println("listening on amqp://127.0.0.1:" + connector.getConnectUri().getPort());
    broker.waitUntilStopped();
  }

  /** Priorities on, and dead letters in the queue DLQ, as on the other brokers. */
  private static PolicyMap policies() {
    SharedDeadLetterStrategy deadLetters = new SharedDeadLetterStrategy();
    deadLetters.setDeadLetterQueue(new ActiveMQQueue("DLQ"));
    PolicyEntry policy = new PolicyEntry();
    policy.setPrioritizedMessages(true);
    policy.setDeadLetterStrategy(deadLetters);
    PolicyMap policies = new PolicyMap();
    policies.setDefaultEntry(policy);
    return policies;
  }
}
