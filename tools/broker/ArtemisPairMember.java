import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import org.apache.activemq.artemis.core.config.ha.SharedStoreBackupPolicyConfiguration;
import org.apache.activemq.artemis.core.config.ha.SharedStorePrimaryPolicyConfiguration;

/** One of two Artemis brokers on one journal. The backup takes over when the primary dies. */
public final class ArtemisPairMember {
  // Not 127.0.0.1, where another test's bus may take a member's idle port, and the messages with
  // it.
  private static final String HOST = "127.0.0.2";

  private ArtemisPairMember() {}

  /** Arguments: the shared folder, and {@code primary} or {@code backup}. */
  public static void main(String[] args) throws Exception {
    // A backup opens its port only when it takes over, but clients must know it before that.
    int port;
    try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getByName(HOST))) {
      port = free.getLocalPort();
    }
    ArtemisBroker.start(
        ArtemisBroker.configuration(Path.of(args[0]), true)
            .setHAPolicyConfiguration(
                args[1].equals("primary")
                    ? new SharedStorePrimaryPolicyConfiguration()
                    : new SharedStoreBackupPolicyConfiguration())
            .addAcceptorConfiguration("main", "tcp://" + HOST + ":" + port + "?protocols=AMQP"));
    long process = ProcessHandle.current().pid();
    System.out.println("listening on amqp://" + HOST + ":" + port + " " + process);
    Thread.currentThread().join();
  }
}
