import ferrymq.jms.FerryMessage;
import jakarta.jms.JMSException;
import java.util.stream.IntStream;

/** Appends, properties and clones at different sizes: see ../README.md. */
public final class Scaling {
  private interface Work {
    void run() throws JMSException;
  }

  private Scaling() {}

  public static void main(String[] args) throws JMSException {
    if (args.length != 3) {
      System.err.println("usage: Scaling append|properties|clone N REPEATS");
      System.exit(2);
    }
    String operation = args[0];
    int size = Integer.parseInt(args[1]);
    int repeats = Integer.parseInt(args[2]);
    Work work =
        switch (operation) {
          case "append" -> () -> append(size);
          case "properties" -> properties(size);
          case "clone" -> cloning(FerryMessage.of(new byte[size]));
          default -> throw new IllegalArgumentException("unknown operation " + operation);
        };
    repeat(work, repeats);
    Stopwatch stopwatch = new Stopwatch();
    repeat(work, repeats);
    stopwatch.report(operation, operation.equals("clone") ? repeats : (long) size * repeats);
  }

  private static void repeat(Work work, int repeats) throws JMSException {
    for (int i = 0; i < repeats; i++) {
      work.run();
    }
  }

  private static void append(int count) throws JMSException {
    byte[] piece = new byte[16];
    FerryMessage message = FerryMessage.of(null);
    for (int i = 0; i < count; i++) {
      message.appendBody(piece);
    }
    check(message.bodySize() == count * piece.length);
    message.dispose();
  }

  private static Work properties(int count) {
    String[] names = IntStream.range(0, count).mapToObj(i -> "p" + i).toArray(String[]::new);
    return () -> {
      FerryMessage message = FerryMessage.of(null);
      for (int i = 0; i < count; i++) {
        message.setIntProperty(names[i], i);
      }
      check(message.getIntProperty(names[count - 1]) == count - 1);
      message.dispose();
    };
  }

  private static Work cloning(FerryMessage message) {
    return () -> message.copy().dispose();
  }

  private static void check(boolean isRight) {
    if (!isRight) {
      throw new IllegalStateException("the message does not hold what was put in it");
    }
  }
}
