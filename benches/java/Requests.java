import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;

/** The main loop of a program that stays running between rounds, to keep what the JIT has made. */
final class Requests {
  interface Handler {
    void handle(String[] words) throws Exception;
  }

  private Requests() {}

  /** Handles each line of standard input, and then ends the process. */
  static void serve(Handler handler, AutoCloseable resources) {
    try (resources) {
      BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
      for (String line = input.readLine(); line != null; line = input.readLine()) {
        handler.handle(line.split(" ", -1));
      }
    } catch (Exception failure) {
      failure.printStackTrace();
      System.exit(1);
    }
    // A provider's idle threads could otherwise keep the JVM alive.
    System.exit(0);
  }
}
