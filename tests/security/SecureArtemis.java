import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Set;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.security.Role;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.apache.activemq.artemis.spi.core.security.ActiveMQJAASSecurityManager;

/** Artemis with one port that takes only SCRAM, and one that demands a client certificate. */
public final class SecureArtemis {
  private static final String PORT = "tcp://127.0.0.1:0?protocols=AMQP;";
  private static final String LOGINS =
      """
      activemq {
        org.apache.activemq.artemis.spi.core.security.jaas.TextFileCertificateLoginModule sufficient
          org.apache.activemq.jaas.textfiledn.user="certificates.properties"
          org.apache.activemq.jaas.textfiledn.role="roles.properties";
        org.apache.activemq.artemis.spi.core.security.jaas.SCRAMLoginModule sufficient;
      };
      amqp-sasl-scram {
        org.apache.activemq.artemis.spi.core.security.jaas.SCRAMPropertiesLoginModule required
          org.apache.activemq.jaas.properties.user="users.properties"
          org.apache.activemq.jaas.properties.role="roles.properties";
      };
      """;

  private SecureArtemis() {}

  /** Runs in a folder of certificates until its input ends. Argument: the password of ann. */
  public static void main(String[] args) throws Exception {
    Files.writeString(Path.of("login.config"), LOGINS);
    Files.writeString(Path.of("users.properties"), "ann=" + args[0]);
    Files.writeString(Path.of("certificates.properties"), "ann=CN=ann-service");
    Files.writeString(Path.of("roles.properties"), "staff=ann");
    Files.writeString(
        Path.of("server.both"),
        Files.readString(Path.of("server.key")) + Files.readString(Path.of("server.pem")));
    System.setProperty(
        "java.security.auth.login.config", Path.of("login.config").toAbsolutePath().toString());
    Role staff =
        new Role("staff", true, true, true, true, true, true, true, true, true, true, true, true);
    Configuration configuration =
        new ConfigurationImpl()
            .setPersistenceEnabled(false)
            .setJMXManagementEnabled(false)
            .putSecurityRoles("#", Set.of(staff))
            .addAcceptorConfiguration(
                "scram", PORT + "saslMechanisms=SCRAM-SHA-256;saslLoginConfigScope=amqp-sasl-scram")
            .addAcceptorConfiguration(
                "tls",
                PORT
                    + "saslMechanisms=EXTERNAL;sslEnabled=true;needClientAuth=true;"
                    + "keyStoreType=PEM;keyStorePath=server.both;"
                    + "trustStoreType=PEM;trustStorePath=ca.pem");
    EmbeddedActiveMQ broker =
        new EmbeddedActiveMQ()
            .setConfiguration(configuration)
            .setSecurityManager(new ActiveMQJAASSecurityManager("activemq"))
            .start();
    var ports = broker.getActiveMQServer().getRemotingService();
    System.out.printf(
        "listening on amqp://127.0.0.1:%d amqps://127.0.0.1:%d\n",
        ports.getAcceptor("scram").getActualPort(), ports.getAcceptor("tls").getActualPort());
    System.in.read();
    System.exit(0);
  }
}
