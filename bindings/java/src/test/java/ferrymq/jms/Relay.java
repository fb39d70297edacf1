package ferrymq.jms;

import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/** Forwards a loopback port to a broker, and can silence or cut the connections. */
public final class Relay implements AutoCloseable {
  public final String url;
  private final ServerSocket listener = new ServerSocket(0, 8, InetAddress.getLoopbackAddress());
  private final Queue<Closeable> sockets = new ConcurrentLinkedQueue<>();
  private volatile boolean isSilent;

  private interface Work {
    void run() throws IOException;
  }

  public Relay(String brokerUrl) throws IOException {
    URI broker = URI.create(brokerUrl);
    url = "amqp://127.0.0.1:" + listener.getLocalPort();
    start(
        () -> {
          while (true) {
            Socket client = listener.accept();
            Socket server = new Socket(InetAddress.getByName(broker.getHost()), broker.getPort());
            sockets.add(client);
            sockets.add(server);
            start(() -> forward(client, server));
            start(() -> forward(server, client));
          }
        });
  }

  private static void start(Work work) {
    Thread thread =
        new Thread(
            () -> {
              try {
                work.run();
              } catch (IOException closed) {
                // That is how each of these threads ends.
              }
            });
    thread.setDaemon(true);
    thread.start();
  }

  private void forward(Socket from, Socket to) throws IOException {
    to.setTcpNoDelay(true);
    byte[] buffer = new byte[8192];
    for (int count; (count = from.getInputStream().read(buffer)) > 0; ) {
      if (!isSilent) {
        to.getOutputStream().write(buffer, 0, count);
      }
    }
    if (!isSilent) {
      to.shutdownOutput();
    }
  }

  /** Leaves the sockets open, and lets nothing pass. */
  public void silence() {
    isSilent = true;
  }

  /** Closes the present connections. New ones work. */
  public void cut() {
    for (Closeable socket : sockets.toArray(Closeable[]::new)) {
      try {
        sockets.remove(socket);
        socket.close();
      } catch (IOException failure) {
        throw new UncheckedIOException(failure);
      }
    }
    isSilent = false;
  }

  @Override
  public void close() throws IOException {
    listener.close();
    cut();
  }
}
