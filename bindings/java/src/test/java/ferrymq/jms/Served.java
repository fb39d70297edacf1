package ferrymq.jms;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** A {@code ferrymq serve} on a free loopback port, which it keeps across restarts. */
public final class Served implements AutoCloseable {
  private final List<String> arguments;
  private Process process;
  public String url = "amqp://127.0.0.1:0";

  Served(Path data) throws IOException {
    this("--data", data.toString());
  }

  public Served(String... arguments) throws IOException {
    this.arguments = List.of(arguments);
    start();
  }

  void start() throws IOException {
    List<String> command =
        new ArrayList<>(
            List.of("build/bin/ferrymq", "serve", "--listen", URI.create(url).getAuthority()));
    command.addAll(arguments);
    process = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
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
