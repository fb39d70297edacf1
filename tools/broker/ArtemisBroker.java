import java.nio.file.Path;
import java.util.Set;
import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.security.CheckType;
import org.apache.activemq.artemis.core.security.Role;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import org.apache.activemq.artemis.spi.core.security.ActiveMQSecurityManager;

/** ActiveMQ Artemis as the tests and the benchmark use it. */
public final class ArtemisBroker {
  private static final String ACCEPTOR = "main";
  private static final String DEAD_LETTERS = "DLQ";

  private ArtemisBroker() {}

  /** Serves AMQP and CORE on a free loopback port. Arguments: a folder, and whether to persist. */
  public static void main(String[] args) throws Exception {
    Configuration configuration =
        configuration(Path.of(args[0]), Boolean.parseBoolean(args[1]))
            .addAcceptorConfiguration(ACCEPTOR, "tcp://127.0.0.1:0?protocols=AMQP,CORE");
    EmbeddedActiveMQ broker = start(configuration);
    int port =
        broker.getActiveMQServer().getRemotingService().getAcceptor(ACCEPTOR).getActualPort();
    System.out.println("listening on amqp://127.0.0.1:" + port);
    Thread.currentThread().join();
  }

  /** Starts a broker that only this JVM can reach, as {@code vm://0}. */
  public static AutoCloseable startInVm(Path folder, boolean persistent) throws Exception {
    Configuration configuration =
        configuration(folder, persistent)
            .setSecurityEnabled(false)
            .addAcceptorConfiguration(ACCEPTOR, "vm://0");
    return new EmbeddedActiveMQ().setConfiguration(configuration).start()::stop;
  }

  static EmbeddedActiveMQ start(Configuration configuration) throws Exception {
    return new EmbeddedActiveMQ()
        .setConfiguration(configuration)
        .setSecurityManager(new Logins())
        .start();
  }

  static Configuration configuration(Path folder, boolean persistent) {
    Configuration configuration = new ConfigurationImpl();
    configuration.setBrokerInstance(folder.toFile());
    return configuration
        .setPersistenceEnabled(persistent)
        .setJournalType(JournalType.NIO)
        .setJournalDatasync(true)
        // The default waits 3.3 ms for a batch, which suits a spinning disk; this suits an SSD.
        .setJournalBufferTimeout_NIO(200_000)
        .setJournalSyncTransactional(true)
        .setJournalSyncNonTransactional(true)
        .setJMXManagementEnabled(false)
        // By default Artemis blocks every producer once the disk is 90% full.
        .setMaxDiskUsage(-1)
        .addQueueConfiguration(
            QueueConfiguration.of(DEAD_LETTERS).setRoutingType(RoutingType.ANYCAST))
        .addAddressSetting(
            "#",
            new AddressSettings()
                .setDeadLetterAddress(SimpleString.of(DEAD_LETTERS))
                .setMaxDeliveryAttempts(10)
                .setAutoCreateAddresses(true)
                .setAutoCreateQueues(true)
                // As in the broker.xml that Artemis ships: deletion would race with the next use.
                .setAutoDeleteAddresses(false)
                .setAutoDeleteQueues(false));
  }

  /** Admits anonymous logins and one user, and lets both do everything. */
  private static final class Logins implements ActiveMQSecurityManager {
    @Override
    public boolean validateUser(String user, String password) {
      return user == null || ("ferry".equals(user) && "ferry-secret".equals(password));
    }

    @Override
    public boolean validateUserAndRole(
        String user, String password, Set<Role> roles, CheckType check) {
      return validateUser(user, password);
    }
  }
}
