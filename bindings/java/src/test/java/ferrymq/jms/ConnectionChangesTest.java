package ferrymq.jms;

import static ferrymq.jms.OnBus.assertFails;
import static ferrymq.jms.OnBus.take;
import static ferrymq.jms.OnBus.text;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.TemporaryTopic;
import jakarta.jms.Topic;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ConnectionChangesTest {
  /** The SASL header, and a frame that offers XOAUTH2. */
  private static final byte[] OFFER =
      HexFormat.of()
          .parseHex("414d515003010000" + "0000001702010000" + "005340c00a01a307584f4155544832");

  @TempDir Path folder;
  private final BlockingQueue<ConnectionChange> changes = new LinkedBlockingQueue<>();

  @Test
  void subscriptionsAndTemporaryTopicsGoOnAfterARestart() throws Exception {
    try (Served server = new Served(folder);
        FerryConnection connection = new FerryConnectionFactory(server.url).createConnection()) {
      connection.setChangeListener(changes::add);
      connection.setClientID("till");
      connection.start();
      FerrySession session = connection.createSession();
      Topic news = session.createTopic("news");
      session.createDurableConsumer(news, "audit").close();
      session.createProducer(news).send(FerryMessage.of("kept"));
      TemporaryTopic temporary = session.createTemporaryTopic();

      server.stop();
      ConnectionChange lost = take(changes);
      assertEquals(ConnectionChange.Kind.INTERRUPTED, lost.kind());
      assertEquals("CONNECTION", lost.cause().getErrorCode());
      server.start();
      assertEquals(
          new ConnectionChange(ConnectionChange.Kind.RESTORED, server.url, null), take(changes));

      assertEquals("kept", text(session.createDurableConsumer(news, "audit")));
      FerryConsumer consumer = session.createConsumer(temporary);
      session.createProducer(temporary).send(FerryMessage.of("renamed"));
      assertEquals("renamed", text(consumer));
    }
  }

  @Test
  void aClientThatGivesUpSaysSoEvenToAListenerThatThrows() throws Exception {
    try (Served server = new Served(folder);
        FerryConnection connection =
            new FerryConnectionFactory(server.url)
                .setOption("max_reconnect_attempts", 1)
                .createConnection()) {
      connection.setChangeListener(
          change -> {
            changes.add(change);
            throw new ArithmeticException("thrown on purpose");
          });
      server.stop();
      assertEquals(ConnectionChange.Kind.INTERRUPTED, take(changes).kind());
      assertEquals(ConnectionChange.Kind.FAILED, take(changes).kind());
    }
  }

  /** Offers XOAUTH2 to one client, and hangs up once it has the token. */
  private static String tokenSentTo(ServerSocket listener) throws IOException {
    try (Socket peer = listener.accept()) {
      DataInputStream in = new DataInputStream(peer.getInputStream());
      in.readLong();
      peer.getOutputStream().write(OFFER);
      return new String(in.readNBytes(in.readInt() - 4), ISO_8859_1)
          .replaceAll("(?s).*Bearer (\\w+).*", "$1");
    }
  }

  @Test
  void theProviderIsAskedBeforeEachAttempt() throws Exception {
    try (ServerSocket first = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        ServerSocket second = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      FutureTask<List<String>> tokens =
          new FutureTask<>(() -> List.of(tokenSentTo(first), tokenSentTo(second)));
      new Thread(tokens).start();
      AtomicInteger asked = new AtomicInteger();
      FerryConnectionFactory factory =
          new FerryConnectionFactory(
                  "failover:(amqp://127.0.0.1:%d,amqp://127.0.0.1:%d)"
                      .formatted(first.getLocalPort(), second.getLocalPort()))
              .setOption("user", "till")
              .setTokenProvider(() -> "token" + asked.incrementAndGet());
      assertFails("CONNECTION", "127.0.0.1", factory::createConnection);
      assertEquals(List.of("token1", "token2"), tokens.get(OnBus.PATIENCE, TimeUnit.MILLISECONDS));
    }
  }

  @Test
  void aProvidersFailureIsTheConnections() throws Exception {
    try (Served server = new Served(folder)) {
      FerryConnectionFactory factory = new FerryConnectionFactory(server.url);
      factory.setTokenProvider(
          () -> {
            throw new IOException("the vault is sealed");
          });
      assertFails("UNAUTHORIZED", "the vault is sealed", factory::createConnection);
      assertFails(
          "UNAUTHORIZED", "gave null", factory.setTokenProvider(() -> null)::createConnection);
    }
  }
}
