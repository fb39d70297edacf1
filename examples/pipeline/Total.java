import ferrymq.jms.FerryConnectionFactory;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;

/** Adds up the priced orders. Apart from the factory, it is plain Jakarta Messaging. */
public final class Total {
  private static final long PATIENCE_MILLIS = 60_000;

  private Total() {}

  public static void main(String[] args) throws JMSException {
    if (args.length != 3) {
      System.err.println("usage: Total URL NAME COUNT");
      System.exit(2);
    }
    int count = Integer.parseInt(args[2]);
    long total = 0;

    var factory = new FerryConnectionFactory(args[0]);
    try (JMSContext context = factory.createContext(JMSContext.CLIENT_ACKNOWLEDGE)) {
      JMSConsumer orders = context.createConsumer(context.createQueue(args[1] + ".priced"));
      for (int seen = 1; seen <= count; seen++) {
        Message order = orders.receive(PATIENCE_MILLIS);
        if (order == null) {
          throw new IllegalStateException("order " + seen + " of " + count + " did not come");
        }
        long cents = order.getLongProperty("cents");
        total += cents;
        if (count <= 10) {
          System.out.println("total:   " + order.getBody(String.class) + ", " + cents + " cents");
        }
        // One acknowledgement covers every order so far.
        if (seen % 500 == 0 || seen == count) {
          context.acknowledge();
        }
      }
    }
    System.out.println("total: " + count + " orders, " + total + " cents");
  }
}
