package ferrymq.jms;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;

/** A {@code ferrymq serve} on a free loopback port, which it keeps across restarts. */
final class Served implements AutoCloseable {
  private final Path data;
  private Process process;
  String url = "amqp://127.0.0.1:0";

  Served(Path data) throws IOException {
    this.data = data;
    start();
  }

  void start() throws IOException {
    process =
        new ProcessBuilder(
                "build/bin/ferrymq",
                "serve",
                "--data",
                data.toString(),
                "--listen",
                URI.create(url).getAuthority())
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start();
    url = process.inputReader(UTF_8).readLine().replace("listening on ", "");
  }

  void stop() {
    process.destroy();
    process.onExit().join();
  }

  @Override
  public void close() {
    stop();
  }
}
