package ferrymq.jms;

import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** What {@link ProcessTest} runs in other JVMs and class loaders. */
public final class Programs {
  private Programs() {}

  public static void main(String[] args) throws Exception {
    if (args[0].equals("memory")) {
      neverDispose(Integer.parseInt(args[1]), Integer.parseInt(args[2]));
      return;
    }
    FerryConnection connection = new FerryConnectionFactory(args[1]).createConnection();
    FerrySession session = connection.createSession();
    FerryProducer producer = session.createProducer(session.createQueue("left"));
    producer.send(FerryMessage.of("confirmed"));
    for (int i = 0; i < 500; i++) {
      producer.sendNoWait(FerryMessage.of("pipelined"));
    }
    if (args[0].equals("listen")) {
      session.createConsumer(session.createQueue("idle")).setMessageListener(message -> {});
      connection.start();
    } else if (args[0].equals("throw")) {
      Thread.currentThread().setUncaughtExceptionHandler((thread, failure) -> {});
      throw new IOException("uncaught");
    }
  }

  /** Prints by how many MiB the resident memory grew after the first tenth. */
  private static void neverDispose(int count, int size) throws Exception {
    // The first connection makes the queues that stay.
    new FerryConnectionFactory("mem://").createConnection().close();
    long handles = settledHandles();
    long warm = 0;
    long most = 0;
    FerryConnection connection = new FerryConnectionFactory("mem://").createConnection();
    connection.start();
    FerrySession session = connection.createSession(FerrySession.EXPLICIT_ACKNOWLEDGE);
    FerryProducer producer = session.createProducer(session.createQueue("flat"));
    FerryConsumer consumer = session.createConsumer(session.createQueue("flat"));
    byte[] body = new byte[size];
    for (int done = 0; done < count; done += 10) {
      for (int i = 0; i < 10; i++) {
        producer.sendNoWait(FerryMessage.of(body));
      }
      for (int i = 0; i < 10; i++) {
        consumer.receive().ack();
      }
      consumer.receiveNoWait();
      if (done % (count / 1000) == 0) {
        most = Math.max(most, residentMebibytes());
      }
      warm = done <= count / 10 ? most : warm;
    }
    connection.close();
    System.out.println((most - warm) + " " + (settledHandles() - handles));
  }

  /** The count, once the library's thread has freed all that was given to it. */
  private static long settledHandles() throws Exception {
    long last = Native.createOptions();
    Native.disposeLater(last);
    while (isLive(last)) {
      Thread.sleep(1);
    }
    Native.close(last);
    return Native.liveHandles();
  }

  private static boolean isLive(long options) {
    try {
      Native.setOption(options, Utf8.of("prefetch"), Utf8.of("1"));
      return true;
    } catch (JMSException disposed) {
      return false;
    }
  }

  private static long residentMebibytes() throws IOException {
    return Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ", -1)[1]) / 256;
  }

  /** Gives the loader of a message that a listener got. */
  public static ClassLoader exchange() throws Exception {
    try (JMSContext context = new FerryConnectionFactory("mem://").createContext()) {
      CompletableFuture<Message> got = new CompletableFuture<>();
      Queue queue = context.createQueue("loaders");
      context.createProducer().send(queue, "hello");
      context.createConsumer(queue).setMessageListener(got::complete);
      return got.get(30, TimeUnit.SECONDS).getClass().getClassLoader();
    }
  }
}
